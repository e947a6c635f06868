"""An MQTT broker on loopback, for the demo and for machines with no mosquitto: `python -m` this with a port."""

import asyncio
import logging
import socket
import sys


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def command(port: int) -> list[str]:
    return [sys.executable, "-m", "training.demo.embedded_broker", str(port)]


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.disable(logging.ERROR)  # it reports every client that hangs up
    asyncio.run(_serve(int(sys.argv[1])))
