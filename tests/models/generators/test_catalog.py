import json

import pytest

from cosmos_demo.catalog.generators import ALL_GENERATORS, NANO_DENSE, PRESETS, SUPER_DENSE
from cosmos_demo.catalog.served import served_generator
from cosmos_demo.cli import main
from cosmos_demo.quant.skeleton import build_skeleton
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe, recipe_warnings

SUPERS = {row.name: row for row in ALL_GENERATORS.values() if "Super" in row.name}


def test_supers_shape_counts_the_weights_of_diffusers_class():
    config = {"hidden_size": 5120, "intermediate_size": 25600, "num_attention_heads": 64}
    layer = build_skeleton(config | {"num_hidden_layers": 1}).layers[0]
    in_a_layer = sum(each.numel() for each in layer.parameters() if each.ndim == 2)
    assert 2 * SUPER_DENSE.shape.tower_parameters == 64 * in_a_layer


@pytest.mark.parametrize("name", SUPERS)
def test_a_supers_presets_are_possible_in_each_of_its_modes(name):
    model = SUPERS[name]
    for mode in model.capabilities.modes or ("image", "video", "animate"):
        for preset in PRESETS:
            recipe = make_recipe(GenerateOptions("a kite", mode, preset), model)
            assert recipe_warnings(recipe, model) == []
            assert (recipe.steps == 4) == (recipe.guidance == 1) == ("4Step" in name)


@pytest.mark.parametrize(
    ("machine", "fitting"),
    [
        ("rtx-3060", set()),
        ("rtx-4090", {"Nano@fp8"}),
        ("l40s", {"Nano@fp8", "Super@fp8"}),
        ("b200", {"Nano@fp8", "Super@fp8", "Super"}),
    ],
)
def test_doctor_says_where_each_fits(machine, fitting, capsys):
    main(["doctor", "--json", "--assume", machine])
    models = json.loads(capsys.readouterr().out)["models"]
    for name in ("Nano@fp8", "Super@fp8", "Super"):
        status = models[f"nvidia/Cosmos3-{name}"]
        way = ("fake-quant", "fp8") if "@" in name else ("torch", "bf16")
        assert (status["backend"], status["precision"]) == (
            way if name in fitting else (None, None)
        )


@pytest.mark.parametrize(
    ("served", "row"),
    [
        ("nvidia/Cosmos3-Super", SUPER_DENSE),
        ("cosmos3_super_text2image_4step", SUPERS["Cosmos3-Super-Text2Image-4Step"]),
        ("my-super-model", NANO_DENSE),
    ],
)
def test_a_served_model_gets_the_settings_of_its_row(served, row):
    assert served_generator(served, [served], "vLLM-Omni").capabilities == row.capabilities
