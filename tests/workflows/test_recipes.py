import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.catalog.generators import (
    EDGE_DENSE,
    GENERATORS,
    NANO_NVFP4,
    POCKET,
    POCKET_DRIVE,
    PRESETS,
)
from cosmos_demo.errors import UserError
from cosmos_demo.recipe import parse_structured
from cosmos_demo.workflows.json_prompts import overwritten_fields
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe, parse_size, recipe_warnings


def recipe(model=NANO_NVFP4, mode="video", start_size=None, prompt="a kite", **options):
    return make_recipe(GenerateOptions(prompt, mode, **options), model, start_size)


@pytest.mark.parametrize(
    ("model", "mode", "expected"),
    [
        (NANO_NVFP4, "image", (1280, 720, 1, 50, 4, 3)),
        (NANO_NVFP4, "video", (832, 480, 121, 35, 6, 10)),
        (EDGE_DENSE, "video", (832, 480, 121, 35, 6, 10)),
        (EDGE_DENSE, "animate", (832, 480, 121, 20, 6, 12)),
    ],
)
def test_quality_has_nvidias_settings(model, mode, expected):
    made = recipe(model, mode, preset="quality")
    assert (made.width, made.height, made.frames, made.steps, made.guidance, made.shift) == expected
    assert bool(made.negative_prompt) == (mode != "image")


@pytest.mark.parametrize(("model", "setting"), [(NANO_NVFP4, False), (POCKET, None)])
def test_cosmos_gets_no_system_prompt_unless_an_older_result_is_repeated(model, setting):
    made = recipe(model)
    assert made.system_prompt is setting
    older = replace(made, system_prompt=None)
    assert make_recipe(GenerateOptions.repeating(older), model) == older


@pytest.mark.parametrize("model", GENERATORS.values(), ids=GENERATORS)
def test_all_that_a_model_offers_is_possible_and_repeats_exactly(model):
    capabilities = model.capabilities
    offers = [
        {"size": size, "frames": n} for size in capabilities.sizes for n in capabilities.lengths
    ]
    offers += [{"preset": p, "aspect": a} for p in PRESETS for a in capabilities.tiers[0].sizes]
    if model is POCKET_DRIVE:
        offers = [{"mode": mode, "preset": p} for mode in capabilities.modes for p in PRESETS]
    for options in offers:
        made = recipe(model, **options)
        assert recipe_warnings(made, model) == []
        assert make_recipe(GenerateOptions.repeating(made), model) == made


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": (500, 500)}, "multiples of 16. Try 496×496"),
        ({"size": (0, 64)}, "Try 16×64"),
        ({"size": (1920, 1080)}, "too large .* 1280×720"),
        ({"model": EDGE_DENSE, "size": (1280, 720)}, "too large for Cosmos3-Edge"),
        ({"frames": 48}, "48 frames are impossible.* 45 or 49"),
        ({"frames": 2}, "Ask for 5[.]"),
        ({"frames": 1}, "Ask for an image"),
        ({"frames": 201, "size": (1280, 720)}, "at most 197"),
        ({"mode": "continue", "frames": 5}, "only repeat .* 9 or more"),
        ({"mode": "image", "frames": 9}, "Ask for a video"),
        ({"model": POCKET, "aspect": "16:9"}, "Choose from 1:1"),
        ({"model": EDGE_DENSE, "sound": True}, "makes no sound"),
        ({"mode": "image", "sound": True}, "no sound"),
        ({"fps": 0}, "frame rate cannot be 0"),
        ({"steps": 2.5}, "whole number"),
        ({"guidance": 0}, "from 1 to 20"),
        ({"shift": float("nan")}, "cannot be nan"),
        ({"seed": 2**32}, "4,294,967,295"),
        ({"preset": "best"}, "draft or quality"),
        ({"tensor_cores": "int8"}, "fp8 or fp4"),
        ({"recipe_version": 3}, "newer version"),
        ({"prompt": json.dumps({"a": "b" * 19_980})}, "With the job's size and length"),
        ({"prompt": " "}, "is empty"),
        ({"negative_prompt": "a" * 20_001}, "20,001 characters"),
        ({"prompt": '{"a": 1,\n}'}, "broken at line"),
        ({"prompt": '{"a":' * 3000}, "too deep|is broken"),
    ],
)
def test_the_impossible_is_explained_and_never_rounded(options, message):
    with pytest.raises(UserError, match=message):
        recipe(**options)


@pytest.mark.parametrize(
    ("options", "caution"),
    [
        ({"size": (480, 480)}, "not trained at 480×480"),
        ({"frames": 9}, "25 frames or more"),
        ({"fps": 12}, "not 12"),
        (
            {"prompt": '{"resolution": {"W": 1280, "H": 720}}', "recipe_version": 1},
            "not the 320×192",
        ),
    ],
)
def test_the_unusual_is_made_with_a_caution(options, caution):
    [found] = recipe_warnings(recipe(**options), NANO_NVFP4)
    assert caution in found


CAPTION = {"fps": 30, "subjects": ["é"], "resolution": {"W": 1280, "H": 720}, "duration": "7s"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"frames": 73, "fps": 16},
            '{"fps": 16.0, "subjects": ["é"], "resolution": {"H": 192, "W": 320}, '
            '"duration": "4s", "aspect_ratio": "16,9"}',
        ),
        (
            {"mode": "image", "aspect": "3:4"},
            '{"subjects": ["é"], "resolution": {"H": 736, "W": 544}, "aspect_ratio": "3,4"}',
        ),
    ],
)
def test_the_job_overwrites_a_json_prompts_size_length_and_rate(options, expected):
    made = recipe(prompt=json.dumps(CAPTION), **options)
    assert made.prompt == expected
    assert overwritten_fields(json.dumps(CAPTION), made) == ["resolution", "duration", "fps"]
    assert overwritten_fields(made.prompt, made) == []
    assert make_recipe(GenerateOptions.repeating(made), NANO_NVFP4) == made


def test_every_listed_size_gets_its_own_aspect_ratio():
    for tier in NANO_NVFP4.capabilities.tiers:
        for aspect, size in tier.sizes.items():
            stated = json.loads(recipe(prompt="{}", size=size).prompt)["aspect_ratio"]
            assert stated == aspect.replace(":", ",")


@pytest.mark.parametrize("prompt", [json.dumps(CAPTION), '{"prompt": "a kite", "seed": 1}'])
def test_a_result_of_the_first_release_repeats_with_the_prompt_that_it_had(prompt):
    stored = replace(recipe(EDGE_DENSE, steps=12, shift=12), prompt=prompt, recipe_version=1)
    assert make_recipe(GenerateOptions.repeating(stored), EDGE_DENSE) == stored


@pytest.mark.parametrize(
    "job",
    [
        '{"model_mode": "text2video", "name": "t2v", "prompt": "{\\"subjects\\": []}"}',
        '```json\n{"prompt": "a kite"}\n```',
        '{"name": "a", "prompt_path": "a.json"}',
        '{"name": "a", "prompt": "a kite"}\n{"name": "b", "prompt": "a boat"}\n',
        '[{"prompt": "a kite", "num_frames": 49}]',
        "# A job\nname: kite\nprompt: >\n  a kite\n",
        "'name' : kite\n'prompt' : a kite\n",
        '[\n  {\n    "prompt": "a kite"\n  }\n]',
        "- prompt: a kite\n- prompt: a boat\n",
        "prompt: a kite\n---\nprompt: a boat\n",
        "prompt: a kite\nfps: 16\n",
        "- model_mode: image2video\r\n  vision_path: a.jpg\r\n",
    ],
)
def test_a_job_file_is_not_taken_for_a_caption(job):
    with pytest.raises(UserError, match=r"job file and not a prompt: it has the field '\w+'"):
        recipe(prompt=job)


@pytest.mark.parametrize(
    "prompt",
    [
        "prompt: a kite",
        "name: Kite\nresolution: sharp",
        'A screen that reads "prompt": and blinks',
        '{"name": "a", "text_and_signage_elements": [{"prompt": "seed: 1"}]}',
    ],
)
def test_a_prompt_that_only_shares_words_with_a_job_file_passes(prompt):
    assert recipe(prompt=prompt).prompt


@given(st.text(max_size=200))
def test_any_prompt_is_refused_or_repeats_as_it_was_stored(text):
    for prompt in (text, json.dumps({text: text}), json.dumps({"duration": text}, indent=2)):
        with suppress(UserError):
            made = recipe(prompt=prompt)
            assert make_recipe(GenerateOptions.repeating(made), NANO_NVFP4) == made


def test_the_shape_follows_the_picture_unless_one_is_chosen():
    upright = recipe(mode="animate", start_size=(1080, 1920))
    chosen = recipe(mode="animate", start_size=(1080, 1920), aspect="1:1")
    assert [(each.width, each.height) for each in (upright, chosen)] == [(192, 320), (256, 256)]


def test_zero_and_empty_are_choices_and_not_defaults():
    made = recipe(seed=0, negative_prompt="")
    assert (made.seed, made.negative_prompt) == (0, "")
    assert len({recipe().seed for _ in range(3)}) > 1


@given(st.integers(0, 9999), st.sampled_from(["x", "X", " × "]), st.integers(0, 9999), st.text())
def test_a_size_is_read_or_refused(width, times, height, noise):
    assert parse_size(f"{width}{times}{height}") == (width, height)
    with suppress(UserError):
        assert len(parse_size(noise)) == 2


@given(st.dictionaries(st.text(), st.text() | st.integers()), st.text())
def test_a_json_prompt_is_read_or_refused(structure, noise):
    assert parse_structured(f" \n{json.dumps(structure)}") == structure
    assert parse_structured(f"```json\n{json.dumps(structure)}\n```\n") == structure
    assert parse_structured(f"a{noise}") is None
    with suppress(UserError):
        assert isinstance(parse_structured("{" + noise), dict)
