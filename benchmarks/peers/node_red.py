"""The same job as script.py, as a Node-RED flow with onnxruntime-node."""

import json
import subprocess
from pathlib import Path

_PACKAGES = "node-red@4", "onnxruntime-node"
_AT_START = """
const ort = global.get("ort"), zeros = {};
const session = await ort.InferenceSession.create(env.get("GRAPH"), { intraOpNumThreads: 1 });
for (const { name, type, shape } of session.inputMetadata) {
    const sizes = [1, ...shape.slice(1)], cells = sizes.reduce((a, b) => a * b);
    zeros[name] = new ort.Tensor(type, Array(cells).fill(0), sizes);
}
context.set("model", { session, zeros });
"""
_PER_MESSAGE = """
const { session, zeros } = context.get("model"), { score } = await session.run(zeros, ["score"]);
return { payload: { label: score.data.indexOf(Math.max(...score.data)), read: msg.payload } };
"""
_SETTINGS = """module.exports = {
    httpAdminRoot: false, httpNodeRoot: false, telemetry: { enabled: false }, credentialSecret: false,
    logging: { console: { level: "error" } }, functionGlobalContext: { ort: require("onnxruntime-node") },
};"""


def command(folder: Path, port: int, graph: Path) -> list[object]:
    """Installs Node-RED in `folder` unless it is there. With no editor and no HTTP nodes it opens no port."""
    if not (folder / "node_modules").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *_PACKAGES], check=True)
    mqtt = {"z": "tab", "broker": "broker"}
    flow = [
        {"id": "tab", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": port, "cleansession": True},
        {"id": "in", "type": "mqtt in", "topic": "sensors/#", "qos": "1", "datatype": "json", "wires": [["run"]]}
        | mqtt,
        {"id": "run", "type": "function", "z": "tab", "initialize": _AT_START, "func": _PER_MESSAGE}
        | {"outputs": 1, "wires": [["out"]]},
        {"id": "out", "type": "mqtt out", "topic": "kith/peer/activity", "qos": "0", "wires": []} | mqtt,
    ]
    (folder / "flows.json").write_text(json.dumps(flow))
    (folder / "settings.js").write_text(_SETTINGS)
    red = folder / "node_modules/node-red/red.js"
    return ["env", "ORT_DISABLE_TELEMETRY=1", f"GRAPH={graph}", "node", red, "--userDir", folder, "flows.json"]
