import numpy as np
import pytest

from lf_perception import InputError
from lf_perception.imaging import registration
from lf_perception.imaging.motion import find_moves
from lf_perception.imaging.registration import plane_gains, register

from support.scenes import blurred, poster

BLURS = [9, 4, 1, 6, 11]


def test_breathing_and_shake_are_found_to_a_fraction_of_a_pixel():
    zooms, shifts = [1, 0.99, 0.98, 0.97, 0.96], [(0, 0), (3, -2), (-4, 1), (2.5, 6), (9, 3)]
    moves = find_moves(blurred(poster(), BLURS, zooms, shifts=shifts), 5)
    for move, zoom, shift in zip(moves, zooms, shifts, strict=True):
        for corner in np.array([[0, 0], [319, 239]]):
            x, y, scale = move.matrix @ [*corner, 1]
            assert (x / scale, y / scale) == pytest.approx(
                (corner - (159.5, 119.5)) * zoom + (159.5, 119.5) + shift, abs=0.3
            )


@pytest.mark.parametrize(
    "planes", [blurred(poster(), BLURS), np.full((3, 240, 320, 3), 90, np.uint8), np.zeros((2, 5, 7, 1), np.uint8)]
)
def test_an_aligned_blank_or_tiny_stack_passes_unchanged(planes):
    aligned, covered = register(planes, 5)
    assert np.array_equal(aligned, planes)
    assert planes[0][covered].shape == planes[0].shape


@pytest.mark.parametrize(("period_px", "blurs_px"), [(12, [18, 27]), (16, [14, 24]), (16, [20, 36])])
def test_railings_that_blur_turns_over_are_not_taken_for_a_move(period_px, blurs_px):
    bars = np.sign(np.sin(2 * np.pi * np.arange(312) / period_px))[:, None]
    planes = blurred((0.15 * poster((192, 160)) + 100 + 80 * bars).astype(np.float32), blurs_px)
    assert np.array_equal(register(planes, 9)[0], planes)


def test_only_what_every_plane_saw_counts_as_covered():
    _, (rows, columns) = register(blurred(poster(), [2, 3], shifts=[(0, 0), (6, -4)]), 5)
    assert (rows, columns) == (slice(4, 240), slice(0, 314))


def test_a_move_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(registration, "MAX_MOVE", 0.01)
    with pytest.raises(InputError, match="7 px apart, and the limit is 4"):
        register(blurred(poster(), [2, 3], shifts=[(0, 0), (7, 0)]), 5)


def test_gains_bring_each_plane_to_the_brightest_and_a_dead_one_is_named():
    planes = blurred(poster(), [2, 3, 8], gains=[0.8, 1, 0.92])
    assert plane_gains(planes, np.ones(3)) == pytest.approx(np.outer([1.25, 1, 1 / 0.92], np.ones(3)), rel=0.005)
    planes[2] //= 4
    with pytest.raises(InputError, match="times as bright"):
        plane_gains(planes, np.ones(3))
    assert plane_gains(planes, np.array([1, 1, 0.25]))[2, 0] > 4
