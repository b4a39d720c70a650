import shutil
import stat
import subprocess

import pytest

from tests.deploy.board import JETSON, LOGIN_CONFIG, TORCH_VERSION, Board, require, write


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def succeeds(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def active_lines(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


@pytest.mark.slow
def test_install_update_uninstall_and_purge(board):
    settings, login = board.root / "etc/cosmos-demo.env", board.root / "etc/gdm3/custom.conf"
    app, model = board.root / "opt/cosmos-demo", board.root / "var/lib/cosmos-demo/model"
    untouched = board.files()

    assert "build 1 ran prepare" in succeeds(board.install())
    assert "apt-get install -qy snapd" in board.calls()
    assert board.calls()[-3:] == [
        "systemctl --global enable cosmos-demo-browser.service",
        "systemctl enable cosmos-demo.service",
        "systemctl restart cosmos-demo.service",
    ]
    pins = ["numpy==1.26.4", "tensorrt==10.13.3", f"torch=={TORCH_VERSION}", "torchvision==0.24.0"]
    assert set(pins) <= set(active_lines(app / "constraints.txt"))
    assert not list(app.glob("venv/lib/*/site-packages/torch*"))
    assert "include-system-site-packages = true" in (app / "venv/pyvenv.cfg").read_text()
    assert (mode(settings), mode(app), mode(app / "venv/bin/cosmos-demo")) == (0o600, 0o755, 0o755)
    assert active_lines(login) == [
        "[daemon]",
        "AutomaticLoginEnable=true",
        "AutomaticLogin=cosmos-kiosk",
        "[security]",
    ]

    # The version stays the same, and the Python is not named again.
    board.check_out(build=2)
    settings.write_text("HF_TOKEN=hf_secret\n")
    settings.chmod(0o644)
    model.write_text("weights")
    first_login = login.read_text()
    output = succeeds(board.run("--skip-prepare"))
    assert not [call for call in board.calls() if call.startswith(("systemd-run", "useradd"))]
    assert "sudo cosmos-demo prepare" in output
    assert "hf_secret" not in output
    assert (settings.read_text(), mode(settings)) == ("HF_TOKEN=hf_secret\n", 0o600)
    assert login.read_text() == first_login
    assert subprocess.check_output([app / "venv/bin/cosmos-demo"], text=True) == "build 2 ran\n"

    installed = board.files()
    succeeds(board.run("--uninstall", "--purge", "--dry-run"))
    assert (board.files(), board.changes()) == (installed, [])

    succeeds(board.run("--uninstall"))
    assert "systemctl disable --now cosmos-demo.service" in board.calls()
    assert "snap refresh --unhold chromium" in board.calls()
    kept = {"etc/cosmos-demo.env", "var/lib/cosmos-demo/model", "snap/bin/chromium"}
    assert board.files().keys() - untouched.keys() == kept
    assert login.read_text() == LOGIN_CONFIG
    assert "cosmos-kiosk" not in (board.root / "etc/passwd").read_text()

    succeeds(board.run("--uninstall", "--purge"))
    assert board.files() == untouched | {"snap/bin/chromium": b""}


@pytest.mark.slow
def test_pip_may_not_replace_the_boards_torch(board):
    board.check_out(build=1, torch="torch>=3")
    result = board.install()
    assert result.returncode == 1
    assert f"(constraint) torch=={TORCH_VERSION}" in result.stdout
    assert "update the board's copy" in result.stderr
    assert not list(board.root.glob("opt/cosmos-demo/venv/lib/*/site-packages/torch*"))


@pytest.mark.slow
def test_a_kiosk_that_could_not_be_prepared_is_not_started(board):
    result = board.install(PREPARE_FAILS="1")
    assert result.returncode == 1
    assert "prepare failed" in result.stderr
    assert not [call for call in board.calls() if "enable" in call or "restart" in call]
    assert (board.root / "etc/gdm3/custom.conf").read_text() == LOGIN_CONFIG


def test_a_failed_step_ends_the_install(board):
    write(board.folder / "bin/snap", "#!/bin/sh\nexit 1\n")
    result = board.install()
    assert result.returncode == 1
    assert "run this again" in result.stderr
    assert result.stdout.endswith("+ snap install chromium\n")


def test_a_dry_run_shows_every_step_on_any_machine(board):
    shutil.rmtree(board.root / "etc")
    output = succeeds(board.run("--dry-run", "--python=/nowhere/python", FAKE_UID="1000"))
    for text in ("needs root", "not a Jetson", "pip install", "cosmos-demo prepare", "restart"):
        assert text in output
    assert (list(board.root.iterdir()), board.changes()) == ([], [])


def assert_refuses(board, words, *options, **variables):
    before = board.files()
    result = board.install(*options, **variables)
    assert result.returncode == 1
    for text in words:
        assert text in result.stderr
    assert (board.files(), board.changes()) == (before, [])


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("nv_tegra_release", None, ["not a Jetson", "make run"]),
        ("nv_tegra_release", "# R36 (release), REVISION: 4.3", ["Python 3.10", "--server URL"]),
        ("nv_tegra_release", "# R35 (release), REVISION: 6.0", ["R35", "Flash JetPack 7"]),
        ("nv_tegra_release", "", ["no release"]),
        ("gdm3/custom.conf", None, ["ubuntu-desktop-minimal"]),
        ("passwd", "cosmos-kiosk:x:1000:1000:Ada:/:\n", ["did not make it", "usermod"]),
    ],
)
def test_an_unsuitable_board_is_refused(board, path, text, words):
    (board.root / "etc" / path).unlink()
    if text is not None:
        write(board.root / "etc" / path, text)
    assert_refuses(board, words)


@pytest.mark.parametrize(
    ("options", "variables", "words"),
    [
        ([], {"FAKE_UID": "1000"}, ["sudo"]),
        ([], {"NO_CUDA": "1"}, ["does not see CUDA", "--python PATH"]),
        ([], {"WRONG_GPU": "1"}, ["no kernel image", "--python PATH"]),
        (["--python", "/nowhere/python"], {}, ["no Python at /nowhere/python"]),
        (["--python"], {}, ["needs a path"]),
        (["--purge"], {}, ["only with --uninstall"]),
        (["--dryrun"], {}, ["no option --dryrun"]),
    ],
)
def test_an_unsuitable_run_is_refused(board, options, variables, words):
    assert_refuses(board, words, *options, **variables)


def test_jetpack_7_2_is_accepted_and_then_needs_torchvision(board):
    write(board.root / "etc/nv_tegra_release", "# R39 (release), REVISION: 2.0\n")
    write(board.packages / "torchvision.py", "raise RuntimeError('torchvision::nms is missing')")
    assert_refuses(board, ["torchvision::nms", "--python PATH"])


def test_uninstalling_leaves_a_persons_account(board):
    write(board.root / "etc/passwd", "cosmos-kiosk:x:1000:1000:Ada:/:\ncosmos-demo:x:1:1:Bo:/:\n")
    succeeds(board.run("--uninstall", "--purge"))
    assert board.changes() == ["systemctl daemon-reload"]


def test_help_needs_no_root(board):
    assert "--skip-prepare" in succeeds(board.run("--help", FAKE_UID="1000"))
    assert board.calls() == []


@pytest.mark.slow
def test_the_scripts_pass_shellcheck():
    shellcheck = require("shellcheck", shutil.which("shellcheck"))
    succeeds(subprocess.run([shellcheck, *JETSON.glob("*.sh")], capture_output=True, text=True))
