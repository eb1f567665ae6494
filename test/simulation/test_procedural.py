import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lf_perception.simulation.light_fields import random_light_field
from lf_perception.simulation.procedural.generator import generate_scenes
from lf_perception.simulation.procedural.records import MAX_BODIES, MAX_MATERIALS, SCENE, VIEW, Pattern, Shape
from lf_perception.simulation.procedural.textures import build_atlas
from lf_perception.simulation.procedural.tracer import render_rays, render_views
from lf_perception.simulation.render import pinhole_slopes

from support.scenes import ROOT

TEXTURE_COUNT = 8
SIZE = (56, 36)
FOCAL_PX = 50.0


def create_view(position_m=(0, 0, 0)):
    views = np.zeros(1, VIEW)
    views["position_m"], views["focal_px"], views["sun_gain"], views["lamp_gain"] = position_m, FOCAL_PX, 1, 1
    views["principal_point_px"] = (np.array(SIZE) - 1) / 2
    return views


def render_view(scenes, position_m=(0, 0, 0), channel_count=4):
    output = np.full((1, channel_count, SIZE[1], SIZE[0]), np.nan, np.float32)
    render_views(scenes, create_view(position_m), build_atlas(TEXTURE_COUNT), output)
    return output[0]


def create_card_scene(center_m, half_size_m):
    """Return a white, unshaded, fronto-parallel card before a black sky."""
    scenes = np.zeros(1, SCENE)
    body, material, half_size_m = scenes["bodies"][0, 0], scenes["materials"][0, 0], np.array([*half_size_m, 1e-4])
    scenes["body_count"], material["color"], material["emission"] = 1, 1, 1
    body["shape"], body["center_m"], body["half_size_m"] = Shape.CARD, center_m, half_size_m
    body["unit_from_camera"] = np.diag(1 / half_size_m)
    return scenes


@pytest.fixture(scope="module")
def scenes():
    return generate_scenes(np.random.default_rng(0), 600, (448, 256), TEXTURE_COUNT)


def test_scenes_depend_only_on_the_seed(scenes):
    repeated, other = (generate_scenes(np.random.default_rng(seed), 600, (448, 256), TEXTURE_COUNT) for seed in (0, 1))
    assert repeated.tobytes() == scenes.tobytes()
    assert (other["focal_px"] != scenes["focal_px"]).all()


def test_all_indices_are_in_bounds_and_all_values_are_finite(scenes):
    bodies, materials, lighting = scenes["bodies"], scenes["materials"], scenes["lighting"]
    assert 1 <= scenes["body_count"].min() <= scenes["body_count"].max() < MAX_BODIES
    assert 0 <= bodies["material"].min() <= bodies["material"].max() < MAX_MATERIALS
    for records in (bodies, materials, lighting):
        for name in records.dtype.names:
            assert np.isfinite(records[name]).all(), name
            if name.endswith(("texture", "mask")):
                assert 0 <= records[name].min() <= records[name].max() < TEXTURE_COUNT, name


def test_thin_obstacles_and_boards_are_frequent(scenes):
    materials = scenes["materials"]
    period_counts = materials["pattern_half_size_m"][..., 0] / materials["pattern_period_m"][..., 0].clip(1e-9)
    is_board = (materials["pattern"] == Pattern.CHECKERBOARD) & (period_counts < 20)
    assert (scenes["obstacle_inverse_depth"] > 0).mean() == pytest.approx(0.13, abs=0.04)
    assert is_board.any(1).mean() == pytest.approx(0.085, abs=0.035)


def test_a_camera_at_any_position_sees_a_card_where_projection_puts_it():
    scenes = create_card_scene((0.3, -0.1, 2.5), (0.4, 0.2))
    inverse_depth, red, _, _ = render_view(scenes, (0.1, 0.1, 0.5))
    rows, columns = np.indices(red.shape)
    centroid = np.array([(columns * red).sum(), (rows * red).sum()]) / red.sum()
    assert centroid == pytest.approx((27.5 + 5, 17.5 - 5), abs=0.05)
    assert red.sum() == pytest.approx(20 * 10, rel=0.01)
    assert np.unique(inverse_depth.round(5)).tolist() == [0, 0.5]


def test_a_checkerboard_has_square_cells_and_a_plain_margin():
    scenes = create_card_scene((0, 0, 1), (1, 1))
    material = scenes["materials"][0, 0]
    material["pattern"], material["pattern_duty"], material["pattern_period_m"] = Pattern.CHECKERBOARD, 0.5, 0.16
    material["pattern_half_size_m"] = 0.24, 0.16
    expected = np.ones((SIZE[1], SIZE[0]))
    expected[10:26, 16:40] = np.kron(1 - np.indices((4, 6)).sum(0) % 2, np.ones((4, 4)))
    assert render_view(scenes)[1] == pytest.approx(expected, abs=0.01)


def test_pinhole_views_agree_with_ray_tables_and_with_the_depth_pass(scenes):
    eye_m, atlas = (0.03, -0.02, 0.05), build_atlas(TEXTURE_COUNT)
    for index in range(8):
        scene = scenes[index : index + 1]
        output = render_view(scene, eye_m)
        radiance, inverse_depth = render_rays(scene, atlas, eye_m, pinhole_slopes(SIZE, FOCAL_PX))
        assert output.min() >= 0
        assert np.array_equal(render_view(scene, eye_m, channel_count=1)[0], output[0])
        assert np.isclose(inverse_depth, output[0], rtol=1e-3).mean() > 0.99
        assert np.median(np.abs(radiance.transpose(2, 0, 1) - output[1:])) < 0.01


@pytest.mark.parametrize("crowded", [False, True])
def test_a_random_light_field_has_the_requested_disparity_range(crowded):
    positions = np.zeros((1, 2))
    fields = [random_light_field(np.random.default_rng(seed), positions, (96, 64), 6, 2, crowded) for seed in range(8)]
    ranges = [(field.disparity.min(), field.disparity.max()) for field in fields]
    assert np.median(ranges, 0) == pytest.approx((-1, 5), abs=0.3)


def test_an_invalid_texture_count_is_rejected():
    with pytest.raises(ValueError, match="multiple of 8, not 12"):
        build_atlas(12)


@pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="numba-cuda is not installed")
def test_the_cuda_kernel_compiles_without_float64_or_local_memory():
    script, environment = Path(__file__).with_name("compile_kernel.py"), os.environ | {"PYTHONPATH": str(ROOT)}
    ptx = subprocess.run(
        [sys.executable, script], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert ".entry" in ptx
    assert "atom.shared.add" in ptx
    assert ".f64" not in ptx
    assert ".local" not in ptx
