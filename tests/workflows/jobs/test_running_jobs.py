import base64
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cosmos_demo
from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.media import png_bytes, read_picture_bytes, write_mp4
from cosmos_demo.results.job_folder import JobFolder
from tests.support.killing import killed_at
from tests.support.scripted_server import Reply
from tests.support.serving import question_in
from tests.support.snippets import run_snippets

IMAGES = "POST /v1/images/generations"
PICTURE = Reply(
    200,
    {"data": [{"b64_json": base64.b64encode(png_bytes(np.zeros((32, 32, 3), "uint8"))).decode()}]},
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def omni(scripted):
    server = scripted("nvidia/Cosmos3-Nano")
    server.on(IMAGES, PICTURE)
    return server


def on_server(server, jobs, **keywords):
    settings = {"out": "out", "mode": "image", "size": "32x32"} | keywords
    return cosmos_demo.generate_jobs(jobs, server=server.url, **settings)


def named(*names):
    return [{"name": name, "prompt": name} for name in names]


def prompts_sent(server):
    return [body["prompt"] for body in server.sent(IMAGES)]


def rows_of(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def write_ramp(file, frames=13):
    timed = ((at / 24, np.full((32, 32, 3), 16 * at, np.uint8)) for at in range(frames))
    write_mp4(Path(file), timed)


def test_every_job_is_checked_before_any_work_or_download(omni):
    jobs = [
        {"name": "good", "prompt": "a"},
        {"prompt": "a", "steps": 2},
        {"prompt": "a", "steps": 3},
        {"name": "GOOD", "prompt": "a"},
        {"name": "../up", "prompt": "a"},
        {"prompt": "a", "vision_path": "gone.png"},
        {"prompt": "a", "vision_path": f"{omni.url}/a.png"},
        {"prompt": "a", "resolution": "1080"},
        {"prompt": "a", "domain_name": "av"},
        {"prompt": "a", "edge": {"control_path": "ramp.mp4"}},
        {"prompt": "a", "negative_metadata_mode": "same"},
        {"prompt": "jobs.jsonl"},
    ]
    write_ramp("ramp.mp4")
    Path("jobs.jsonl").write_text("\n".join(map(json.dumps, jobs)))
    with pytest.raises(UserError) as refusal:
        cosmos_demo.generate_jobs("jobs.jsonl", out="out", server=omni.url)
    expected = [
        "Line 2 of jobs.jsonl and 1 more: The app knows no field 'steps'",
        "Line 4 of jobs.jsonl (GOOD): Its name is also that of line 1",
        "Line 5 of jobs.jsonl (../up): Its name",
        "Line 6 of jobs.jsonl: Its vision_path, gone.png, does not exist",
        "Line 8 of jobs.jsonl: Cosmos3-Nano has no resolution '1080'",
        "Line 9 of jobs.jsonl: The video mode has no use for domain_name",
        "Line 10 of jobs.jsonl: The transfer mode cannot run on a generator server",
        "Line 11 of jobs.jsonl: For this job, the app cannot honour that negative_metadata_mode",
        "Line 12 of jobs.jsonl: Its prompt “jobs.jsonl” is the path of a file",
    ]
    lines = str(refusal.value).split("\n  ")[1:]
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert not any("POST" in route or "a.png" in route for route, *_ in omni.requests)
    assert not Path("out").exists()


def test_a_download_that_fails_names_its_field_and_not_its_key(omni):
    job = {"prompt": "a", "vision_path": f"{omni.url}/a.png?key=secret"}
    with pytest.raises(UserError, match=r"vision_path cannot be fetched.*404 for a.png") as refusal:
        on_server(omni, job, mode=None)
    assert "secret" not in str(refusal.value)


def test_a_jobs_fields_reach_the_server_and_the_commands_options_win(omni, capsys):
    Path("in").mkdir()
    Path("in/caption.json").write_text(json.dumps({"subjects": [], "fps": 9}, indent=1))
    job = {"model_mode": "text2image", "prompt_path": "caption.json", "negative_prompt": "blur"}
    job |= {"resolution": "256", "aspect_ratio": "3,4", "num_steps": 7, "guidance": 3, "shift": 2}
    Path("in/t2i.json").write_text(json.dumps(job | {"seed": 0, "num_outputs": 2}))
    command = ["generate", "--jobs", "in/t2i.json", "--out=out", "--server", omni.url]
    assert main([*command, "--shift=5", "--frames=9", "--parallel=1", "--json"]) == 0
    names = ("size", "num_inference_steps", "guidance_scale", "flow_shift", "negative_prompt")
    for seed, sent in enumerate(omni.sent(IMAGES)):
        assert [sent[name] for name in (*names, "seed")] == ["256x320", 7, 3, 5, "blur", seed]
        assert json.loads(sent["prompt"])["resolution"] == {"H": 320, "W": 256}
    said = capsys.readouterr()
    assert "replaces the job's own shift" in said.err
    files = [Path(job["file"]) for job in json.loads(said.out)["jobs"]]
    assert files == [Path("out/t2i-1.png"), Path("out/t2i-2.png")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["kite", "--out=a.png", "--keep-above=3"], "Add --jobs"),
        (["kite", "--out=o", "--jobs=a.txt"], "jobs too"),
        (["--out=o", "--jobs=a.txt", "--best-of=2"], "--best-of is for one prompt"),
        (["--out=a.mp4", "--jobs=a.txt"], "give --out a folder"),
        (["--out=.", "--jobs=a.txt"], "manifest.jsonl would be replaced"),
        (["--out=o", "--jobs=a.txt", "--keep-above=5"], "No score is above 5"),
        (["--out=a.png", "--prompt-file=manifest.jsonl"], "--jobs FILE"),
    ],
)
def test_options_that_contradict_each_other_are_refused(flags, words, capsys):
    Path("a.txt").write_text("A kite.")
    Path("manifest.jsonl").write_text('{"prompt": "A kite."}')
    assert main(["generate", *flags]) == 1
    assert words in capsys.readouterr().err


def test_several_run_at_once_on_a_server(omni):
    together = threading.Barrier(3, timeout=20)
    omni.on(IMAGES, lambda body: (together.wait(), PICTURE)[1])
    done = on_server(omni, named(*"abcdef"), parallel=3)
    assert [row["file"] for row in rows_of(done.manifest)] == [f"{name}.png" for name in "abcdef"]


def test_failures_stop_no_other_job_until_the_server_seems_down(omni):
    def answer(body):
        crashes = body["prompt"].startswith("crash")
        return Reply(500 if crashes else 400) if crashes or body["prompt"] == "bad" else PICTURE

    omni.on(IMAGES, answer)
    jobs = named("bad", "a", "crash1", "crash2", "crash3", "b")
    with pytest.raises(UserError, match="1 more could not be run"):
        on_server(omni, jobs, parallel=1)
    omni.requests.clear()
    done = on_server(omni, jobs, parallel=1)
    assert prompts_sent(omni)[:2] == ["b", "bad"]
    assert done.errors.keys() == {"bad", "crash1", "crash2", "crash3"}
    assert done.kept == [Path("out/a.png"), Path("out/b.png")]


def test_a_result_is_made_once_and_never_replaced(omni):
    on_server(omni, named("a", "b"))
    Path("out/b.png").unlink()
    on_server(omni, named("new", "b", "a"))
    assert sorted(prompts_sent(omni)) == ["a", "b", "b", "new"]
    Path("out/mine.png").write_text("mine")
    with pytest.raises(UserError, match=r"(?s)steps set to 20.*mine.png was not made by a job"):
        on_server(omni, named("a", "mine"), steps=3)
    with JobFolder(Path("out")).locked(), pytest.raises(UserError, match="Another run"):
        on_server(omni, named("c"))
    assert len(prompts_sent(omni)) == 4


def test_a_users_file_is_not_replaced_by_one_that_goes_beside_a_result():
    write_ramp("a.control-edge.mp4")
    job = {"name": "a", "prompt": "A ball.", "vision_path": "a.control-edge.mp4", "edge": {}}
    with pytest.raises(UserError, match=r"a.control-edge.mp4 was not made by a job"):
        cosmos_demo.generate_jobs(job, out=".", model="pocket")


def test_a_size_for_all_jobs_says_what_it_replaces(omni):
    done = on_server(omni, {"prompt": "a", "aspect_ratio": "16,9"})
    assert any("replaces aspect_ratio" in note for note in done.notes)


def test_the_judges_scores_are_stored_and_batch_reads_those_kept(omni, scripted):
    scores, judge = {"good": (5, 4), "even": (4, 3), "poor": (1, 2), "mute": ("", "")}, scripted()

    def critique(body):
        physics, following = next(scores[name] for name in scores if name in question_in(body))
        return [f"Physics: {physics}\nPrompt: {following}"]

    judge.chat(critique)
    jobs = [
        job | {"extra": {"weather": "rain", "File": 1, "start": "dawn"}} for job in named(*scores)
    ]
    done = on_server(omni, jobs, keep_above=3.5, reasoner_server=judge.url)
    assert [job.score for job in done.jobs] == [4.5, 3.5, 1.5, None]
    assert done.kept == [Path("out/good.png")]
    lower = on_server(omni, jobs, keep_above=3, reasoner_server=judge.url)
    assert (len(lower.kept), len(judge.sent()), len(omni.sent(IMAGES))) == (2, 4, 4)

    question = "Is it {prompt} in {weather}, at {score}?"
    asked = cosmos_demo.batch(
        lower.manifest, question, out="a.jsonl", server=judge.url, think=False
    )
    assert (asked.answers, asked.errors) == (2, 0)
    questions = [row["question"] for row in asked.rows()]
    assert questions == ["Is it good in rain, at 4.5?", "Is it even in rain, at 3.5?"]


@pytest.mark.slow
@pytest.mark.parametrize("unwritten", ["records/b.json", "b.png"])
def test_a_killed_run_ends_as_one_that_was_not(generator, unwritten):
    def run(out):
        settings = {"mode": "image", "size": "32x32", "steps": 1, "guardrail": False}
        return cosmos_demo.generate_jobs(named(*"abc"), out=out, model=generator(), **settings)

    whole = run("whole")
    killed_at(
        lambda event, about: event == "os.rename" and str(about[1]).endswith(unwritten),
        lambda: run("killed"),
    )
    first = Path("killed/a.png").stat().st_mtime_ns
    resumed = run("killed")
    assert Path("killed/a.png").stat().st_mtime_ns == first
    assert not list(Path("killed").rglob(".unfinished*"))
    assert rows_of(resumed.manifest) == rows_of(whole.manifest)
    for ours, theirs in zip(resumed.kept, whole.kept, strict=True):
        assert np.array_equal(*(read_picture_bytes(each.read_bytes()) for each in (ours, theirs)))


@pytest.mark.slow
def test_nvidias_kinds_of_job_run_on_one_load_as_generate_runs_them(generator, scripted):
    model = generator(action_gen=True, action_dim=64, num_embodiment_domains=32)
    write_ramp("ramp.mp4")
    write_ramp("opening.mp4", 5)
    files = scripted()
    files.on("GET /ramp.mp4", Reply(200, Path("ramp.mp4").read_bytes()))
    Path("rows.json").write_text(json.dumps([[0, 0, 1, 1, 0, 0, 0, 1, 0]] * 4))
    shared = {"prompt": "Go.", "vision_path": f"{files.url}/ramp.mp4", "fps": 24, "seed": 3}
    acting = {"domain_name": "av", "action_chunk_size": 4, "image_size": 256, "raw_action_dim": 9}
    own = {
        "continue": {"model_mode": "video2video", "num_frames": 6},
        "forward": {"model_mode": "forward_dynamics", "action_path": "rows.json", **acting},
        "inverse": {"model_mode": "inverse_dynamics", **acting},
        "policy": {"model_mode": "wam", "action_path": "unused.json", **acting},
        "transfer": {
            "edge": {"preset_edge_threshold": "low", "weight": 0.5},
            "depth": {"control_path": "ramp.mp4", "weight": 0.5},
            "num_frames": 9,
            "num_video_frames_per_chunk": 5,
            "negative_metadata_mode": "none",
            "emphasize_control_in_prompt": False,
        },
    }
    jobs, said = [shared | fields | {"name": name} for name, fields in own.items()], []
    settings = {"model": model, "steps": 1, "guidance": 1, "size": "32x32", "guardrail": False}
    done = cosmos_demo.generate_jobs(jobs, out="out", progress=said.append, **settings)
    made = [(job.record["mode"], job.record["frames"], job.record["chunk"]) for job in done.jobs]
    assert made == list(zip(own, (9, 5, 5, 5, 9), (None, 4, 4, 4, 4), strict=True))
    assert done.jobs[-1].record["edge_threshold"] == "low"
    assert Path("out/inverse.actions.json").exists()
    assert said.count("Loading tiny-generator · 0%") == 1
    assert not any("Job" in line and "Loading" in line for line in said)
    assert len(files.sent("GET /ramp.mp4")) == 1
    with cosmos_demo.Session(guardrail=False) as session:
        del settings["guardrail"]
        alone = session.generate(
            "Go.", out="alone.mp4", video="opening.mp4", frames=9, seed=3, **settings
        )
    frames = [
        cosmos_demo.media.read_mp4_bytes(f.read_bytes())[0] for f in (alone.file, done.kept[0])
    ]
    assert np.array_equal(*frames)

    Path("rows.json").write_text(json.dumps([[0, 0, 2, 1, 0, 0, 0, 1, 0]] * 4))
    with pytest.raises(UserError, match=r"\(forward\): Its result was made with another file of"):
        cosmos_demo.generate_jobs(jobs, out="out", **settings)


@pytest.mark.slow
def test_the_manuals_snippet_runs():
    done = run_snippets("jobs.md")["done"]
    assert [Image.open(file).size for file in done.kept] == [(128, 128)] * 2
