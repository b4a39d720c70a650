"""The `torch` and `fake-quant` backends: PyTorch, with dense or packed weights."""
