"""The topics under `kith/<gateway>/`."""

from edge_runtime.data.topic_names import ROOT

GATEWAY_ID = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"


def topic(gateway: str, *levels: str) -> str:
    return ROOT + "/".join([gateway, *filter(None, levels)])
