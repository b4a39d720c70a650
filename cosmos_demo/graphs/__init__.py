"""The models as ONNX graphs.

They are written node by node and not traced, so weights go to disk one at a time, an export takes
seconds, and it can be stopped.
"""

# Raise it when a graph changes, which makes stored engines stale.
EXPORTER = 1
