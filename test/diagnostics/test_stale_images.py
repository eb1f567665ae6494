import numpy as np
import pytest

from lf_perception.geometry.rectification import Rectifier
from lf_perception.pipeline.findings import Level
from lf_perception.pipeline.frame_checker import FrameChecker
from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.monitor import Verdict

from support import moving_rig
from support.bags import image_record
from support.moving_rig import PAIR, SQUARE, make_texture, to_rgb
from support.scenes import make_rig


def make_sequence(shifts_px, camera_count, is_noisy=True):
    """Return images[index][camera] of a wall that is shifted by ``shifts_px[index]``."""
    rng = np.random.default_rng(0) if is_noisy else None
    return [
        [to_rgb(np.roll(make_texture(0), shift - 6 * camera, 1)[:240, :320], rng) for camera in range(camera_count)]
        for shift in shifts_px
    ]


def find_usable_cameras(tmp_path, sequence, skipped=()):
    """Return the cameras that give depth in each set, and the diagnostics."""
    rig = make_rig(tmp_path, moving_rig.make_rig_document(SQUARE[: len(sequence[0])]))
    intake, usable = Intake(rig), []
    checker = FrameChecker(intake, Rectifier(rig), lambda: 0.0)
    checker.monitoring = False
    for index, images in enumerate(sequence):
        frames = moving_rig.add_images(intake, images, [index / 10] * len(images))
        if index not in skipped:
            checked = checker.check_set(frames)
            usable.append([] if checked.problem else sorted(checked.views))
    return usable, Health(intake).report(1, Verdict())


@pytest.mark.parametrize("is_noisy", [True, False])
@pytest.mark.parametrize("frozen", [0, 2])
def test_a_frozen_camera_is_left_out_from_its_first_repeat_and_rejoins(tmp_path, frozen, is_noisy):
    sequence = make_sequence([0, 2, 4, 6, 8, 8, 8, 10], 3, is_noisy)
    for index in range(2, 7):
        sequence[index][frozen] = sequence[1][frozen]
    usable, report = find_usable_cameras(tmp_path, sequence)
    assert usable == [[0, 1, 2]] * 2 + [sorted({0, 1, 2} - {frozen})] * 5 + [[0, 1, 2]]
    assert [name for name, finding in report.items() if "frozen" in finding.message] == [f"cam{frozen}"]
    assert report[f"cam{frozen}"].values["dropped: stale image"] == 5


def test_a_repeat_of_a_skipped_frame_is_stale(tmp_path):
    sequence = make_sequence([0, 2, 4], 2)
    sequence[2][1] = sequence[1][1]
    assert find_usable_cameras(tmp_path, sequence, skipped=[1])[0] == [[0, 1], []]


def test_old_buffers_in_rotation_under_a_running_clock_overlay_are_stale(tmp_path):
    sequence = make_sequence(range(0, 16, 2), 2)
    for index in range(3, 8):
        sequence[index][1] = sequence[index % 3][1].copy()
        sequence[index][1][:16, :100] = 20 * index
    assert find_usable_cameras(tmp_path, sequence)[0] == [[0, 1]] * 3 + [[]] * 5


def test_cameras_that_all_lose_their_sensor_noise_are_frozen(tmp_path):
    sequence = make_sequence([0] * 5, 2)
    usable, report = find_usable_cameras(tmp_path, sequence + sequence[-1:] * 2)
    assert usable == [[0, 1]] * 5 + [[]] * 2
    assert all("frozen" in finding.message for finding in report.values())


@pytest.mark.parametrize("shifts_px", [[0] * 6, [0, 5, 9, 12, 14, 15, 15, 15, 15]])
def test_a_noise_free_simulation_at_rest_is_not_frozen(tmp_path, shifts_px):
    usable, report = find_usable_cameras(tmp_path, make_sequence(shifts_px, 2, is_noisy=False))
    assert usable == [[0, 1]] * len(shifts_px)
    assert {finding.level for finding in report.values()} == {Level.OK}


@pytest.mark.parametrize("frames_per_stamp", [3, 100])
def test_stamps_that_do_not_advance_never_pair_different_instants(tmp_path, frames_per_stamp):
    intake, paired = Intake(make_rig(tmp_path, moving_rig.make_rig_document(PAIR))), []
    for index in range(12):
        for camera in (0, 1) if index != 3 else (0,):
            image = image_record(np.full((240, 320, 3), index, np.uint8), 10**9 * (1 + index // frames_per_stamp))
            if frames := intake.add_image(camera, image):
                paired.append([message.data[0] for message in frames.values()])
    assert paired == [[0, 0]]
    for finding in Health(intake).report(1, Verdict()).values():
        assert (finding.level, "do not advance" in finding.message) == (Level.ERROR, True)


def test_a_message_that_arrives_twice_costs_no_set(tmp_path):
    intake = Intake(make_rig(tmp_path, moving_rig.make_rig_document(PAIR)))
    for index, images in enumerate(make_sequence([0, 1, 2], 2), 1):
        for camera in (0, 0, 1, 1):
            intake.add_image(camera, image_record(images[camera], index * 10**8))
    assert intake.synchronizer.sets == 3
