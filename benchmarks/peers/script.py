"""What a user would write in the agent's place: script.py PORT [GRAPH].

It runs the graph once and replies once for each message. With no graph it only replies, which is paho's own cost.
"""

import json
import os
import sys
from collections.abc import Callable

import paho.mqtt.client as mqtt


def model(path: str) -> Callable[[], int]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    zeros = {
        each.name: np.zeros([1, *each.shape[1:]], np.float64 if "double" in each.type else np.float32)
        for each in session.get_inputs()
    }
    return lambda: int(session.run(["score"], zeros)[0].argmax())


label = model(sys.argv[2]) if sys.argv[2:] else lambda: 0


def reply(client: mqtt.Client, _data: None, message: mqtt.MQTTMessage) -> None:
    client.publish("kith/peer/activity", json.dumps({"label": label(), "read": json.loads(message.payload)}))


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_message = reply
client.connect("127.0.0.1", int(sys.argv[1]))
client.subscribe("sensors/#", 1)
client.loop_forever()
