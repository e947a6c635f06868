"""`kith console`: a web page on the workstation, and one more MQTT client behind it."""

from importlib.util import find_spec

HOW_TO_GET = 'the console needs the extra `console`; in Kithwatch\'s checkout, run: pip install ".[console]"'


def is_installed() -> bool:
    return all(map(find_spec, ("starlette", "uvicorn")))
