"""Check and time the GPU's fast paths, on random weights. Run it as `python -m benchmarks gpu`."""
