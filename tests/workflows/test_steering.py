import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_demo.actions import steering_rows, top_view
from cosmos_demo.catalog.actions import DOMAINS
from cosmos_demo.errors import UserError
from cosmos_demo.workflows.steering import Vehicle, arrow_move, drawn_move

CAR = Vehicle(speed=5, reverse_speed=4, arrow_turn=0.45, sharpest_turn=0.9, frames=16, fps=10)


def end_of(move):
    return top_view(steering_rows(move.forward, move.turn, DOMAINS["av"]), DOMAINS["av"])[-1]


def test_arrows_go_where_they_point_in_nvidias_units():
    ahead = arrow_move("ahead", CAR)
    rows = steering_rows(ahead.forward, ahead.turn, DOMAINS["av"])
    np.testing.assert_allclose(rows, [[0, 0, 0.5 * 1.35, 1, 0, 0, 0, 1, 0]] * 16, atol=1e-6)
    radius, angle = 5 / 0.45, 0.72
    right = [radius * (1 - math.cos(angle)), radius * math.sin(angle)]
    np.testing.assert_allclose(end_of(arrow_move("right", CAR)), right, atol=0.01)
    np.testing.assert_allclose(end_of(arrow_move("left", CAR)), [-right[0], right[1]], atol=0.01)
    np.testing.assert_allclose(end_of(arrow_move("reverse", CAR)), [0, -6.4], atol=0.01)
    with pytest.raises(UserError, match="no move called 'up'"):
        arrow_move("up", CAR)


@pytest.mark.parametrize(("side", "direction"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_a_gentle_curve_is_followed_to_its_end_also_in_reverse(side, direction):
    angles = np.linspace(0, 1, 50)
    path = 0.8 * np.column_stack([side * (1 - np.cos(angles)), direction * np.sin(angles)])
    shaky = path + np.random.default_rng(0).normal(0, 0.001, path.shape) + 7
    move = drawn_move(shaky.tolist(), CAR, most_moves=3)
    assert (len(move.forward), move.is_widened) == (32, False)
    np.testing.assert_allclose(end_of(move), path[-1] / 0.8 * abs(sum(move.forward)), atol=0.5)


def test_a_bend_that_is_too_sharp_is_widened_and_says_so():
    move = drawn_move([[0, 0], [0.4, -0.02]], CAR, most_moves=3)
    assert move.is_widened
    assert min(move.forward) > 0
    assert move.turn == pytest.approx([0.09] * 16)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3)), min_size=1, max_size=12))
def test_any_scribble_gives_whole_moves_within_the_vehicles_limits(points):
    if sum(map(math.dist, points, points[1:])) < 0.06:
        return
    move = drawn_move(points, CAR, most_moves=2)
    assert len(move.forward) == len(move.turn) in (16, 32)
    assert np.abs(move.turn).max() <= 0.09 + 1e-9


@pytest.mark.parametrize(
    "points",
    [
        None,
        "up",
        [],
        [[]],
        [1, 2],
        [[0, 0], [1]],
        [[0, 0], [math.nan, 1]],
        [[0, 0], [10**400, 1]],
        [[0, {}]],
        [[0, 0]],
        [[0, 0]] * 5000,
    ],
    ids=lambda points: str(points)[:20],
)
def test_what_is_not_a_path_is_refused(points):
    with pytest.raises(UserError, match="path"):
        drawn_move(points, CAR, most_moves=3)
