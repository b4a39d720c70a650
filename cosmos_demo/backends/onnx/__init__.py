"""The `onnx` backend: a reasoner's exported graphs on onnxruntime, for a CPU."""
