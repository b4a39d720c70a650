"""Install the TensorRT that suits this machine's GPU, if it has one. `make setup` runs this."""

import subprocess
import sys

from cosmos_demo.backends.tensorrt.plans import install_command
from cosmos_demo.backends.tensorrt.versions import requirement
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.hardware import Hardware


def install_for(hardware: Hardware) -> None:
    if hardware.gpu is None or hardware.apple or hardware.tensorrt or hardware.zerogpu:
        return
    wanted = requirement(hardware.gpu.capability, hardware.gpu.cuda)
    if wanted is None:
        return
    # A Jetson's comes with JetPack, and the one from pip would not work there.
    if hardware.jetson or subprocess.call([sys.executable, "-m", "pip", "install", wanted]):
        print(f"Models run on PyTorch until TensorRT is installed: {install_command(hardware)}")


if __name__ == "__main__":
    install_for(detect_hardware())
