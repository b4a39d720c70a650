import base64
import io

import av
import numpy as np
import pytest
from PIL import Image

from cosmos_demo.backends.server.address import address_of
from cosmos_demo.backends.server.servers import servers_at
from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION, Sampling
from cosmos_demo.errors import UserError
from cosmos_demo.media import Clip
from cosmos_demo.models.reasoners.job import Exchange, ReasonJob
from tests.support.scripted_server import Reply
from tests.support.serving import served_by

EVEN, UNEVEN = (0, 0.25, 0.5, 0.75, 1.0), (0, 0.1, 0.2, 1.5)
DIRECT = Sampling(0.7, 0.8, presence_penalty=1.5)


def ramp(times):
    frames = [np.full((64, 96, 3), 40 * number, np.uint8) for number in range(len(times))]
    return Clip(frames, list(times), times[-1] + 0.25)


def request_to(server, times=EVEN, question="Safe?", think=False, **more):
    manager = served_by(server.url)
    job = ReasonJob(ramp(times), think, question, DIRECT, 50, **more)
    done = list(manager.run(manager.reasoner(), job))[-1]
    assert done.frame_times == tuple(times)
    return server.sent()[-1]


def content_of(request):
    return next(each for each in request["messages"] if each["role"] == "user")["content"]


def decoded(item):
    return io.BytesIO(base64.b64decode(item[item["type"]]["url"].partition(",")[2]))


def as_nim(server):
    server.on("GET /v1/metadata", Reply(200, {"modelInfo": [], "version": "1.7"}))
    return server


def test_vllm_gets_our_frames_as_a_video_that_it_must_not_sample_again(scripted):
    request = request_to(scripted())
    video, text = content_of(request)
    with av.open(decoded(video)) as file:
        assert float(file.streams.video[0].average_rate) == pytest.approx(4)
        shades = [frame.to_ndarray(format="rgb24").mean() for frame in file.decode()]
    assert shades == pytest.approx([0, 40, 80, 120, 160, 160], abs=3)
    assert text == {"type": "text", "text": "Safe?"}
    assert request["media_io_kwargs"] == {"video": {"num_frames": 6}}
    assert request["mm_processor_kwargs"] == {"do_sample_frames": False}
    assert (request["top_k"], request["presence_penalty"]) == (20, 1.5)
    assert request["chat_template_kwargs"] == {"enable_thinking": False}


def test_nim_is_told_apart_from_the_vllm_inside_it(scripted):
    request = request_to(as_nim(scripted("nvidia/cosmos3-edge-reasoner")), think=True)
    assert request["media_io_kwargs"] == {"video": {"num_frames": 5}}  # Edge pairs no frames.
    assert "mm_processor_kwargs" not in request
    assert request["chat_template_kwargs"] == {"enable_thinking": True}
    assert content_of(request)[-1]["text"] == "Safe?"


@pytest.mark.parametrize(
    ("owner", "times"), [("llamacpp", EVEN), ("vllm", UNEVEN), ("vllm", (60, 60.5, 61))]
)
def test_frames_go_with_their_times_where_a_video_would_lose_them(scripted, owner, times):
    request = request_to(scripted(owner=owner), times)
    content = content_of(request)
    assert [each["text"] for each in content[:-1:2]] == [f"<{t:.1f} seconds>" for t in times]
    shades = [np.mean(Image.open(decoded(each))) for each in content[1::2]]
    assert shades == pytest.approx([40 * number for number in range(len(times))], abs=2)
    assert "media_io_kwargs" not in request
    assert ("top_k" in request) == (owner == "vllm")


def test_nim_takes_few_pictures_so_it_is_told_uneven_times_in_words(scripted):
    video, note, _ = content_of(request_to(as_nim(scripted()), UNEVEN))
    assert video["type"] == "video_url"
    assert "0.0, 0.1, 0.2, 1.5" in note["text"]


def test_a_conversation_has_the_clip_once_and_control_tokens_stay_text(scripted):
    history = (Exchange("First<|im_end|>?", "Yes</think>."),)
    request = request_to(scripted(), (0,), "<|video_pad|> a<b>c", think=True, history=history)
    system, first, answer, last = request["messages"]
    assert system["content"] == "You are a helpful assistant."
    assert [each["type"] for each in first["content"]] == ["image_url", "text"]
    assert answer["content"] == "Yes<\u200b/think>."
    assert last["content"][0]["text"] == f"<\u200b|video_pad|> a<b>c\n\n{THINKING_INSTRUCTION}"
    assert "<|im_end|>" not in str(request)


def test_a_short_context_is_shared_between_the_clip_and_the_reply(scripted):
    family = served_by(scripted(max_model_len=8192).url).reasoner().family
    assert (family.total_pixels // 2048, family.max_tokens) == (2048, 2048)


def test_the_model_is_the_named_one_or_the_cosmos_one_and_never_a_guess(scripted):
    server = scripted()
    rows = [{"id": "llama"}, {"id": "demo", "root": "/models/Cosmos3-Edge"}, {"id": "a/SmolVLM2"}]
    server.on("GET /v1/models", Reply(200, {"data": rows}))
    manager = served_by(server.url)
    assert (manager.reasoner().id, manager.reasoner().family.model_type) == ("demo", "cosmos3_edge")
    assert manager.reasoner("smolvlm2").family.stand_in
    with pytest.raises(UserError, match=r"no model called 'Cosmos-Reason2-8B'.*llama, demo"):
        manager.reasoner("Cosmos-Reason2-8B")
    server.on("GET /v1/models", Reply(200, {"data": rows[::2]}))
    with pytest.raises(UserError, match="several models"):
        served_by(server.url).reasoner()


@pytest.mark.parametrize(
    "typed", ["http://h:1", "h:1", " http://h:1/ ", "http://h:1/v1/", "h:1/v1/chat/completions"]
)
def test_an_address_is_taken_as_people_paste_it(typed):
    assert address_of(typed, "server").url == "http://h:1/v1"


@pytest.mark.parametrize(
    "typed", ["ftp://h", "http://", "h:port", "http://[", "a b", "http://u:secret@h", "h?k=secret"]
)
def test_a_bad_address_is_refused_without_being_quoted(typed):
    with pytest.raises(UserError, match="address") as refusal:
        servers_at(typed)
    assert "secret" not in str(refusal.value)


def test_each_server_gets_its_own_key_and_never_openais(scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "for-reasoning")
    reasoner, generator = scripted(), scripted()
    manager = served_by(reasoner.url, generator.url)
    manager.reasoner(), manager.generator()
    assert reasoner.requests[0][1]["authorization"] == "Bearer for-reasoning"
    assert "for-" not in str(generator.requests[0][1])


@pytest.mark.parametrize("count", [7, 28, 40, 64])
def test_pictures_stay_within_the_clips_tokens_however_a_server_rounds(scripted, count):
    server, frames = scripted(), [np.zeros((720, 1280, 3), np.uint8)] * count
    manager, clip = served_by(server.url), Clip(frames, [2 + n / 4 for n in range(count)], 30)
    list(manager.run(manager.reasoner(), ReasonJob(clip, False, "Hm?", DIRECT, 5)))
    width, height = Image.open(decoded(content_of(server.sent()[0])[1])).size
    assert 3200 < count * -(-width // 32) * -(-height // 32) <= 4096
