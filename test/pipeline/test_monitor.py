import copy
from pathlib import Path

import numpy as np
import pytest

from lf_perception.evaluation import quality
from lf_perception.geometry.rectification import Rectifier
from lf_perception.imaging.files import read_image
from lf_perception.pipeline.findings import Level
from lf_perception.pipeline.frame_checker import FrameChecker
from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.monitor import Monitor, Verdict
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.pipeline.supervisor import Supervisor
from lf_perception.simulation.demo_scene import demo_scene
from lf_perception.simulation.rig import SimulatedRig

from support import moving_rig
from support.bags import image_record
from support.moving_rig import PAIR, SQUARE, make_room, render_view, to_rgb
from support.scenes import make_rig, six_cameras


def judge(rig, images):
    monitor = Monitor(rectifier := Rectifier(rig))
    return monitor.check_views({camera: rectifier.rectify(camera, image) for camera, image in enumerate(images)})


def square():
    document = six_cameras()
    return document | {"cameras": [document["cameras"][index] for index in (0, 2, 3, 5)]}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    rig = make_rig(tmp_path_factory.mktemp("rig"), square())
    return rig, SimulatedRig(rig, demo_scene(), noise=0.01).capture()


def test_a_sound_rig_is_left_alone_even_with_a_dark_camera(sound):
    rig, images = sound
    verdict = judge(rig, [*images[:3], images[3] // 2])
    assert not verdict.findings
    assert verdict.misalignment_px < 0.5


@pytest.mark.parametrize("name", quality.STEREO_SCENES)
def test_real_photographs_raise_no_alarm(data, tmp_path, name):
    scene = quality.stereo_scene(data / "middlebury" / name)
    lens = {"size": list(scene.truth_px.shape[::-1]), "intrinsics": [1000, 1000, 200, 200]}
    cameras = [
        lens | {"name": f"c{i}", "topic": f"/c{i}", "position": [0.16 * x, 0, 0]}
        for i, (x, _) in enumerate(scene.positions)
    ]
    assert (
        judge(
            make_rig(tmp_path, {"version": 1, "depth_range": [1, 40], "cameras": cameras}), scene.views
        ).misalignment_px
        < 0.5
    )


@pytest.mark.parametrize(("camera", "axis"), [(0, 0), (0, 1), (1, 1), (2, 0), (3, 1)])
def test_a_camera_knocked_by_half_a_degree_is_named_and_left_out(sound, tmp_path, camera, axis):
    knocked = copy.deepcopy(square())
    knocked["cameras"][camera]["orientation"][axis] += float(np.radians(0.5)) / 2
    verdict = judge(sound[0], SimulatedRig(make_rig(tmp_path, knocked), demo_scene()).capture())
    assert (set(verdict.findings), verdict.excluded, verdict.blind) == ({camera}, {camera}, False)
    assert f"calibration of {sound[0].cameras[camera].name} has drifted" in verdict.findings[camera].message


@pytest.mark.parametrize("order", [(1, 0, 2, 3), (3, 1, 2, 0), (0, 1, 3, 2)])
def test_swapped_feeds_are_named(sound, order):
    verdict = judge(sound[0], [sound[1][camera] for camera in order])
    assert set(verdict.findings) == {camera for camera in range(4) if order[camera] != camera}
    assert verdict.blind
    assert all("swapped" in finding.message for finding in verdict.findings.values())


def test_a_swapped_pair_is_seen_from_its_parallax_running_backwards(sound, tmp_path):
    rig = make_rig(tmp_path, square() | {"cameras": square()["cameras"][:2]})
    assert "cam0 and cam2 are swapped" in judge(rig, sound[1][1::-1]).findings[0].message


def test_the_real_stereo_pairs_raise_no_alarm_until_they_are_shifted(data, tmp_path):
    lefts = [*data.glob("stereo/*/*/im0.png"), *data.glob("stereo/kitti2015/image_2/*.png")]
    assert lefts
    for index, left in enumerate(sorted(lefts)):
        images = [read_image(left), read_image(Path(str(left).replace("im0.", "im1.").replace("image_2", "image_3")))]
        document, (height, width) = moving_rig.make_rig_document(PAIR), images[0].shape[:2]
        for camera in document["cameras"]:
            camera |= {"size": [width, height], "intrinsics": [width, width, width / 2, height / 2]}
        rig = make_rig(tmp_path, document)
        assert judge(rig, images).misalignment_px < 0.5, left
        assert index % 5 or judge(rig, [images[0], np.roll(images[1], 2, 0)]).blind, left


@pytest.mark.parametrize("positions", [PAIR, SQUARE])
@pytest.mark.parametrize(("cell_texels", "half_width_m"), [(6, 0.45), (9, 0.65), (7, 3)])
def test_a_checkered_panel_raises_no_alarm(tmp_path, positions, cell_texels, half_width_m):
    checker = 50 + 150 * ((np.indices((512, 512)) // cell_texels).sum(0) % 2).astype(np.float32)
    planes = [make_room()[0], (1.2, checker, np.array([-1, 1, -0.8, 0.8]) * half_width_m)]
    rig, rng = make_rig(tmp_path, moving_rig.make_rig_document(positions)), np.random.default_rng(0)
    verdict = judge(rig, [to_rgb(render_view(planes, position)[0], rng) for position in positions])
    assert not verdict.findings
    assert verdict.misalignment_px < 0.5


@pytest.mark.parametrize(("camera_count", "usable"), [(2, []), (4, [0, 2, 3])])
def test_an_upside_down_camera_never_contributes_to_depth(tmp_path, camera_count, usable):
    rig = make_rig(tmp_path, moving_rig.make_rig_document(SQUARE[:camera_count]))
    images, intake = [to_rgb(render_view(make_room(), position)[0]) for position in SQUARE[:camera_count]], Intake(rig)
    images[1] = images[1][::-1, ::-1]
    frames = moving_rig.add_images(intake, images, [0] * camera_count)
    checked = FrameChecker(intake, Rectifier(rig), lambda: 0.0).check_set(frames)
    assert ([] if checked.problem else sorted(checked.views)) == usable


def test_a_camera_that_is_displaced_between_two_checks_gives_no_wrong_depth(tmp_path):
    rig, rng = make_rig(tmp_path, moving_rig.make_rig_document(PAIR)), np.random.default_rng(0)
    intake, (left, right) = Intake(rig), (render_view(make_room(), position)[0] for position in PAIR)
    supervisor, coverage = Supervisor(intake, open_pipeline(rig, Options(steady=False)), lambda: 0.0), []
    for index, image in enumerate([right, np.roll(right, (5, 3), (0, 1))]):
        frames = moving_rig.add_images(intake, [to_rgb(left, rng), to_rgb(image, rng)], [index / 30] * 2)
        coverage.append(np.isfinite(supervisor.compute_depth(supervisor.load_set(frames), 0.75).depth.depth_m).mean())
    assert coverage[0] > 0.9
    assert coverage[1] == 0
    assert supervisor.checker.verdict.blind


def test_a_blank_scene_gives_no_verdict(sound):
    assert judge(sound[0], np.random.default_rng(0).integers(90, 99, (4, 240, 320, 3), np.uint8)) == Verdict()


def test_a_drifting_clock_is_flagged_before_its_frames_stop_pairing(sound):
    intake = Intake(sound[0])
    health, flagged_s = Health(intake), []
    for second in range(1, 10):
        for frame in range(30):
            time_s = second + frame / 30
            sets = [
                intake.add_image(c, image_record(sound[1][c], round(time_s * (1 + 1e-3 * (c == 2)) * 1e9)))
                for c in range(4)
            ]
            assert len(sets[-1]) == 4
        report = list(health.report(1, Verdict()).values())
        assert report[2].values["offset_ms"] == pytest.approx(second + 1, abs=0.1)
        assert [finding.level for finding in report[:2]] == [Level.OK] * 2
        flagged_s += [second] * (report[2].level == Level.WARN)
    assert flagged_s == [5, 6, 7, 8, 9]


def test_when_every_camera_stamps_0_the_first_report_names_each(sound):
    intake = Intake(sound[0])
    assert not any(intake.add_image(camera, image_record(image, 0)) for camera, image in enumerate(sound[1]))
    assert all("have stamp 0" in finding.message for finding in Health(intake).report(1, Verdict()).values())
