"""The models as ONNX graphs.

They are written node by node and not traced, so weights go to disk one at a time, an export takes
seconds, and it can be stopped.
"""

# Raise one when that backend's graphs change, which makes what it has stored stale.
ONNX_EXPORTER, TENSORRT_EXPORTER = 1, 2
