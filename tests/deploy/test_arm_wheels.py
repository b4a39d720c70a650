import json
import os

import pytest

from scripts import check_arm_wheels
from tests.deploy.board import require
from tests.deploy.wheels import write_source_release, write_wheel


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def check(tmp_path, index, monkeypatch):
    require("uv", check_arm_wheels.find_uv())
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{index}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))

    def run(*dependencies):
        pyproject = tmp_path / "pyproject.toml"
        pyproject.write_text(f"[project]\ndependencies = {json.dumps(dependencies)}\n")
        return check_arm_wheels.main([str(pyproject)])

    return run


@pytest.mark.slow
def test_pure_python_source_passes_and_torch_is_left_to_the_board(check, index, capsys):
    needs = ["plain", "torch", "absent; platform_machine == 'x86_64'"]
    write_wheel(index, "fast", "1.0", "cp312-cp312-manylinux_2_39_aarch64", needs)
    write_source_release(index, "plain", "1.0", builds="py3-none-any")
    assert check("fast", "torchvision") == 0
    output = capsys.readouterr().out
    assert "1 of 2 packages" in output
    assert "Pure Python, from source: plain==1.0" in output


@pytest.mark.slow
def test_wheels_for_other_machines_do_not_count(check, index, capsys):
    write_wheel(index, "app", "1.0", requires=["native; platform_machine == 'aarch64'"])
    write_source_release(index, "native", "1.0", builds="py3-none-linux_x86_64")
    write_wheel(index, "native", "1.0", "cp312-cp312-manylinux_2_17_x86_64")
    write_wheel(index, "native", "1.0", "cp311-cp311-manylinux_2_17_aarch64")
    write_wheel(index, "native", "1.0", "cp312-cp312-manylinux_2_41_aarch64")
    write_wheel(index, "native", "1.0", "cp312-cp312-musllinux_1_2_aarch64")
    assert check("app") == 1
    assert "FAILED: native==1.0 has no wheel, and it needs a compiler" in capsys.readouterr().out


def test_a_package_that_is_only_for_x86_fails(check, index):
    write_wheel(index, "decoder", "1.0", "py3-none-manylinux_2_17_x86_64")
    with pytest.raises(SystemExit, match=r"(?s)could not resolve.*decoder"):
        check("decoder")
