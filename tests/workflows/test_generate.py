import numpy as np
import pytest
from PIL import Image

from cosmos_demo.catalog.generators import GENERATORS, POCKET
from cosmos_demo.errors import UserError
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import write_mp4
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.generating import make


@pytest.fixture
def generate_workflow(manager):
    return GenerateWorkflow(manager, guardrail=False)


def test_a_picture_is_cropped_and_never_stretched(generate_workflow, generator, tmp_path):
    picture = np.zeros((60, 240, 3), np.uint8)
    picture[:, 80:160] = 200
    Image.fromarray(picture).save(tmp_path / "wide.png")
    result = make(
        generate_workflow, generator(), start=tmp_path / "wide.png", mode="continue", frames=5
    )
    assert result.record.recipe.mode == "animate"
    assert np.array_equal(result.start, np.full((1, 32, 32, 3), 200))


@pytest.mark.parametrize(
    ("rate", "count", "numbers"),
    [(48, 30, [21, 23, 25, 27, 29]), (8, 30, [28, 28, 28, 29, 29]), (24, 2, [0, 0, 0, 0, 1])],
)
def test_a_clip_goes_on_from_its_end_at_the_new_frame_rate(
    generate_workflow, generator, tmp_path, rate, count, numbers
):
    frames = ((n / rate, np.full((32, 32, 3), 8 * n, np.uint8)) for n in range(count))
    write_mp4(tmp_path / "counting.mp4", frames)
    result = make(
        generate_workflow, generator(), start=tmp_path / "counting.mp4", mode="continue", frames=9
    )
    assert result.record.recipe.mode == "continue"
    assert [round(frame.mean() / 8) for frame in result.start] == numbers


def test_a_picture_for_an_image_is_refused_and_not_ignored(generate_workflow):
    with pytest.raises(UserError, match="image mode does not start"):
        make(generate_workflow, "pocket", start=EXAMPLES / "dominoes.jpg")


def test_the_miniature_knows_its_listed_words_and_names_those_that_it_does_not(generate_workflow):
    listed = " ".join(word for group in POCKET.capabilities.words.values() for word in group)
    record = make(generate_workflow, "pocket", f"A Cat {listed} on Mars.", size=None).record
    assert record.miniature
    assert record.warnings == ("Pocket does not know: Cat, Mars.",)


@pytest.mark.parametrize("model", GENERATORS.values(), ids=GENERATORS)
def test_every_example_has_its_files(model):
    for idea in model.capabilities.ideas:
        assert all((EXAMPLES / name).is_file() for name in (idea.picture, idea.start) if name)
        assert bool(idea.start) == (idea.mode in ("animate", "continue", "forward"))
