import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lf_perception.evaluation.bands import BandAccumulator
from lf_perception.evaluation.depth_scores import DepthTally
from lf_perception.evaluation.floor_plane import estimate_floor_pose
from lf_perception.evaluation.obstacles import CostmapComparator, summarize_obstacles
from lf_perception.evaluation.request import Request
from lf_perception.geometry.camera import Pinhole

PINHOLE, DEPTH_RANGE_M = Pinhole((320, 240), 200, 200, 159.5, 119.5), (0.5, 10)
ROWS, COLUMNS = np.indices((240, 320))
RAYS = np.stack([(COLUMNS - 159.5) / 200, (ROWS - 119.5) / 200, np.ones((240, 320))], -1)
BAR, POST = np.s_[116:123, 124:196], np.s_[100:140, 250:262]


def render_room(up=(0, -1, 0), camera_height_m=0.5, wall_m=3.05):
    """Return the depth of a floor and a wall that faces the camera."""
    return (camera_height_m / np.maximum(-RAYS @ up, camera_height_m / wall_m)).astype(np.float32)


def with_patch(depth_m, region, value_m):
    depth_m = depth_m.copy()
    depth_m[region] = value_m
    return depth_m


ROOM = render_room()
ROOM_WITH_BAR = with_patch(ROOM, BAR, 1.05)


def compare(depth_m, ground_truth_m, **settings):
    return CostmapComparator(Request(**settings)).compare_frame(depth_m, ground_truth_m, PINHOLE, DEPTH_RANGE_M)


def count_errors(depth_m, ground_truth_m, **settings):
    counts = compare(depth_m, ground_truth_m, **settings).count_errors()
    return tuple(counts[name] for name in ("missed_obstacles", "missed_cells", "cleared_cells", "phantom_obstacles"))


@pytest.mark.parametrize(
    ("depth_m", "ground_truth_m", "expected"),
    [
        pytest.param(ROOM_WITH_BAR * np.float32(1.04), ROOM_WITH_BAR, (0, 0, 0, 0), id="small error"),
        # The bar spans x = -0.19 to 0.19 m, which is four cells.
        pytest.param(ROOM, ROOM_WITH_BAR, (1, 4, 4, 0), id="bar read as wall"),
        pytest.param(with_patch(ROOM, BAR, np.inf), ROOM_WITH_BAR, (1, 4, 4, 0), id="bar read as too far"),
        pytest.param(with_patch(ROOM, BAR, np.nan), ROOM_WITH_BAR, (1, 4, 0, 0), id="bar withheld"),
        pytest.param(with_patch(ROOM_WITH_BAR, POST, 2.05), ROOM, (0, 0, 0, 2), id="two phantoms"),
        pytest.param(ROOM_WITH_BAR, with_patch(ROOM, BAR, np.nan), (0, 0, 0, 0), id="no ground truth"),
        pytest.param(ROOM_WITH_BAR, with_patch(ROOM, BAR, np.inf), (0, 0, 0, 1), id="phantom before sky"),
        pytest.param(with_patch(ROOM, np.s_[160:], np.nan), ROOM, (0, 0, 0, 0), id="floor withheld"),
        pytest.param(with_patch(ROOM, BAR, -np.inf), with_patch(ROOM, BAR, 0.3), (0, 0, 0, 0), id="too near"),
        pytest.param(with_patch(ROOM, BAR, -np.inf), ROOM, (0, 0, 0, 1), id="falsely too near"),
    ],
)
def test_errors_are_counted_as_obstacles_and_cells(depth_m, ground_truth_m, expected):
    assert count_errors(depth_m, ground_truth_m) == expected


def test_obstacles_outside_the_range_or_heights_are_ignored():
    assert count_errors(ROOM, ROOM_WITH_BAR, obstacle_range=0.9) == (0, 0, 0, 0)
    assert count_errors(ROOM, ROOM_WITH_BAR, obstacle_height=(0.1, 0.4)) == (0, 0, 0, 0)


def test_withholding_all_depth_misses_every_cell():
    metrics = summarize_obstacles(compare(np.full_like(ROOM, np.nan), ROOM_WITH_BAR).count_errors())
    assert (metrics["missed"], metrics["missed_cells"], metrics["phantom_cells"]) == (2, 1, 0)


def test_without_a_floor_every_surface_is_an_obstacle_and_an_earlier_floor_is_kept():
    wall, comparator = np.full_like(ROOM, 2.05), CostmapComparator(Request())
    first, _, last = (
        comparator.compare_frame(wall, with_patch(scene, BAR, 1.05), PINHOLE, DEPTH_RANGE_M)
        for scene in (wall, ROOM, wall)
    )
    assert (first.has_floor, last.has_floor) == (False, True)
    assert first.count_errors()["missed_obstacles"] == last.count_errors()["missed_obstacles"] == 1


@given(st.floats(0, 0.6), st.floats(-0.2, 0.2), st.floats(0.2, 1))
def test_floor_is_found_from_a_tilted_camera_in_noise(pitch, roll, camera_height_m):
    up = np.array([np.sin(roll), -np.cos(roll) * np.cos(pitch), -np.cos(roll) * np.sin(pitch)])
    depth_m = render_room(up, camera_height_m)[::4, ::4] * np.random.default_rng(0).normal(1, 0.005, (60, 80))
    pose = estimate_floor_pose((RAYS[::4, ::4] * depth_m[..., None]).reshape(-1, 3))
    assert pose[2] == pytest.approx([*up, camera_height_m], abs=0.05)


def test_floor_nearer_than_the_depth_range_is_no_obstacle():
    ground_truth_m = render_room(camera_height_m=0.12)
    comparison = compare(np.where(ground_truth_m < 3, np.float32("nan"), ground_truth_m), ground_truth_m)
    assert comparison.has_floor
    assert not comparison.missed.any()


def test_table_top_is_not_the_floor():
    table_m = render_room(camera_height_m=0.2)
    depth_m = np.where((COLUMNS < 200) & (table_m < 1.5), table_m, render_room(camera_height_m=0.9, wall_m=6))
    assert estimate_floor_pose((RAYS * depth_m[..., None]).reshape(-1, 3))[2, 3] == pytest.approx(0.9, abs=0.02)


def test_each_band_counts_only_its_own_pixels_and_cells():
    accumulator, ground_truth_m = BandAccumulator(["1.04:1.06", "3:inf"]), ROOM_WITH_BAR.copy()
    ground_truth_m[200:] = np.nan  # The floor at the bar's distance.
    accumulator.add_frame(ROOM, ground_truth_m, compare(ROOM, ground_truth_m), DEPTH_RANGE_M, 20)
    near, far = (DepthTally(np.array(sums)).scores() for sums in accumulator.depth_sums.values())
    assert (near["pixels"], near["mae"], far["mae"]) == pytest.approx((7 * 72, 2, 0))
    missed = {band: counts["missed_obstacles"] for band, counts in accumulator.obstacle_counts.items()}
    assert missed == {"0:inf": 1, "1.04:1.06": 1, "3:inf": 0}
