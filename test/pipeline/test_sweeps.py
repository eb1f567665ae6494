import numpy as np
import pytest

from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.monitor import Verdict

from support.bags import image_record
from support.scenes import focal_document, make_rig, sweep_document

BLANK = np.zeros((240, 320, 3), np.uint8)


def play(intake, frames):
    """``frames`` are (stamp, plane). Gives each set as the same pairs."""
    sets = (
        intake.add("/cam0/image_raw", image_record(BLANK, stamp * 10**6, f"lens/{plane}")) for stamp, plane in frames
    )
    return [
        [(image.header.stamp.nanosec // 10**6, int(image.header.frame_id[5:])) for image in each.values()]
        for each in sets
        if each
    ]


@pytest.fixture
def intake(tmp_path):
    return Intake(make_rig(tmp_path, sweep_document()))


def test_a_reversed_sweep_is_sorted(intake):
    assert play(intake, [(1, 2), (1, 1), (1, 0)]) == [[(1, 0), (1, 1), (1, 2)]]


def test_incomplete_sweeps_are_dropped_and_never_merged(intake):
    assert play(intake, [(1, 0), (1, 1), (2, 2), (3, 0), (3, 1), (3, 2)]) == [[(3, 0), (3, 1), (3, 2)]]
    assert [feed.dropped["unmatched"] for feed in intake.synchronizer.feeds] == [1, 1, 1]


def test_a_plane_that_stays_away_is_not_done_without(intake, tmp_path):
    assert play(intake, [(stamp, plane) for stamp in range(1, 990, 30) for plane in (0, 1)]) == []
    stacked = Intake(make_rig(tmp_path, focal_document(focus=(0.5, 1, 2))))
    frames = [
        (f"/cam{plane}/image_raw", image_record(BLANK, stamp * 10**8)) for stamp in range(1, 30) for plane in (0, 1)
    ]
    assert not any(stacked.add(*frame) for frame in frames)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([(stamp, stamp % 3) for stamp in range(1, 20)], "all with one stamp"),
        ([(1, "left"), (1, 3)], "does not end with a plane's number, 0 to 2"),
    ],
)
def test_a_driver_that_labels_frames_otherwise_is_told_how(intake, frames, message):
    assert play(intake, frames) == []
    assert message in Health(intake).report(1, Verdict())["plane0"].message
