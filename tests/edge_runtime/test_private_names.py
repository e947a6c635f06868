"""The gateway touches a few private names of paho and onnxruntime. A new version that changes one must fail here."""

import ast
import inspect
from pathlib import Path

import onnxruntime
import paho.mqtt.client as mqtt

import edge_runtime
from edge_runtime.mqtt.buffered import BufferedClient
from edge_runtime.mqtt.client import Client

PAHO_CALLS = {
    "_create_socket": "reconnect",
    "_create_socket_connection": "_create_socket",
    "_handle_pingresp": "_packet_handle",
    "_send_simple_command": "_send_pingreq",
}
"""Each method that is overridden or called, and the method of paho's that must still call it."""
PAHO_FIELDS = {"_in_packet": "_packet_read", "_max_inflight_messages": "publish"}
ONNXRUNTIME_FIELDS = {"_model_bytes"}


def test_the_private_names_are_still_there_and_still_used():
    for name, user in (PAHO_CALLS | PAHO_FIELDS).items():
        assert f"self.{name}" in inspect.getsource(getattr(mqtt.Client, user)), f"paho's {user} no longer uses {name}"
    for name in PAHO_CALLS:
        arguments = list(inspect.signature(getattr(mqtt.Client, name)).parameters)[1:]
        assert arguments == (["command"] if name == "_send_simple_command" else []), f"paho changed {name}"
    assert isinstance(mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)._in_packet["packet"], bytearray)
    for name in ONNXRUNTIME_FIELDS:
        assert f"self.{name} = " in inspect.getsource(onnxruntime.InferenceSession), f"onnxruntime dropped {name}"


def test_those_are_all_that_the_gateway_touches():
    def private_attributes(source):
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
        return [node for node in nodes if node.attr.startswith("_") and not node.attr.startswith("__")]

    paho = {*vars(mqtt.Client), *vars(mqtt.Client(mqtt.CallbackAPIVersion.VERSION2))}
    touched = {node.attr for kind in (Client, BufferedClient) for node in private_attributes(inspect.getsource(kind))}
    assert touched & paho == PAHO_CALLS.keys() | PAHO_FIELDS.keys()

    sources = [path.read_text() for path in Path(edge_runtime.__file__).parent.rglob("*.py")]
    users = [source for source in sources if "import onnxruntime" in source or "import paho" in source]
    of_others = [node for source in users for node in private_attributes(source)]
    assert {node.attr for node in of_others if ast.unparse(node.value) not in ("self", "super()")} == ONNXRUNTIME_FIELDS
