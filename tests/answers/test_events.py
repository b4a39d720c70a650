import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers import Moment, parse_events

TWO = [(0, 2, "A car stops."), (2, 5.5, "It turns.")]


@pytest.mark.parametrize(
    ("text", "events"),
    [
        (
            '```json\n[{"start": "00:02.100", "end": "00:05.70", "caption": "a"}]\n```',
            [(2.1, 5.7, "a")],
        ),
        ('{"start": 2.7, "end": "01:00:01"}', [(2.7, 3601, "")]),
        ("[{'Start Time': '2.5s', 'endTime': '4', 'description': 'a',},]", [(2.5, 4, "a")]),
        ('[{"start": 5, "end": 3}, {"start": 1}]', [(1, 1, ""), (3, 5, "")]),
        ('[{"time": "0:01 - 0:03", "event": "a"}, {"time": [4, 5]}]', [(1, 3, "a"), (4, 5, "")]),
        ('{"events": [{"start": 0, "end": 1}, {"start": 1, "end": 2', [(0, 1, "")]),
        ('[{"start": 0, "end": 1}, {"start": 0, "end": 1}]', [(0, 1, "")]),
        ('Seen 0:00-0:09: [{"start": 0, "end": 1}]', [(0, 1, "")]),
        ("1. (00:00-00:02) A car stops.\n2. (00:02-00:05.5) It turns.", TWO),
        ("- **0s – 2s**: A car stops.\n- **2s – 5.5s**: It turns.", TWO),
        ("[0.0 - 2.0 s] A car stops. [2.0 - 5.5 s] It turns.", TWO),
        ("Event 1: <0> <2.0> A car stops.\nEvent 2: <2.0> <5.5> It turns.", TWO),
        ("From 0 to 2 seconds, A car stops.\nBetween 2 and 5.5 seconds: It turns.", TWO),
        ("<0.0 seconds> - <2.0 seconds> A car stops.", TWO[:1]),
        ("It stops (00:00-00:02), turns (00:02-00:05).", [(0, 2, "It stops"), (2, 5, "turns")]),
        (
            "Event 2: <3.4> <6.0> - lifts\nEvent 3: <5> - <7> turns",
            [(3.4, 6, "lifts"), (5, 7, "turns")],
        ),
        (
            "Loading (00:03-00:06)\nA cart\nstops.\n\nThat is all.",
            [(3, 6, "Loading: A cart stops.")],
        ),
        ("**00:00-00:02**\n\nA car stops.\n\n### 00:02-00:05.5\n- It turns.\n# End", TWO),
        ("- It stops (00:00-00:02)\n\nThat is all.", [(0, 2, "It stops")]),
        ('[{"time": "00:01-00:02", "caption": "cut o', []),
        ('[{"start": "mm:ss.ff", "end": "mm:ss.ff"}, {"start": -1, "end": 2}]', []),
        ('[{"start": NaN, "end": 2}, {"start": 1, "end": 1e12}, {"start": true}]', []),
        ("It waits for 2-4 seconds, and 3-4 cars pass at 2 and 4 seconds.", []),
    ],
)
def test_events_are_read(text, events):
    assert parse_events(text) == [Moment(*event) for event in events]


def test_only_a_list_counts_where_no_events_were_asked_for():
    sentences = "From 1 to 2 seconds, it waits.\nIt stops (00:00-00:02), and that is all."
    assert parse_events(sentences, listed=True) == []
    listed = "Event 1: <0> <2> A car stops.\nIt turns. (00:02-00:05.5)"
    assert parse_events(listed, listed=True) == [Moment(*event) for event in TWO]


SPELLINGS = [
    lambda time: time,
    str,
    lambda time: f"{time}s",
    lambda time: f"{time} seconds",
    lambda time: f"{time // 60:02.0f}:{time % 60:05.2f}",
    lambda time: f"00:{time // 60:02.0f}:{time % 60:06.3f}",
]
spans = st.lists(st.integers(0, 359_999).map(lambda time: time / 100), min_size=2, max_size=2)


@given(spans.map(sorted), st.sampled_from(SPELLINGS))
def test_each_spelling_of_a_time_comes_back(span, spell):
    start, end = map(spell, span)
    replies = [json.dumps([{"start": start, "end": end, "caption": "a"}]), f"<{start}> <{end}> a"]
    if spell not in SPELLINGS[:2]:
        replies.append(f"({start}-{end}) a")
    for reply in replies:
        assert parse_events(reply) == [Moment(*span, "a")]
