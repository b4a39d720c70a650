"""A program that uses the package finds its libraries as it left them."""

import logging.handlers
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import transformers

from cosmos_demo.models.quiet import quiet_libraries

PROGRAM = """
import contextlib, logging, os, sys
import diffusers, huggingface_hub, openai, torch, transformers
# These set variables of their own as they are first used.
import torch._dynamo

def state():
    return {
        "variables": dict(os.environ),
        "levels": [logging.getLogger(name).getEffectiveLevel() for name in LIBRARIES],
        "root handlers": list(logging.getLogger().handlers),
        "bars": [each.logging.is_progress_bar_enabled() for each in (diffusers, transformers)],
        "hub bars": huggingface_hub.utils.are_progress_bars_disabled(),
        "bar hook": transformers.logging.set_tqdm_hook(None),
        "attention": dict(transformers.AttentionInterface()),
        "guardrail": diffusers.utils.is_cosmos_guardrail_available(),
        "torch": (torch.is_grad_enabled(), torch.get_default_dtype(), torch.get_num_threads()),
    }

LIBRARIES = ("", "diffusers", "huggingface_hub", "openai", "transformers")
logging.getLogger("openai").setLevel(logging.INFO)
before = state()

from cosmos_demo.cli import main
reasoner, server, clip, out = sys.argv[1:]
for choice in (["--model", reasoner], ["--server", server]):
    assert main(["ask", clip, "Safe?", "--max-frames", "2", *choice]) == 0
assert main(["generate", "A ball", "--model", "pocket", "--steps", "1", "--out", out]) == 0

after = state()
for name in before:
    assert after[name] == before[name], (name, before[name], after[name])
assert "cosmos_guardrail" not in sys.modules

from cosmos_demo.catalog.guards import COSMOS_GUARDRAIL
from cosmos_demo.errors import UserError
from cosmos_demo.models.guard.loaded import _load_nvidia_parts
with contextlib.suppress(UserError):  # Its weights are absent, but it has been imported by then.
    _load_nvidia_parts(COSMOS_GUARDRAIL)
assert "cosmos_guardrail" in sys.modules and torch.is_grad_enabled()
checker = sys.modules[diffusers.Cosmos3OmniPipeline.__module__].CosmosSafetyChecker
assert checker.__module__.startswith("cosmos_guardrail")
"""


@pytest.mark.slow
def test_asking_and_generating_change_no_library(reasoner, scripted, video, tmp_path):
    arguments = (reasoner("qwen3_vl", "Yes"), scripted().url, video, tmp_path / "a.png")
    command, root = [sys.executable, "-c", PROGRAM, *arguments], Path(__file__).parents[1]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    result = subprocess.run(command, capture_output=True, text=True, cwd=root, env=offline)
    assert result.returncode == 0, result.stderr
    # Nor do their logs and progress bars get through.
    assert not any(sign in result.stderr for sign in ("[transformers]", "it/s", "s/it", "config"))


def test_a_load_is_quiet_and_the_programs_other_threads_are_not(monkeypatch):
    heard, log = logging.handlers.BufferingHandler(9), transformers.logging.get_logger()
    monkeypatch.setattr(log, "handlers", [heard])
    monkeypatch.setattr(log, "isEnabledFor", lambda level: True)
    began, may_end = threading.Event(), threading.Event()

    def load():
        with quiet_libraries():
            began.set()
            may_end.wait()
            log.warning("from a load that outlasts another")

    with quiet_libraries():
        (other := threading.Thread(target=load)).start()
        began.wait()
        assert transformers.logging.tqdm([], disable=False).disable
    log.warning("from the program")
    assert not transformers.logging.tqdm([], disable=False).disable
    may_end.set()
    other.join()
    assert [record.msg for record in heard.buffer] == ["from the program"]
    assert not heard.filters
