import pytest

import cosmos_demo
from tests.support.asking import THOUGHT
from tests.support.machines import cpu


@pytest.fixture(autouse=True)
def _on_a_cpu_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("cosmos_demo.api.session.detect_hardware", lambda edge_llm: cpu())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def session(reasoner):
    with cosmos_demo.Session(model=reasoner("qwen3_vl", *THOUGHT), generator="pocket") as opened:
        yield opened
