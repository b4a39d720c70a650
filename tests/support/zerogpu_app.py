"""The app under the real `spaces` package, with the CPU in the place of ZeroGPU's card."""

import sys
from dataclasses import replace

import spaces.zero.torch

from cosmos_demo.engines.detect import read_ram
from cosmos_demo.engines.manager import Manager
from cosmos_demo.hardware import ZEROGPU, Hardware
from cosmos_demo.settings import Settings
from cosmos_demo.ui.server import serve

spaces.zero.torch.init = spaces.zero.torch.move = lambda *uuid, **callback: None
hardware = Hardware(read_ram(), replace(ZEROGPU, device="cpu"), zerogpu=True)
serve(
    Settings(model=sys.argv[1], generator="pocket", browser=False), Manager(detect=lambda: hardware)
)
