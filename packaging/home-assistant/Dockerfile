# Home Assistant builds from this folder alone, so the .deb that `kith flash` wrote goes beside this file.
# Its usual Alpine base will not do: onnxruntime needs glibc.
FROM docker.io/library/debian:trixie-slim

COPY kithwatch_*.deb /tmp/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 \
    && apt-get install --yes --no-install-recommends /tmp/kithwatch_*.deb \
    && rm -r /tmp/kithwatch_*.deb /var/lib/apt/lists/*
COPY start.py /
CMD ["python3", "/start.py"]
