import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import read_clip
from cosmos_demo.results import Gallery
from cosmos_demo.settings import Settings


@pytest.fixture(scope="module")
def client(start_module_app, reasoner, tmp_path_factory):
    url, folder = start_module_app(reasoner()), tmp_path_factory.mktemp("downloads")
    client = Client(url, verbose=False, analytics_enabled=False, download_files=folder)
    yield client
    client.close()


@pytest.mark.slow
def test_generate_gives_a_file_and_its_record_and_keeps_both(client, module_home):
    making = client.submit("A blue ball.", seed=0, api_name="/generate")
    file, record = making.result()
    assert (Image.open(file).size, record["seed"], record["model"]) == ((128, 128), 0, "pocket")
    assert any("step" in part.get("status", "") for _, part in making.outputs())

    start = handle_file(EXAMPLES / "pocket_fall.png")
    file, record = client.predict("It falls.", start=start, api_name="/generate")
    assert (record["mode"], len(read_clip(file, fps=16).frames)) == ("animate", 17)
    assert len(Gallery(module_home / "gallery").ids()) == 2

    clip = handle_file(file)
    settings = {"control": "edge", "depth": clip, "frames": 6, "size": "32x32", "steps": 1}
    file, record = client.predict("A ball.", start=clip, **settings, api_name="/generate")
    assert (record["mode"], len(read_clip(file, fps=16).frames)) == ("transfer", 6)
    assert list(record["control_urls"]) == record["controls"] == ["edge", "depth"]


@pytest.mark.slow
def test_errors_keep_their_text_and_other_models_cannot_be_named(client, generator):
    for changes, message in [
        ({"prompt": ""}, "prompt is empty"),
        ({"frames": 10}, "9 or 13"),
        ({"size": "100x100"}, "multiples of 16"),
        ({"model": str(generator())}, "does not offer"),
    ]:
        with pytest.raises(AppError, match=message):
            client.predict(**{"prompt": "A ball."} | changes, api_name="/generate")


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("127.0.0.1", False),
        ("localhost", False),
        ("[::1]", False),
        ("0.0.0.0", True),
        ("lab", True),
    ],
)
def test_any_address_but_loopback_has_visitors(host, expected, monkeypatch):
    monkeypatch.delenv("SPACE_ID", raising=False)
    assert Settings(host=host).has_visitors == expected
    monkeypatch.setenv("SPACE_ID", "someone/space")
    assert Settings(host=host).has_visitors
