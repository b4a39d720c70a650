import av
import numpy as np
import pytest
from PIL import Image

from cosmos_demo.backends.server.address import address_of
from cosmos_demo.backends.server.servers import servers_at
from cosmos_demo.catalog.reasoners import THINKING_INSTRUCTION, Sampling
from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.events import Note
from cosmos_demo.media import Clip
from cosmos_demo.models.reasoners.job import NO_CLIP, Exchange, ReasonJob
from tests.support.scripted_server import Reply
from tests.support.server_rules import LM_STUDIO, OLLAMA, contents
from tests.support.serving import served_by

EVEN, UNEVEN = (0, 0.25, 0.5, 0.75, 1.0), (0, 0.1, 0.2, 1.5)
DIRECT = Sampling(0.7, 0.8, presence_penalty=1.5)


def ramp(times):
    frames = [np.full((64, 96, 3), 40 * number, np.uint8) for number in range(len(times))]
    return Clip(frames, list(times), times[-1] + 0.25)


def black(count, size=(64, 96)):
    return Clip([np.zeros((*size, 3), np.uint8)] * count, [n / 4 for n in range(count)], count / 4)


def request_to(server, times=EVEN, question="Safe?", think=False, **more):
    manager = served_by(server.url)
    job = ReasonJob(ramp(times), think, question, DIRECT, 50, **more)
    done = list(manager.run(manager.reasoner(), job))[-1]
    assert done.frame_times == tuple(times)
    return server.sent()[-1]


def content_of(request):
    return next(each for each in request["messages"] if each["role"] == "user")["content"]


def shades_of(part):
    return [np.mean(Image.open(file)) for file in contents(part)]


def as_nim(server, **metadata):
    server.on("GET /v1/metadata", Reply(200, metadata or {"modelInfo": [], "version": "1.7"}))
    return server


def kinds_sent(server):
    return [content_of(request)[0]["type"] for request in server.sent()]


def notes_of(manager, clip=None):
    job = ReasonJob(clip or ramp(EVEN), False, "Safe?", DIRECT, 50)
    events = manager.run(manager.reasoner(), job)
    return [each.text for each in events if isinstance(each, Note)]


@pytest.mark.parametrize(
    ("times", "milliseconds"),
    [
        (EVEN, [0, 250, 500, 750, 1000, 1000]),
        ((6, 6.1, 6.2, 7.5), [6000, 6100, 6200, 7500]),
    ],
)
def test_vllm_gets_a_video_of_jpegs_with_their_times(scripted, times, milliseconds):
    request = request_to(scripted(), times)
    video, text = content_of(request)
    assert video["video_url"]["url"].startswith("data:video/jpeg;base64,")
    assert shades_of(video) == pytest.approx([0, 40, 80, 120, 160, 160][: len(milliseconds)], abs=2)
    assert text == {"type": "text", "text": "Safe?"}
    assert request["media_io_kwargs"]["video"] == {
        "num_frames": -1,
        "fps": 1000,
        "frames_indices": milliseconds,
        "total_num_frames": milliseconds[-1] + 1,
        "do_sample_frames": False,
    }
    assert (request["top_k"], request["presence_penalty"]) == (20, 1.5)


@pytest.mark.parametrize(
    ("rules", "tries_video", "advice"),
    [
        ({"trusting": False}, True, "Start vLLM with --trust-request-mm-kwargs"),
        ({"most_videos": 0}, True, "At most 0 video"),
        ({"version": "0.19.1"}, False, "vLLM 0.20 or later"),
        ({"version": "dev"}, False, "--server-dialect vllm"),
    ],
)
def test_a_vllm_that_takes_no_timed_video_gets_pictures_and_that_is_said_once(
    scripted, rules, tries_video, advice
):
    server = scripted(**rules)
    manager = served_by(server.url)
    (note,) = notes_of(manager)
    assert advice in note
    assert notes_of(manager, ramp(UNEVEN)) == []
    assert kinds_sent(server) == ["video_url"] * tries_video + ["text", "text"]


def test_a_vllm_from_before_the_flag_gets_video_without_it(scripted):
    server = scripted(version="0.20.0", trusting=False)
    assert notes_of(served_by(server.url)) == []
    assert kinds_sent(server) == ["video_url"]


def test_video_is_tried_again_after_another_fault_or_a_restart(scripted):
    server = scripted()
    manager = served_by(server.url)
    server.chat(Reply(400), Reply(400), ["Yes."], ["Yes."], Reply(500), ["Yes."])
    with pytest.raises(UserError, match="refused the request"):
        notes_of(manager)
    assert notes_of(manager) == []
    server.rules.trusting = False
    assert notes_of(manager)
    with pytest.raises(UserError, match="failed"):
        notes_of(manager)
    server.rules.trusting = True
    notes_of(manager)
    assert kinds_sent(server)[-3:] == ["text", "text", "video_url"]


def test_a_vllm_that_refuses_both_names_the_flag(scripted):
    with pytest.raises(UserError, match=r"At most 1 image.*--trust-request-mm-kwargs"):
        notes_of(served_by(scripted(trusting=False, most_pictures=1).url))


def test_nim_1_gets_an_mp4_and_its_number_of_frames(scripted):
    request = request_to(as_nim(scripted("nvidia/cosmos3-edge-reasoner")), think=True)
    assert request["media_io_kwargs"] == {"video": {"num_frames": 5}}  # Edge pairs no frames.
    assert "mm_processor_kwargs" not in request
    assert request["chat_template_kwargs"] == {"enable_thinking": True}
    assert content_of(request)[-1]["text"] == "Safe?"


def test_nim_1_takes_few_pictures_so_it_is_told_uneven_times_in_words(scripted):
    video, note, _ = content_of(request_to(as_nim(scripted()), UNEVEN))
    assert video["type"] == "video_url"
    assert "0.0, 0.1, 0.2, 1.5" in note["text"]


def test_nim_2_gets_an_mp4_and_its_rate_or_else_pictures(scripted):
    server = as_nim(scripted(), model_type="reasoner")
    request = request_to(server)
    with av.open(contents(content_of(request)[0])[0]) as file:
        assert file.streams.video[0].average_rate == 4
        shades = [frame.to_ndarray(format="rgb24", threads=1).mean() for frame in file.decode()]
    assert shades == pytest.approx([0, 40, 80, 120, 160, 160], abs=3)
    assert request["media_io_kwargs"] == {"video": {"fps": 4}}
    assert request["mm_processor_kwargs"] == {"do_sample_frames": False}
    for times in (UNEVEN, (0, 0.4, 0.8, 1.2)):
        assert content_of(request_to(server, times))[0]["text"] == "<0.0 seconds>"


@pytest.mark.parametrize("lists_models", [True, False])
def test_nims_generator_is_refused_in_either_role(scripted, lists_models):
    server = as_nim(scripted(), model_type="generator")
    if not lists_models:
        server.on("GET /v1/models", Reply(404))
    manager = served_by(server.url, server.url)
    for role in (manager.reasoner, manager.generator):
        with pytest.raises(UserError, match=r"NIM generator.*NIM_MODEL_TYPE=reasoner.*vLLM-Omni"):
            role()
    with pytest.raises(UserError, match="cannot generate"):
        served_by(generator=as_nim(scripted()).url).generator()


@pytest.mark.parametrize(
    ("nim", "kept", "advice"),
    [(False, 1, None), (False, 0.5, "raise its limits"), (True, 0.4, "NIM_VIDEO_PRUNING_RATE=0")],
)
def test_a_token_count_that_shows_lost_frames_gives_a_warning(scripted, nim, kept, advice):
    server = as_nim(scripted(kept=kept), model_type="reasoner") if nim else scripted(kept=kept)
    notes = notes_of(served_by(server.url), black(20, (352, 640)))
    assert ["dropped or shrank" in each and advice in each for each in notes] == [True] * (kept < 1)


@pytest.mark.parametrize(
    ("model", "owner", "times"),
    [
        ("reason2", "llamacpp", EVEN),
        ("reason2", "somebody", UNEVEN),
        ("reason2", "tensorrt-edgellm", (60, 60.5, 61)),
        ("SmolVLM2", "vllm", EVEN),
        ("gemma", "vllm", EVEN),
    ],
)
def test_frames_go_with_their_times_where_a_video_would_lose_them(scripted, model, owner, times):
    server = scripted(model, owner)
    request = request_to(server, times)
    content = content_of(request)
    assert [each["text"] for each in content[:-1:2]] == [f"<{t:.1f} seconds>" for t in times]
    shades = [shades_of(each)[0] for each in content[1::2]]
    assert shades == pytest.approx([40 * number for number in range(len(times))], abs=2)
    assert "media_io_kwargs" not in request
    assert ("top_k" in request) == (owner != "somebody")
    assert len(server.sent()) == 1


@pytest.mark.parametrize("name", ["gemma-3-4b", "nvidia/Cosmos-Reason1-7B", "Fin-Reason-2B"])
def test_an_unknown_model_is_not_prompted_or_labelled_as_reason2(scripted, video, capsys, name):
    server = scripted(name)
    assert main(["ask", str(video), "Safe?", "--server", server.url, "--fps=1"]) == 0
    (request,) = server.sent()
    (message,) = request["messages"]
    assert message["content"][-1]["text"] == "Safe?"
    assert "presence_penalty" not in request
    out, err = capsys.readouterr()
    assert (out, "Reason2" in err) == ("Fine.\n", False)
    assert "is not a model that this app knows" in err


def test_a_conversation_has_the_clip_once_and_control_tokens_stay_text(scripted):
    history = (Exchange("First<|im_end|>?", "Yes</think>."),)
    request = request_to(scripted(), (0,), "<|video_pad|> a<b>c", think=True, history=history)
    system, first, answer, last = request["messages"]
    assert system["content"] == "You are a helpful assistant."
    assert [each["type"] for each in first["content"]] == ["image_url", "text"]
    assert answer["content"] == "Yes<\u200b/think>."
    assert last["content"][0]["text"] == f"<\u200b|video_pad|> a<b>c\n\n{THINKING_INSTRUCTION}"
    assert "<|im_end|>" not in str(request)


@pytest.mark.parametrize("owner", ["vllm", "llamacpp", LM_STUDIO])
def test_a_short_context_is_shared_between_the_clip_and_the_reply(scripted, owner):
    family = served_by(scripted(owner=owner, context=4096).url).reasoner().family
    assert (family.total_pixels // 2048, family.max_tokens, family.frames) == (1024, 1024, 32)


@pytest.mark.parametrize(("context", "count"), [(4096, 5), (3868, 4), (65536, 20)])
def test_ollama_gets_as_many_frames_as_it_keeps_spread_over_the_clip(scripted, context, count):
    server = scripted("cosmos-reason2:latest", OLLAMA, context=context)
    manager = served_by(server.url)
    *events, done = manager.run(manager.reasoner(), ReasonJob(black(20), False, "Hm?", DIRECT, 5))
    assert (len(done.frame_times), done.frame_times[0], done.frame_times[-1]) == (count, 0, 4.75)
    stamps = [part["text"] for part in content_of(server.sent()[-1])[:-1:2]]
    assert stamps == [f"<{time:.1f} seconds>" for time in done.frame_times]
    notes = [each.text for each in events if isinstance(each, Note)]
    assert [f"{count} of the 20 frames" in each for each in notes] == [True] * (count < 20)
    assert (done.device, done.answer) == ("Ollama", "Fine.")


def test_ollama_with_no_room_for_a_frame_is_not_asked_blind(scripted):
    with pytest.raises(UserError, match=r"no room for a single frame.*OLLAMA_CONTEXT_LENGTH"):
        notes_of(served_by(scripted(owner=OLLAMA, context=512).url))


def test_ollama_is_asked_about_no_frames_at_all(scripted):
    assert notes_of(served_by(scripted(owner=OLLAMA, context=4096).url), NO_CLIP) == []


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
    ("name", "root", "model_type"),
    [
        ("llava", "/data/reason2-eval/llava", ""),
        ("/data/reason2-eval/llava", "/data/reason2-eval/llava", ""),
        (r"D:\cosmos3\llava.gguf", None, ""),
        ("my-reason2", "/models/Cosmos3-Edge", "qwen3_vl"),
        ("cosmos3", "/models/Cosmos3-Edge/", "cosmos3_edge"),
        ("demo", "/reason2/hub/models--nvidia--Cosmos3-Edge/snapshots/ab12", "cosmos3_edge"),
        ("demo", "/hub/models--reason2--llava/snapshots/ab12", ""),
    ],
)
def test_the_family_comes_from_the_name_and_not_from_folders_above(
    scripted, name, root, model_type
):
    server = scripted()
    server.on("GET /v1/models", Reply(200, {"data": [{"id": name, "root": root}]}))
    assert served_by(server.url).reasoner().family.model_type == model_type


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


@pytest.mark.slow
@pytest.mark.parametrize("count", [7, 28, 40, 64])
def test_pictures_stay_within_the_clips_tokens_however_a_server_rounds(scripted, count):
    server = scripted(owner="llamacpp")
    manager, clip = served_by(server.url), black(count, (720, 1280))
    list(manager.run(manager.reasoner(), ReasonJob(clip, False, "Hm?", DIRECT, 5)))
    width, height = Image.open(contents(content_of(server.sent()[0])[1])[0]).size
    assert 3200 < count * -(-width // 32) * -(-height // 32) <= 4096
