import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lf_perception.geometry.selection import choose_partners, choose_sources, grid_positions
from lf_perception.inference.array_formats import _plan_old_search

GRID = grid_positions(np.array([[0.0, 0], [3, 3]]), 4, 4)


@given(st.permutations(range(16)), st.integers(0, 15))
def test_choices_do_not_depend_on_the_order_of_the_cameras(order, camera):
    shuffled, target = GRID[order], GRID[camera] + 0.5
    assert [order[i] for i in choose_partners(shuffled, order.index(camera), 4)] == choose_partners(GRID, camera, 4)
    assert tuple(order[i] for i in choose_sources(shuffled, target)) == choose_sources(GRID, target)


def test_a_target_is_rendered_from_the_cameras_around_it():
    assert choose_sources(GRID, np.array([1.4, 0.6])) == (1, 2, 5, 6)


@given(st.floats(-50, 50), st.floats(0.01, 100), st.floats(0.1, 5))
def test_the_sweep_of_formats_1_and_2_has_a_spare_plane_at_each_end(low, span, baseline):
    planes = _plan_old_search(1, np.array([[baseline, 0.0]]), (low, low + span), 0).planes_px
    assert planes[1] <= low * baseline + 1e-3
    assert planes[-2] >= (low + span) * baseline - 1e-3
