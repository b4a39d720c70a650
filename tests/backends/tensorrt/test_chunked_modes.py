"""Actions and controls go through the denoiser's engine, here on onnxruntime."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cosmos_demo.backends.base import BeyondLimits, BuildRequest
from cosmos_demo.backends.tensorrt import check
from cosmos_demo.backends.tensorrt.limits import check_recipe
from cosmos_demo.catalog.generators import NANO_DENSE
from cosmos_demo.engines.manager import Manager
from tests.support.generating import HEADS, action_job, events_of, transfer_job
from tests.support.onnx_tensorrt import gpu_on_the_cpu


@pytest.mark.slow
def test_the_engine_follows_actions_and_controls_as_pytorch_does(
    generator, tensorrt, small_canvas, steps, monkeypatch
):
    # An engine is kept only if it is the faster. By this clock, PyTorch's layers take all the time.
    monkeypatch.setattr(
        check, "time", SimpleNamespace(perf_counter=lambda: steps.count + 0.1 * len(tensorrt.calls))
    )
    folder = generator(packed=True, **HEADS)
    manager = Manager("tensorrt", lambda: gpu_on_the_cpu((12, 0)))
    list(manager.build(BuildRequest(manager.names.to_build(str(folder))), threading.Event()))
    on_torch = Manager("fake-quant", manager.hardware)
    for asked in (transfer_job(steps=1), action_job("policy", steps=1)):
        made, expected = (events_of(each, folder, asked)[-1] for each in (manager, on_torch))
        assert (made.backend, expected.backend) == ("tensorrt", "fake-quant")
        assert np.abs(made.frames.astype(int) - expected.frames).mean() < 1.5
    assert np.abs(made.actions - expected.actions).mean() < 0.05 * np.abs(expected.actions).mean()


def test_the_limit_counts_one_chunk_with_its_controls():
    long = replace(transfer_job().recipe, width=832, height=480, frames=2000, chunk=60)
    check_recipe(NANO_DENSE, long)
    with pytest.raises(BeyondLimits, match="tokens of video and controls"):
        check_recipe(NANO_DENSE, replace(long, controls=("edge", "blur", "depth")))
