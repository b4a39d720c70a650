import functools
import time

import pytest

from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import load_examples
from tests.support.local_hub import LocalHub
from tests.support.machines import cpu


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("COSMOS_DEMO_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def reasoner(tmp_path_factory):
    """Builds a tiny checkpoint once for each set of arguments. Copy it before changing it."""
    from tests.support.tiny_reasoners import build_reasoner

    @functools.cache
    def build(architecture="qwen3_vl", *script, **options):
        folder = tmp_path_factory.mktemp("model") / f"tiny-{architecture}"
        return build_reasoner(folder, architecture, script=script, **options)

    return build


@pytest.fixture(scope="session")
def generator(tmp_path_factory):
    """As `reasoner`, for generators."""
    from tests.support.tiny_generators import build_generator

    @functools.cache
    def build(**options):
        return build_generator(tmp_path_factory.mktemp("model") / "tiny-generator", **options)

    return build


@pytest.fixture
def manager():
    return Manager(detect=cpu)


@pytest.fixture
def video():
    return load_examples()["robot_arm"].video


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hub on loopback, an empty cache and no token."""
    from huggingface_hub import constants

    server = LocalHub()
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    yield server
    server.close()


@pytest.fixture
def tensorrt(monkeypatch):
    """Bindings that run engines on onnxruntime, in place of the installed ones."""
    from tests.support.onnx_tensorrt import install

    return install(monkeypatch)


class Steps:
    """Counts the layers that any model runs, and calls `before` ahead of each."""

    def __init__(self):
        self.count = 0
        self.before = lambda: None

    def slow_down(self, seconds):
        self.before = lambda: time.sleep(seconds)

    def wait_until_still(self):
        seen = None
        while seen != self.count:
            seen = self.count
            time.sleep(1)


@pytest.fixture
def steps():
    import torch
    from transformers.modeling_layers import GradientCheckpointingLayer

    watched = Steps()

    def hook(module, arguments):
        # A generator's layers are run part by part, and each tower's has one MLP.
        if isinstance(module, GradientCheckpointingLayer) or "Cosmos3VLTextMLP" in str(
            type(module)
        ):
            watched.count += 1
            watched.before()

    with torch.nn.modules.module.register_module_forward_pre_hook(hook):
        yield watched


@pytest.fixture
def small_canvas(monkeypatch):
    """Actions put even a tiny picture on a canvas of 256×256 or more, which is slow to encode."""
    from diffusers.pipelines.cosmos import pipeline_cosmos3_omni

    from cosmos_demo.models.generators import stock

    for module in (pipeline_cosmos3_omni, stock._module):
        monkeypatch.setitem(module._ACTION_RESOLUTION_BINS, "256", {"0.75": (48, 64)})


@pytest.fixture
def short_onnx_check(monkeypatch):
    monkeypatch.setattr("cosmos_demo.backends.onnx.convert._CLIPS", 1)
    monkeypatch.setattr("cosmos_demo.backends.onnx.convert._TOKENS", 16)
