"""The gateway: readings in, results and alerts out."""

import os

# Every entry point passes here before onnxruntime is imported, which is when it reads this.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
