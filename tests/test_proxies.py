"""Each proxy here is a server on loopback, and `hub.invalid` is a name that only it answers for."""

import os
import subprocess
import sys
import traceback
from pathlib import Path
from urllib.request import getproxies

import httpx
import httpx2
import pytest

from cosmos_demo import Session, UserError
from cosmos_demo.cli import main
from cosmos_demo.proxies import proxy_variables
from cosmos_demo.settings import variables_set
from tests.support.app_process import app_process
from tests.support.serving import free_port

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _no_proxy_yet(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("library", [httpx, httpx2])
@pytest.mark.parametrize(
    "variables",
    [
        {"http_proxy": "http://{}"},
        {"HTTP_PROXY": "{}", "NO_PROXY": "intranet, 10.0.0.0/8"},
        {"http_proxy": "http://user:secret@{}", "no_proxy": "[::1],fd00::/8"},
        {"ALL_PROXY": "socks5://{}"},
        {"all_proxy": "socks://{}/"},
    ],
)
def test_loopback_is_reached_directly(hub, scripted, monkeypatch, library, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(hub.url.removeprefix("http://")))
    before, server = dict(os.environ), scripted()
    with variables_set(proxy_variables("192.0.2.7")):
        for url in (server.url, server.url.replace("127.0.0.1", "localhost")):
            assert library.get(f"{url}/v1/models").status_code == 200
        direct = getproxies()["no"].split(",")
    assert "192.0.2.7" in direct
    assert ("intranet" in direct) == ("NO_PROXY" in variables)
    assert (hub.requests, os.environ) == (0, before)


def test_a_proxy_that_cannot_be_used_is_named(hub, monkeypatch, video, capsys):
    monkeypatch.setenv("all_proxy", hub.url.replace("http", "socks4"))
    for command in (["--no-browser"], ["ask", str(video), "Safe?", "--model", "someone/model"]):
        assert main(command) == 1
        assert "all_proxy names a socks4:// proxy" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("proxy", "problem"),
    [
        ("socks4://me:secret@{}", "all_proxy names a socks4:// proxy"),
        ("socks://me:secret@{}", "all_proxy names a socks:// proxy"),
        ("http://me:secret@{}x", "all_proxy is not a proxy's address"),
    ],
)
def test_so_is_one_before_a_remote_server(hub, monkeypatch, video, capsys, proxy, problem):
    monkeypatch.setenv("all_proxy", proxy.format(hub.url.removeprefix("http://")))
    before = dict(os.environ)
    for keyword in ("server", "generator_server"):
        with pytest.raises(UserError, match=problem) as refusal:
            Session(**{keyword: "hub.invalid"})
        assert "secret" not in "".join(traceback.format_exception(refusal.value))
    if not proxy.startswith("socks://"):  # The commands read that as SOCKS5.
        assert main(["ask", str(video), "Safe?", "--server", "hub.invalid"]) == 1
        assert problem in capsys.readouterr().err
    assert (hub.requests, os.environ) == (0, before)


@pytest.mark.slow
def test_the_app_starts_behind_a_proxy(hub, scripted):
    flags = ("--no-browser", "--port", free_port(), "--server", scripted().url)
    proxies = {"http_proxy": hub.url, "ALL_PROXY": hub.url.replace("http", "socks")}
    with app_process("app.py", *flags, cwd=ROOT, **proxies) as (_, url):
        assert httpx.get(f"{url}healthz").json()["status"] == "ok"
    assert hub.requests == 0


@pytest.mark.slow
def test_a_download_goes_through_the_proxy(hub, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "config.json").write_text('{"model_type": "bert"}')
    hub.publish("someone/model", repo)
    variables = {"http_proxy": hub.url, "HF_ENDPOINT": "http://hub.invalid", "HF_HOME": tmp_path}
    command = [sys.executable, "app.py", "doctor", "--assume", "t4", "--model", "someone/model"]
    result = subprocess.run(command, env=os.environ | variables, cwd=ROOT, capture_output=True)
    assert b"is of type 'bert'" in result.stderr
    assert hub.downloaded == ["config.json"]
