import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cosmos_demo.catalog.tasks import TASKS, Task
from cosmos_demo.cli import main
from cosmos_demo.ui.markup import render_markdown
from cosmos_demo.workflows.ask import AskRequest
from cosmos_demo.workflows.evidence import Span, evidence_in
from cosmos_demo.workflows.export import as_json, as_markdown, as_webvtt
from cosmos_demo.workflows.outcome import Outcome
from tests.support.serving import question_in

PIECES = [
    "<img src=x>",
    "![a](b)",
    "[a]: b\n",
    "[a]",
    "<http://a>",
    "```",
    "\n",
    "\n\n",
    "-->",
    " at 2 s ",
    "\\",
    "`",
    "&",
]
HOSTILE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)


def tags_in(page):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.add(tag)
    parser.feed(page)
    return found


@pytest.mark.slow
@given(HOSTILE)
def test_text_stays_text_in_an_answer_and_in_each_export(text):
    assert not tags_in(render_markdown(text, Span(5))) & {"img", "a", "script"}
    events = json.dumps([{"start": 1, "end": 1, "caption": text}])
    asked = AskRequest(Path("a"), f"?{text}")
    outcomes = [Outcome(asked, text, text, duration=5), Outcome(asked, "", events, duration=5)]
    assert not tags_in(MarkdownIt().render(as_markdown(text, outcomes))) & {"img", "a", "script"}
    assert json.loads(as_json(text, outcomes))["turns"][0]["answer"] == text
    assert re.fullmatch(
        r"WEBVTT\n\n00:00:01.000 --> 00:00:01.500\n[^<>\n]+\n", as_webvtt("", outcomes)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "reply", "key", "expected"),
    [
        ("caption", "A robot.", "events", []),
        ("next-action", "Lift it.", "verdict", None),
        ("safe", "Safe. All is clear.", "verdict", "Safe"),
        ("plausible", "B", "verdict", "Impossible"),
        (
            "events",
            "Event 1: <2.9> <55> Lifts",
            "events",
            [{"start": 2.9, "end": 55, "caption": "Lifts", "outside": True}],
        ),
        (
            "locate",
            '{"location": [{"box_2d": [0, 250, 500, 1000]}]}',
            "boxes",
            [{"left": 0, "top": 0.25, "right": 0.5, "bottom": 1, "label": ""}],
        ),
        (
            "trajectory",
            '[{"point_2d": [100, 900], "label": "go"}]',
            "points",
            [{"x": 0.1, "y": 0.9, "label": "go"}],
        ),
    ],
)
def test_each_task_from_the_command(scripted, video, capsys, task, reply, key, expected):
    server = scripted()
    server.chat(["<think>Maybe [713, 680] at (00:00-00:02).</think>", reply])
    flags = ["--task", task, "--at=2", "--fps=1", "--json", "--server", server.url]
    assert main(["ask", str(video), *flags]) == 0
    line = json.loads(capsys.readouterr().out)
    assert (line[key], line["answer"], line["task"]) == (expected, reply, task)
    assert line["frame_times"][0] == pytest.approx(2, abs=0.03)
    assert (len(line["frame_times"]) == 1) == TASKS[task].on_one_frame
    assert TASKS[task].focus in question_in(server.sent()[0])


@pytest.mark.slow
def test_what_cannot_work_is_refused_before_the_model_is_asked(scripted, video, capsys, tmp_path):
    server = scripted()
    for flags, message in [
        ([], "no question"),
        (["Hm?", "--export", str(tmp_path / "a.txt")], ".json, .md or .vtt"),
        (["--task=locate", "--scan"], "one frame"),
        (["Hm?", "--start=3", "--end=2"], "no time from 3 s to 2 s"),
    ]:
        assert main(["ask", str(video), "--server", server.url, *flags]) == 1
        assert message in capsys.readouterr().err
    assert not server.sent()


@pytest.mark.parametrize(
    ("task", "reply", "verdict"),
    [
        ("safe", "No hazards are visible. The scene is safe.", "Safe"),
        ("safe", "Nobody is at risk; this is safe.", "Safe"),
        ("safe", "No, the worker is in its path.", ""),
        ("safe", "Yes, the worker is in danger", ""),
        ("safe", "No, there are no hazards. It is safe.", "Safe"),
        ("safe", "It is not safe.", "Not safe"),
        ("plausible", "A possible explanation is an edit: it passes through the wall.", ""),
        ("plausible", "It is impossible to tell from these frames.", ""),
        ("plausible", "Impossible. It floats.", "Impossible"),
        ("plausible", "It floats, so the answer is impossible.", "Impossible"),
    ],
)
def test_a_verdict_is_shown_only_where_one_was_given(task, reply, verdict):
    assert evidence_in(reply, TASKS[task], one_frame=False).verdict == verdict


def test_a_question_typed_as_the_focus_cannot_turn_the_verdict_around():
    asked = AskRequest(Path("a"), "Is the worker in danger?", task=TASKS["safe"])
    assert not re.search(r"\b(yes|no)\b", asked.prompt, re.IGNORECASE)
    replies = ["Yes, the worker is in danger", "Yes.", "No.", "Unsafe. The worker is in danger."]
    verdicts = [Outcome(asked, answer=reply).record()["verdict"] for reply in replies]
    assert verdicts == [None, None, None, "Not safe"]
    task = Task("way", "Way", "Is {focus} blocked?", "the way", "yes or no", ("Blocked", "Clear"))
    focuses = [replace(asked, task=task, question=typed) for typed in ("the lane", "Is it clear?")]
    assert [Outcome(each, answer="Yes.").claims().verdict for each in focuses] == ["Blocked", ""]


@pytest.mark.parametrize(
    ("question", "reply", "key", "expected"),
    [
        ("Does it fit?", "- It is 2 cm.\n\n**Conclusion**: Yes, it fits. Go on.", "verdict", "Yes"),
        ("Is it safe?", '{"hazard": "no"}', "verdict", None),
        (
            "Split it into steps.",
            "Loading (00:03-00:06)\nA cart is filled.",
            "events",
            [{"start": 3, "end": 6, "caption": "Loading: A cart is filled.", "outside": False}],
        ),
        (
            "Where is it?",
            '[{"bbox_3d": [1, -2, 3.5, 1, 1, 1, 0, 0, 0.5], "label": "crate"}]',
            "boxes_3d",
            [{"values": [1, -2, 3.5, 1, 1, 1, 0, 0, 0.5], "label": "crate"}],
        ),
    ],
)
def test_a_users_own_prompt_has_its_answer_read(question, reply, key, expected):
    outcome = Outcome(AskRequest(Path("a"), question), answer=reply, duration=9)
    assert outcome.record()[key] == expected


def test_prose_is_not_taken_for_events_and_times_are_held_to_the_range():
    assert not evidence_in(
        'The "start" button is held from 71 to 72 seconds.', None, one_frame=False
    )
    flags = [Span(100, 70, 72).flag(time) for time in (0.5, 71, 80, 101)]
    assert flags == ["outside the range", "", "outside the range", "outside the clip"]
