"""The `edge-llm` backend: NVIDIA's TensorRT Edge-LLM server, run and looked after here."""
