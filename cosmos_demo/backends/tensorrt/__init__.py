"""TensorRT: export graphs, build engines, check them against PyTorch, and run them."""
