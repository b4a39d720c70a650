"""ZeroGPU forks its workers, as do the data loaders of programs that import the package."""

import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, sys, threading
from pathlib import Path
import av, numpy as np
from cosmos_demo.media import write_mp4
from cosmos_demo.media.in_memory import read_mp4_bytes
from cosmos_demo.media.lossless import read_frames
from cosmos_demo.media.pixels import sample_of

path, done = Path(sys.argv[1]), threading.Event()

def convert():
    write_mp4(path, [(0, np.zeros((240, 320, 3), np.uint8))], duration=1)
    read_mp4_bytes(path.read_bytes())
    read_frames(path, "mp4")
    for name in ("yuva420p", "yuv444p16le"):
        sample_of(av.VideoFrame(320, 240, name))
    done.set()
    threading.Event().wait()

threading.Thread(target=convert, daemon=True).start()
assert done.wait(30)
fork = multiprocessing.get_context("fork").Process()
fork.start()
fork.join(15)
code = fork.exitcode
fork.kill()
assert code == 0, "The fork hung."
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")
def test_a_fork_starts_while_a_thread_that_converted_frames_lives(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path / "a.mp4"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
