"""The Space's entry."""

import os

from cosmos_demo.cli import main

if __name__ == "__main__":
    # Before torch is imported. Without it, a brief peak in memory can fail on ZeroGPU.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    raise SystemExit(main(["--no-browser"]))
