"""Servers for tests, and managers that use them."""

import socket
from dataclasses import replace

import pytest

from cosmos_demo.backends.server.address import address_of
from cosmos_demo.backends.server.omni import OmniServer
from cosmos_demo.backends.server.reasoner import ReasonerServer
from cosmos_demo.backends.server.servers import Servers
from cosmos_demo.engines.manager import Manager
from tests.support.machines import cpu
from tests.support.scripted_server import ScriptedServer


@pytest.fixture
def scripted():
    started = []

    def start(*arguments, **options):
        started.append(ScriptedServer(*arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def served_by(reasoner=None, generator=None, detect=cpu, **patience):
    def address(url, setting):
        return replace(address_of(url, setting), **{"pauses": (0.01, 0.01)} | patience)

    servers = Servers(
        reasoner and ReasonerServer(address(reasoner, "server")),
        generator and OmniServer(address(generator, "generator_server")),
    )
    return Manager(detect=detect, servers=servers)


def question_in(request):
    return request["messages"][-1]["content"][-1]["text"]
