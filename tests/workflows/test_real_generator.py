"""The offer of a real picture on a CPU, and its estimate."""

import json
import shlex
from dataclasses import replace

import pytest
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from cosmos_demo.backends.torch.generator_plans import plan_in
from cosmos_demo.catalog.generators import EDGE_DENSE
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.cli import main
from cosmos_demo.engines.manager import Manager
from cosmos_demo.models.generators import cpu_time, fp32_products
from cosmos_demo.models.generators.loaded import load_generator
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.real_generator import quick_picture
from tests.support.generating import job
from tests.support.machines import cpu, gpu, laptop
from tests.support.tiny_guards import build_classifier

SPEED = laptop().cpu_speed


def offered(machine, speed=SPEED, guardrail=True, **options):
    manager = Manager(detect=lambda: replace(machine, cpu_speed=speed), **options)
    return quick_picture(GenerateWorkflow(manager, guardrail=guardrail))


def test_the_offer_is_edges_smallest_picture_and_needs_no_network(hub):
    assert offered(cpu(32)).sentence() == (
        "Cosmos3-Edge can make a real 320×192 picture on this CPU in about 3 min, "
        "after a download of about 9.6 GB."
    )
    assert hub.requests == 0


def test_the_estimate_follows_the_machine_and_what_will_run(hub):
    usual = offered(cpu(32)).seconds
    twice_as_fast = laptop(times_as_fast=2).cpu_speed
    assert offered(cpu(32), twice_as_fast).seconds == pytest.approx(usual / 2)
    assert offered(cpu(32), guardrail=False).seconds < usual < offered(cpu(14)).seconds


def test_only_what_is_missing_counts_as_a_download(hub, generator, tmp_path):
    hub.publish(EDGE_DENSE.id, generator(kind="edge"))
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "guard"))
    Manager().files(EDGE_DENSE).fetch(RunContext())
    assert offered(cpu(32)).sentence().endswith("a download of about 1.5 GB.")
    assert offered(cpu(32), guardrail=False).download_bytes == 0
    Manager().files(TEXT_GUARD).fetch(RunContext())
    assert "download" not in offered(cpu(32)).sentence()


@pytest.mark.parametrize(("machine", "speed"), [(cpu(8), SPEED), (gpu(24), SPEED), (cpu(32), None)])
def test_nothing_is_offered_without_room_or_a_measured_cpu(hub, machine, speed):
    assert offered(machine, speed) is None


@pytest.mark.slow
def test_the_command_that_the_note_gives_makes_that_picture(
    hub, generator, tmp_path, monkeypatch, capsys
):
    hub.publish(EDGE_DENSE.id, generator(kind="edge"))
    monkeypatch.chdir(tmp_path)
    machine = replace(cpu(32), cpu_speed=SPEED)
    monkeypatch.setattr("cosmos_demo.engines.detect.detect_hardware", lambda *_: machine)
    sentence = offered(machine).sentence()
    assert main(["generate", "A blue square.", "--out", "a.png", "--steps", "1"]) == 0
    command = capsys.readouterr().err.partition(f"{sentence} To try it:\n")[2].splitlines()[0]
    assert main([*shlex.split(command)[1:], "--no-guardrail", "--steps", "1", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["model"], record["width"], record["height"]) == (EDGE_DENSE.id, 320, 192)


@pytest.mark.slow
def test_the_decoders_operations_are_counted_as_torch_counts_them():
    from diffusers import AutoencoderKLWan

    from benchmarks.generate_memory import WAN_VAE

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        AutoencoderKLWan(**WAN_VAE).decode(torch.zeros(1, 48, 2, 12, 20))
    recipe = job("video", width=320, height=192, frames=5).recipe
    seconds = cpu_time.generating_seconds(
        EDGE_DENSE.shape, recipe, "fp32", replace(cpu(), cpu_speed=SPEED)
    )
    operations = seconds.decoding * SPEED.flops * cpu_time.SHARE_OF_BEST_SPEED
    assert operations == pytest.approx(counter.get_total_flops(), rel=0.01)


def test_products_in_fp32_are_rounded_once(monkeypatch):
    monkeypatch.setattr(fp32_products, "_WEIGHTS_AT_ONCE", 200)
    inputs, weight, bias = (
        torch.randint(-9, 9, s).bfloat16() for s in ((2, 5, 64), (10, 64), (10,))
    )
    with fp32_products.Fp32Products():
        found = functional.linear(inputs, weight, bias)
    assert torch.equal(
        found, functional.linear(inputs.float(), weight.float(), bias.float()).bfloat16()
    )


class Products(TorchFunctionMode):
    """Notes the precision of each product that reaches torch."""

    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function in (functional.linear, functional.conv2d, functional.conv3d):
            self.dtypes.add(arguments[0].dtype)
        return function(*arguments, **options or {})


def test_a_cpu_without_bf16_multiplies_in_fp32_and_draws_the_same_picture(generator):
    folder = generator(kind="edge")
    model = Manager().generator(str(folder))

    def draw(machine):
        load, events = LoadRequest(folder, plan_in(model, machine, "bf16"), machine), []
        generator, products = load_generator(model, load), Products()
        with products:
            generator.run(job(steps=2), RunContext(events.append))
        return events[-1].frames.astype(int), products.dtypes

    (expected, narrow), (found, wide) = draw(cpu(bf16=True)), draw(cpu())
    assert torch.bfloat16 in narrow
    assert wide == {torch.float32}
    assert abs(found - expected).mean() < 1
