import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.support.asking import THOUGHT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(start_module_app, reasoner):
    url = start_module_app(reasoner("qwen3_vl", *THOUGHT))
    client = Client(url, verbose=False, analytics_enabled=False)
    yield client
    client.close()


def test_ask_streams_and_takes_follow_ups(client, video):
    asking = client.submit(handle_file(video), "Safe?", max_frames=4, api_name="/ask")
    first = asking.result()
    assert (first["reasoning"], first["answer"]) == ("Road␣is␣clear.", "**Yes**␣go.")
    assert len(first["frame_times"]) == 4
    assert any(part["reasoning"] and not part["answer"] for part in asking.outputs())

    second = client.predict(
        handle_file(video), "Sure?", history=[first], max_frames=4, api_name="/ask"
    )
    assert second["prompt_tokens"] > first["prompt_tokens"]
    assert second["cached_tokens"] > 0


def test_errors_keep_their_text_and_other_models_cannot_be_named(client, video, reasoner, tmp_path):
    (tmp_path / "empty.mp4").touch()
    for changes, message in [
        ({"media": None}, "No file"),
        ({"media": handle_file(tmp_path / "empty.mp4")}, "is empty"),
        ({"question": ""}, "question is empty"),
        ({"max_tokens": 0}, "token limit cannot be 0"),
        ({"history": [{"question": 1}]}, "earlier results"),
        ({"model": str(reasoner())}, "does not offer"),
    ]:
        with pytest.raises(AppError, match=message):
            client.predict(
                **{"media": handle_file(video), "question": "Hm?"} | changes, api_name="/ask"
            )


def test_a_system_prompt_a_schema_and_more_views(client, video):
    def asked(**more):
        return client.predict(
            handle_file(video), "Hm?", False, max_frames=4, api_name="/ask", **more
        )

    plain = asked()["prompt_tokens"]
    assert asked(system="Road " * 40)["prompt_tokens"] > plain + 20
    assert asked(also=[handle_file(video)])["also"] != []
    with pytest.raises(AppError, match="does not describe a value"):
        asked(schema={"safe": True})
