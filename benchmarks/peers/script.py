"""What a user would write in the agent's place: script.py PORT GRAPH. One run of the graph and one reply a message."""

import json
import os
import sys

import numpy as np
import paho.mqtt.client as mqtt

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[2], options)
zeros = {
    each.name: np.zeros([1, *each.shape[1:]], np.float64 if "double" in each.type else np.float32)
    for each in session.get_inputs()
}


def reply(client: mqtt.Client, _data: None, message: mqtt.MQTTMessage) -> None:
    label = int(session.run(["score"], zeros)[0].argmax())
    client.publish("kith/peer/activity", json.dumps({"label": label, "read": json.loads(message.payload)}))


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_message = reply
client.connect("127.0.0.1", int(sys.argv[1]))
client.subscribe("sensors/#", 1)
client.loop_forever()
