"""The papers' networks through the Python interface."""

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.evaluation.scores import psnr_y
from lf_perception.evaluation.shape_from_focus import sum_modified_laplacian
from lf_perception.geometry.grids import STAR, lattices, square_grid
from lf_perception.geometry.rig_file import load_rig
from lf_perception.imaging.light_field import LightField
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.stacks import shift_and_add

from support.scenes import FOCAL_PX, photograph, star_document, steps, write_rig

SIZE, STEP_M = (120, 90), 0.012
SEVEN = np.array([(-3, -2), (3, 2), (2, -3), (-2, 3), (0, -1), (-3, 1), (3, -1)]) * STEP_M
RANGE = (0, 4 / STEP_M)
PROBES = ([40, 70, 15], [30, 100, 85])
"""Rows and columns of the three cards."""


@pytest.fixture(scope="module")
def grid():
    views, disparity = photograph(steps(), square_grid(9) * STEP_M, SIZE)
    return LightField(views, square_grid(9), disparity * STEP_M)


@pytest.mark.parametrize("count", [2, 4, 7])
def test_one_set_of_lius_weights_takes_any_number_of_views(grid, count):
    places, targets = SEVEN[:count], np.array([(0, 0), (1, -1), SEVEN[1] / STEP_M])
    result = lfp.ArrayReconstructor(places, SIZE, RANGE, targets * STEP_M, (0, 0), "paper")(
        grid.at(places / STEP_M).views
    )
    assert psnr_y(result.views[:2], grid.at(targets[:2]).views, 10) > 28
    assert np.array_equal(result.views[2], grid.at(targets[2:]).views[0])
    assert result.disparity[PROBES] == pytest.approx([FOCAL_PX, FOCAL_PX / 2, FOCAL_PX / 4], abs=0.15 / STEP_M)
    known = result.confidence >= 0.75
    assert known.mean() > 0.5
    assert np.mean(np.abs(result.disparity * STEP_M - grid.disparity[40])[known] * 6 > 1) < 0.05


def test_lius_network_gives_the_same_for_any_order_of_inputs_and_targets(grid):
    places, targets = square_grid(2) * 6, square_grid(3)[:6]  # Each target is equally far from some of the inputs.
    first, second = (
        lfp.ArrayReconstructor(places[order], SIZE, (0, 4), targets[::way], (0, 0), "paper")(
            grid.at(places[order]).views
        )
        for order, way in (([0, 1, 2, 3], 1), ([2, 0, 3, 1], -1))
    )
    assert np.array_equal(first.views, second.views[::-1])
    assert np.array_equal(first.disparity, second.disparity)


def test_targets_are_refined_together_only_if_they_nearly_fill_a_grid():
    without_corners = np.delete(square_grid(7) * 0.1, [0, 6, 42, 48], 0)[::-1]
    for targets, shape in ((without_corners, (1, 7, 7)), (SEVEN, (7, 1, 1))):
        grids, cells = lattices(targets, 4)
        assert grids.shape[:3] == shape
        assert np.array_equal(grids.reshape(-1, 2)[cells], targets)


def test_a_blank_scene_is_unknown_to_the_papers_networks_too():
    array = lfp.ArrayReconstructor(SEVEN[:2], SIZE, RANGE, preset="paper")
    stack = lfp.FocalReconstructor([-1, 1], SIZE, (-4, 4), preset="paper")
    assert [each(np.full((2, 90, 120), 128, np.uint8)).confidence.max() for each in (array, stack)] == [0, 0]


def test_a_light_field_too_large_for_lius_refinement_is_refused():
    with pytest.raises(lfp.InputError, match=r"Liu's network would need about \d+ GB"):
        lfp.ArrayReconstructor([(0, 0), (1, 1)], (640, 480), (0, 4), square_grid(17), preset="paper")


def test_epinet_gives_metres_from_a_rig_and_none_without_one_of_its_cameras(grid, tmp_path):
    rig = load_rig(write_rig(tmp_path, star_document(STEP_M, SIZE)))
    pipeline, views = open_pipeline(rig, Options("epinet")), dict(enumerate(grid.at(STAR).views))
    pipeline.load(views)
    assert pipeline.depth().depth_m[PROBES] == pytest.approx([1, 2, 4], rel=0.15)
    del views[7]
    pipeline.load(views)
    assert np.isnan(pipeline.depth().depth_m).all()
    with pytest.raises(lfp.InputError, match="33 entries, and the limit is 16"):
        open_pipeline(rig, Options("fast"))


@pytest.mark.parametrize(
    ("places", "limits", "words"),
    [
        (square_grid(3), (-4, 4), "EPINet needs the middle row"),
        (square_grid(9), (-4, 4), "centre the reference"),
        (STAR, (0, 12), "spans 12.0 px"),
    ],
)
def test_epinet_refuses_what_it_cannot_read(places, limits, words):
    with pytest.raises(lfp.InputError, match=words):
        lfp.ArrayReconstructor(places, (64, 64), limits, preset="epinet")


@pytest.mark.parametrize("focus", [[2, -1, 3, 0, 5, 1, 4], [1, 3]])
def test_huangs_network_takes_its_stacks_in_any_order_unit_and_offset(grid, focus):
    stack = lfp.FocalReconstructor(
        np.divide(focus, STEP_M), SIZE, RANGE, 9 * STEP_M, targets=[(0, STEP_M)], preset="paper"
    )
    result = stack(shift_and_add(grid, focus))
    assert np.median(np.abs(result.disparity * STEP_M - grid.disparity[40])) < 0.3
    assert psnr_y(result.views, grid.at(np.array([(0, 1)])).views, 10) > 24


@pytest.mark.parametrize(
    ("focus", "more", "words"),
    [
        ([-3, 0, 3], {}, "3 planes at -3, 0, 3"),
        ([-2, 2], {}, "2 planes at -2, 2"),
        ([-1, 1], {"aperture_width": 4.5}, "2 planes at -0.5, 0.5"),
        ([-1, 1], {"aperture_shape": "disc"}, "through a disc"),
    ],
)
def test_huangs_network_refuses_other_stacks_by_name(focus, more, words):
    with pytest.raises(lfp.InputError, match=f"Huang's network.*7 planes evenly from -3 to 3 or 2 planes.*{words}"):
        lfp.FocalReconstructor(focus, SIZE, (-4, 4), preset="paper", **more)


def test_the_sum_modified_laplacian_finds_surfaces_between_uneven_planes(grid):
    focus = [3.4, 0, 1.6, 0.8, 2.3]
    found = sum_modified_laplacian(shift_and_add(grid, focus), focus)
    assert found[PROBES] == pytest.approx(grid.disparity[40][PROBES], abs=0.3)
    assert len(np.unique(found)) > 100
