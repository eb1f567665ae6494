import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.pipeline.stripes import find_unmeasured_stripes

from support.scenes import poster

WALL_PX, BAR_PX = 6, 17
PAIR, SQUARE = [(0, 0), (1, 0)], [(0, 0), (1, 0), (0, 1), (1, 1)]


def render_bar(position, thickness_px, level):
    """Return a view of a plain horizontal bar at row 100 before a textured wall."""
    x, y = position
    view = np.roll(poster((320, 240))[:240, :320], (-WALL_PX * y, -WALL_PX * x), (0, 1))
    view[100 - BAR_PX * y :][:thickness_px] = level
    return (view + np.random.default_rng(2 * x + y).normal(0, 1.5, view.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("positions", [PAIR, SQUARE], ids=["pair", "square"])
@pytest.mark.parametrize("is_vertical", [False, True])
def test_a_plain_bar_along_a_baseline_has_its_own_disparity_or_none(positions, is_vertical):
    order, size = (-1, (240, 320)) if is_vertical else (1, (320, 240))
    array = lfp.ArrayReconstructor([position[::order] for position in positions], size, (0, 48))
    for thickness_px, level in ((3, 235), (7, 30), (12, 220)):
        views = np.array([render_bar(position, thickness_px, level) for position in positions])
        result = array(views.swapaxes(1, 2) if is_vertical else views)
        disparity, valid = (each.T if is_vertical else each for each in (result.disparity, result.valid))
        on_bar = np.where(valid, disparity, np.nan)[100 : 100 + thickness_px]
        assert np.mean(on_bar < (WALL_PX + BAR_PX) / 2) < 0.02
        assert np.mean(np.abs(on_bar - BAR_PX) > 0.1 * BAR_PX) < 0.2
        assert valid[130:].mean() > 0.85


def test_a_bar_that_has_been_measured_or_lies_across_the_baseline_is_kept():
    image, disparity = render_bar((0, 0), 7, 30), np.full((240, 320), WALL_PX, np.float32)
    assert find_unmeasured_stripes(image, disparity, np.array(PAIR))[100:107].mean() > 0.95
    assert not find_unmeasured_stripes(image, disparity, np.array([(0, 1)]))[100:107].any()
    disparity[100:107] = BAR_PX
    assert not find_unmeasured_stripes(image, disparity, np.array(PAIR))[100:107].any()
