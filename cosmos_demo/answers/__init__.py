"""Reading a model's text. The parsers never raise, and take time in line with its length."""

from cosmos_demo.answers.choice import parse_choice
from cosmos_demo.answers.events import Moment, parse_events
from cosmos_demo.answers.lenient_json import json_values
from cosmos_demo.answers.limits import MAX_RESULTS
from cosmos_demo.answers.places import Box, Box3d, Point, parse_boxes, parse_boxes_3d, parse_points
from cosmos_demo.answers.score import parse_score
from cosmos_demo.answers.subjects import Subject, parse_subjects
from cosmos_demo.answers.thinking import THINK_CLOSE, THINK_OPEN, Piece, ThinkingSplitter
from cosmos_demo.answers.times import TimeMention, find_times
from cosmos_demo.answers.verdict import parse_safety, parse_verdict
from cosmos_demo.answers.yes_no import is_yes_no_question, parse_yes_no

__all__ = [
    "MAX_RESULTS",
    "THINK_CLOSE",
    "THINK_OPEN",
    "Box",
    "Box3d",
    "Moment",
    "Piece",
    "Point",
    "Subject",
    "ThinkingSplitter",
    "TimeMention",
    "find_times",
    "is_yes_no_question",
    "json_values",
    "parse_boxes",
    "parse_boxes_3d",
    "parse_choice",
    "parse_events",
    "parse_points",
    "parse_safety",
    "parse_score",
    "parse_subjects",
    "parse_verdict",
    "parse_yes_no",
]
