import numpy as np
import pytest

from lf_perception.geometry.cross_blur import plan_focus_sweep


@pytest.mark.parametrize("nudge_px", [-1e-12, 1e-12])
def test_rounding_in_the_callers_unit_does_not_change_which_planes_are_compared(nudge_px):
    focus_px = np.arange(27.0, -28, -9)
    exact, nudged = (plan_focus_sweep(each, (-36, 36), "square", 3) for each in (focus_px, focus_px + nudge_px))
    assert np.abs(nudged.filters) == pytest.approx(np.abs(exact.filters), abs=1e-4)
