"""`kith serve`: the console, notifications and retraining, in one process that stays on."""

from importlib.util import find_spec

HOW_TO_GET = '`kith serve` needs the extra `serve`; in Kithwatch\'s checkout, run: pip install ".[serve]"'


def is_installed() -> bool:
    return all(map(find_spec, ("apprise", "starlette", "uvicorn")))
