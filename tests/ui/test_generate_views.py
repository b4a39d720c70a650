"""What the Generate and Engines tabs say, where no browser is needed to see it."""

import json
from dataclasses import replace

import pytest

from cosmos_demo.catalog.generators import EDGE_DENSE, GENERATORS, POCKET
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.events import Take
from cosmos_demo.results import Entry, Gallery
from cosmos_demo.results.group import Membership
from cosmos_demo.ui.generate.models import form_choices, generator_card, other_generator
from cosmos_demo.ui.generate.results import download_name
from cosmos_demo.ui.models import FixedMenu, ModelMenu
from cosmos_demo.units import format_bytes
from cosmos_demo.workflows.best_of import places, ranking_sentence
from cosmos_demo.workflows.compare_generators import compare_generators
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions
from cosmos_demo.workflows.status import machine_status
from tests.results.test_gallery import RECORD, result
from tests.support.machines import cpu, gpu, laptop

MENU = ModelMenu([POCKET], None, "--generator")


def on_a_cpu(gigabytes):
    machine = replace(cpu(gigabytes), cpu_speed=laptop().cpu_speed)
    return GenerateWorkflow(Manager(detect=lambda: machine))


def test_a_real_picture_is_offered_only_where_it_fits_and_may_be_chosen(hub):
    roomy, tight = on_a_cpu(32), on_a_cpu(8)
    assert other_generator(roomy, MENU, POCKET)["fields"]["size"] == "320×192"
    assert not other_generator(roomy, FixedMenu(roomy.manager.generator, None), POCKET)
    assert not other_generator(tight, MENU, POCKET)
    assert "No real generator fits" in generator_card(tight, MENU, POCKET)


@pytest.mark.parametrize(
    ("scores", "expected", "sentence"),
    [
        ([5, 5, 2], [1, 1, 3], "Best first, in the opinion of J."),
        ([4.5, 1, None], [1, 2, None], "A take that lacks a score has no place."),
        ([3, 3], [None, None], "Not ranked: J gave them all the same score."),
        ([3, 3, None], [None] * 3, "Not ranked: J gave 2 of them the same score."),
        ([1, None], [None, None], "Not ranked: J scored only one of them."),
        ([None, None], [None, None], "Not ranked: J scored none of them."),
    ],
)
def test_takes_have_places_only_where_their_scores_differ(scores, expected, sentence):
    takes = [Take(None, score, score) for score in scores]
    assert places(takes) == expected
    assert ranking_sentence(takes, "J").endswith(sentence)


def test_scores_are_stored_beside_a_result_which_opens_even_if_they_are_damaged(tmp_path):
    gallery = Gallery(tmp_path)
    entry = gallery.add(result("image", 1))
    assert entry.membership() is None
    entry.join(scores := Membership("takes", (entry.id, "other"), "J", 4.5, 2, "Stiff."))
    assert gallery.get(entry.id).membership() == scores
    for damaged in ("", '{"format": 1}', json.dumps(scores.as_dict() | {"format": 2})):
        (entry.folder / "group.json").write_text(damaged)
        with pytest.raises(UserError, match="scores or comparison cannot be read"):
            gallery.get(entry.id).membership()
    gallery.delete(entry.id)
    entry.join(scores)
    assert gallery.ids() == []


@pytest.mark.parametrize(
    ("prompt", "start"),
    [
        ("../A kite: over\na field?", "a-kite-over-a-field-"),
        ('{"subjects": [{"description": "A red ball"}], "fps": 24}', "a-red-ball-"),
        ("word " * 99, "word-" * 8),
        ("凧" * 99, "凧" * 26 + "-"),
        ("!!!", ""),
    ],
)
def test_a_download_is_named_after_its_prompt_model_and_seed(prompt, start, tmp_path):
    record = replace(RECORD, recipe=replace(RECORD.recipe, prompt=prompt), model_name="My Nano")
    assert download_name(Entry(tmp_path, record)) == f"{start}my-nano-seed-4.mp4"


@pytest.mark.parametrize(
    ("other", "message"), [("Pocket", "on both sides"), ("Cosmos3-Nano", "cannot run here")]
)
def test_a_comparison_that_cannot_end_is_refused_before_anything_is_made(other, message, hub):
    request = GenerateRequest(GenerateOptions("A red ball.", "image"), "pocket")
    with pytest.raises(UserError, match=message):
        next(compare_generators(on_a_cpu(8), request, other, None, None))


@pytest.mark.parametrize("machine", [cpu(16), cpu(128), gpu(24), gpu(96, (12, 0))])
def test_the_memory_that_a_model_needs_is_the_figure_in_its_reason(machine, hub):
    found = machine_status(Manager(detect=lambda: machine), GENERATORS.values())
    running = [status for status in found.models.values() if status.backend]
    assert len(running) > 2
    for status in running:
        assert f"needs about {format_bytes(status.needed_bytes)}" in status.reasons[0]


def test_tensor_cores_are_offered_only_where_the_gpu_has_them():
    machines = (cpu(), gpu(24, (8, 9)), gpu(32, (12, 0)))
    offered = [form_choices(Manager(detect=lambda m=m: m), EDGE_DENSE) for m in machines]
    assert [each["tensorCores"] for each in offered] == [[], ["fp8"], ["fp8", "fp4"]]
