"""How a model runs. `base.py` says what a backend is, and `registry.py` lists them."""
