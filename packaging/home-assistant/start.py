"""Turns the Home Assistant app's options into the agent's, and becomes the agent."""

import json
import os
import sys
import tomllib
import urllib.request
from pathlib import Path
from typing import Any


def supervisors_broker(url: str) -> dict[str, str]:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {os.environ.get('SUPERVISOR_TOKEN')}"})
    try:
        with urllib.request.urlopen(request, timeout=30) as answer:
            found = json.load(answer)["data"]
        broker = f"{'mqtts' if found.get('ssl') else 'mqtt'}://{found['host']}:{found['port']}"
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"Home Assistant names no broker ({error}). Start the Mosquitto app, or set the option `broker`.")
    return {"broker": broker, "username": found.get("username"), "password": found.get("password")}


def agent_command(data: Path, config: Path, service_url: str) -> tuple[list[str], dict[str, str]]:
    """Its words, and the variables to add. The password stays off the command line."""
    options: dict[str, Any] = json.loads((data / "options.json").read_text("utf-8"))
    words = ["kith-agent", "run", "--gateway", options["gateway"], "--state", str(data / "state")]
    for name, flags in {"site.kith": [], "trust.json": ["--trust"], "gateway.toml": ["--config"]}.items():
        if (config / name).exists():
            words += [*flags, str(config / name)]
    own = tomllib.loads((config / "gateway.toml").read_text("utf-8-sig")) if "--config" in words else {}
    if not options.get("broker") and "broker" not in own:
        found = supervisors_broker(service_url)
        options |= {"broker": found["broker"]} if options.get("username") else found
    if options.get("broker"):
        words += ["--broker", options["broker"]]
    if options.get("username"):
        words += ["--set", f"broker.username={json.dumps(options['username'], ensure_ascii=False)}"]
    return words, {"KITH_BROKER_PASSWORD": options["password"]} if options.get("password") else {}


if __name__ == "__main__":
    command, variables = agent_command(Path("/data"), Path("/config"), "http://supervisor/services/mqtt")
    os.execvpe(command[0], command, os.environ | variables)
