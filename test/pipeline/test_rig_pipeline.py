import re

import cv2
import numpy as np
import pytest

from lf_perception.errors import InputError
from lf_perception.evaluation.scores import psnr_y
from lf_perception.geometry.clouds import cloud_from_depth
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.rig import SimulatedRig
from lf_perception.simulation.scene import Scene

from support.scenes import ROOT, card, make_rig, rig_document, six_cameras, steps, wall


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return open_pipeline(make_rig(tmp_path_factory.mktemp("rig")), Options(grid=(3, 2)))


def look(pipeline, scene, dead=(), seed=0):
    images = SimulatedRig(pipeline.rig, scene, seed=seed).capture()
    views = {
        camera: pipeline.rectifier.rectify(camera, image) for camera, image in enumerate(images) if camera not in dead
    }
    pipeline.load(views)
    pipeline.hold(views)
    return pipeline.depth().depth_m


@pytest.mark.parametrize(
    "options", [Options(), Options(reference="cam1"), Options(reference="centre"), Options(size=(160, 160))]
)
def test_objects_at_1_2_and_4_metres_read_so_through_tilted_distorted_cameras(tmp_path, options):
    pipeline = open_pipeline(make_rig(tmp_path), options)
    depth_m, truth_m = look(pipeline, steps()), SimulatedRig(pipeline.rig, steps()).true_depth(pipeline.rectifier)
    assert depth_m.shape == pipeline.colour().shape[:2] == (options.size or (240, 180))[::-1]
    assert np.isfinite(depth_m).mean() > 0.6
    for distance_m in (1, 2, 4):
        assert np.nanmedian(depth_m[np.abs(truth_m - distance_m) < 0.1]) == pytest.approx(distance_m, rel=0.02)


def test_a_pitched_rigs_cloud_lands_on_the_wall_in_the_rigs_frame(tmp_path):
    document = rig_document()
    document["cameras"][2]["position"][2] = 0.02
    pipeline = open_pipeline(make_rig(tmp_path, document), Options())
    points = cloud_from_depth(look(pipeline, wall(2)), pipeline.colour(), pipeline.pinhole, 3)["xyz"]
    in_rig = points @ pipeline.rectifier.rig_from_rectified.T + pipeline.rectifier.origin_m
    assert np.ptp(points[:, 2]) > 0.15
    assert np.quantile(in_rig[:, 2], (0.05, 0.95)) == pytest.approx([2, 2], rel=0.025)


@pytest.mark.parametrize(("distance_m", "reading"), [(0.665, -np.inf), (40, np.inf)])
def test_a_wall_just_outside_the_range_reads_infinite(pipeline, distance_m, reading):
    depth_m = look(pipeline, wall(distance_m))
    assert not np.isfinite(depth_m).any()
    assert np.mean(depth_m == reading) > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_blank_wall_is_unknown_even_around_a_poster(pipeline, seed):
    scene = Scene((card((0, 0, 3), contrast=0, detail=0), card((0, 0, 1.5), 0.15)))
    depth_m, truth_m = (
        look(pipeline, scene, seed=seed),
        SimulatedRig(pipeline.rig, scene).true_depth(pipeline.rectifier),
    )
    assert np.nanmedian(depth_m[truth_m < 2]) == pytest.approx(1.5, rel=0.02)
    assert np.isnan(depth_m[truth_m > 2]).mean() > 0.99
    assert np.isnan(depth_m[cv2.erode(truth_m, np.ones((17, 17))) > 2]).all()


def test_refocusing_sharpens_the_plane_in_focus(pipeline):
    look(pipeline, wall(2))
    field, work = pipeline.light_field()
    list(work)

    def sharpness(distance_m, aperture_m=0):
        return np.diff(pipeline.refocus(field, distance_m, aperture_m)[30:-30, 30:-30, 1].astype(int)).var()

    assert sharpness(2) > 2 * max(sharpness(1.5), sharpness(3))
    assert sharpness(1, 0.001) > 2 * sharpness(1)


def test_too_much_parallax_is_refused_with_a_range_that_works(tmp_path):
    document = rig_document() | {"depth_range": [0.1, 8]}
    with pytest.raises(InputError, match=r"px of parallax on this rig.*Start it at 0\.1\d m"):
        open_pipeline(make_rig(tmp_path, document), Options(size=(480, 360)))


@pytest.mark.parametrize("dead", [0, 1])
def test_depth_and_views_carry_on_from_the_same_place_without_a_camera(pipeline, dead):
    look(pipeline, steps())
    colour, truth_m = pipeline.colour(), SimulatedRig(pipeline.rig, steps()).true_depth(pipeline.rectifier)
    depth_m = look(pipeline, steps(), [dead])
    assert np.isfinite(depth_m).mean() > 0.6
    assert np.nanquantile(np.abs(depth_m / truth_m - 1), 0.9) < 0.03
    view, work = pipeline.view((0, 0))
    list(work)
    assert psnr_y(np.stack([pipeline.colour(), view[0]]), np.stack([colour] * 2)) > 24


def test_the_order_of_a_rigs_cameras_changes_nothing(tmp_path):
    document = six_cameras((160, 120))
    images = dict(
        zip(
            (c["name"] for c in document["cameras"]),
            SimulatedRig(make_rig(tmp_path, document), steps()).capture(),
            strict=True,
        )
    )
    results = []
    for order in (range(6), (4, 2, 5, 0, 3, 1)):
        rig = make_rig(tmp_path, document | {"cameras": [document["cameras"][index] for index in order]})
        pipeline = open_pipeline(rig, Options(reference="cam1"))
        pipeline.load({i: pipeline.rectifier.rectify(i, images[camera.name]) for i, camera in enumerate(rig.cameras)})
        results.append(pipeline.depth().depth_m)
    assert np.isfinite(results[0]).mean() > 0.5
    np.testing.assert_equal(*results)


def test_720p_processed_at_512x384_reads_true(tmp_path):
    document = rig_document()
    for camera in document["cameras"]:
        camera.update(
            size=[1280, 720],
            intrinsics=[1000, 1000, 639.5, 359.5],
            distortion={"model": "plumb_bob", "coefficients": [0] * 5},
        )
    del document["cameras"][2]
    pipeline = open_pipeline(make_rig(tmp_path, document), Options(size=(512, 384)))
    assert np.nanmedian(look(pipeline, wall(2))) == pytest.approx(2, rel=0.01)
    assert (pipeline.pinhole.size, pipeline.pinhole.fx, pipeline.pinhole.fy) == (
        (512, 384),
        400,
        pytest.approx(1600 / 3),
    )


def test_cameras_with_zero_disparity_at_2_m_read_1_2_and_4_m(tmp_path):
    document = rig_document()
    for camera in document["cameras"]:
        x, y, _ = camera["position"]
        camera.update(
            size=[240, 180], intrinsics=[260, 260, 120 + 260 * x / 2, 90 + 260 * y / 2], orientation=[0, 0, 0, 1]
        )
        camera.pop("distortion", None)
    pipeline = open_pipeline(make_rig(tmp_path, document), Options())
    depth_m, truth_m = look(pipeline, steps()), SimulatedRig(pipeline.rig, steps()).true_depth(pipeline.rectifier)
    assert [np.nanmedian(depth_m[np.abs(truth_m - z) < 0.1]) for z in (1, 2, 4)] == pytest.approx([1, 2, 4], rel=0.02)


def test_the_manuals_transform_puts_a_wall_ahead_of_the_robot(pipeline):
    roll, yaw = map(float, re.search(r"--roll (\S+) --yaw (\S+)", (ROOT / "docs/robot.md").read_text()).groups())
    body_from_rig = cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([roll, 0, 0]))[0]
    points = cloud_from_depth(look(pipeline, wall(2)), pipeline.colour(), pipeline.pinhole, 4)["xyz"]
    x, y, z = body_from_rig @ pipeline.rectifier.rig_from_rectified @ points.T
    assert np.quantile(x, (0.05, 0.95)) == pytest.approx([2, 2], rel=0.02)
    assert z[0] > 0.5 > -0.5 > z[-1], "the image's top is up"
    assert y[points[:, 0].argmin()] > 0.5, "its left is the robot's left"
