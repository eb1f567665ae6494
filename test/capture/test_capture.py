import queue
import time
from collections import defaultdict

import cv2
import numpy as np
import pytest

from lf_perception.capture import reader
from lf_perception.capture.feeds import SourceFeed, start_feeds
from lf_perception.capture.reader import CaptureSettings, Reader
from lf_perception.capture.v4l2 import DriverClock, StampSource
from lf_perception.errors import InputError

from support.scenes import make_rig
from support.videos import write_video


def rig_of(tmp_path, *sources):
    cameras = [
        {"name": f"c{i}", "topic": f"/c{i}/image", "position": [0.1 * i, 0, 0], **source}
        for i, source in enumerate(sources)
    ]
    return make_rig(tmp_path, {"version": 1, "depth_range": [1, 5], "cameras": cameras})


def numbered(number, *cameras):
    return np.hstack([np.full((24, 32, 3), (number, camera, 200), np.uint8) for camera in cameras])


def test_files_and_tiles_play_in_step_and_in_a_loop(tmp_path):
    write_video(tmp_path / "pair.avi", [numbered(n, 1, 0) for n in range(4)], 50)
    write_video(tmp_path / "one.avi", [numbered(n, 2) for n in range(4)], 50)
    rig = rig_of(
        tmp_path, {"source": "pair.avi", "tile": [2, 2]}, {"source": "pair.avi", "tile": [1, 2]}, {"source": "one.avi"}
    )
    delivered, moments = queue.Queue(), defaultdict(dict)
    feeds = start_feeds(rig, CaptureSettings(), lambda *given: delivered.put(given))
    while sum(len(moment) == 3 for moment in moments.values()) < 10:
        camera, frame = delivered.get(timeout=60)
        assert frame.pixels.shape == (24, 32, 3)
        assert (frame.pixels[..., 1:] == (camera, 200)).all()
        moments[frame.taken_ns][camera] = int(frame.pixels[0, 0, 0])
    for feed in feeds:
        feed.stop()
        feed.join()
    assert all(len(set(moment.values())) == 1 for moment in moments.values())
    assert len({(taken_ns // 20_000_000 - min(moment.values())) % 4 for taken_ns, moment in moments.items()}) == 1


def test_a_source_of_another_size_is_reported_with_both(tmp_path):
    write_video(tmp_path / "one.avi", [numbered(0, 0)] * 2, 50)
    delivered = []
    [feed] = start_feeds(
        rig_of(tmp_path, {"source": "one.avi", "size": [64, 48]}),
        CaptureSettings(),
        lambda *given: delivered.append(given),
    )
    while feed.problem == "Opening.":
        time.sleep(0.01)
    feed.stop()
    assert "gives 32x24, but the rig file asks for 64x48" in feed.problem
    assert not delivered


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({}, "No camera in the rig file has a source"),
        ({"source": "absent.avi"}, "is no file"),
        ({"source": "rtsp://admin:s3cret@camera.invalid/a"}, r"rtsp://\*\*\*@camera.invalid/a is a URL"),
        ({"source": 0}, "by-path"),
        ({"source": "/dev/x", "tile": [0, 2]}, r"is \[2, 4\]"),
    ],
)
def test_a_source_that_cannot_work_is_refused(tmp_path, source, words):
    with pytest.raises(InputError, match=words):
        start_feeds(rig_of(tmp_path, source), CaptureSettings(), print)


EXPOSURE_CONTROLS = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 156}
WHITE_BALANCE_CONTROLS = {cv2.CAP_PROP_AUTO_WB: 1, cv2.CAP_PROP_WB_TEMPERATURE: 4600}


class FakeCamera:
    """OpenCV's V4L2 backend, as no device can be made without a kernel module. Its controls outlive a Reader."""

    def __init__(self):
        self.properties = EXPOSURE_CONTROLS | WHITE_BALANCE_CONTROLS | {cv2.CAP_PROP_FRAME_WIDTH: 0}
        self.payloads = []

    def isOpened(self):
        return True

    def get(self, name):
        return self.properties.get(name, -1)

    def set(self, name, value):
        if name in self.properties:
            self.properties[name] = value
        return name in self.properties

    def grab(self):
        self.properties[cv2.CAP_PROP_POS_MSEC] = time.monotonic_ns() / 1e6 - 20
        return True

    def retrieve(self):
        pixels = cv2.imdecode(np.frombuffer(self.payloads.pop(), np.uint8), 1) if self.payloads else numbered(0, 0)
        return pixels is not None, pixels

    def release(self):
        pass


@pytest.fixture
def camera(monkeypatch):
    camera = FakeCamera()
    monkeypatch.setattr(reader.cv2, "VideoCapture", lambda address, api: camera)
    return camera


def read_until_locked(**settings):
    source = Reader("/dev/null", (640, 480), CaptureSettings(**settings), 0)
    for _ in range(30):
        source.read()
    return source.locked


def test_a_v4l2_camera_is_set_up_stamped_by_its_driver_and_locked_once_settled(camera):
    source = Reader("/dev/null", (640, 480), CaptureSettings(exposure=80), 0)
    assert source.read().taken_ns == round(camera.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
    assert (camera.get(cv2.CAP_PROP_FRAME_WIDTH), camera.get(cv2.CAP_PROP_AUTO_WB), source.locked) == (640, 1, None)
    for _ in range(30):
        source.read()
    values = [camera.get(name) for name in EXPOSURE_CONTROLS | WHITE_BALANCE_CONTROLS]
    assert (values, source.locked) == ([1, 80, 0, 4600], True)


@pytest.mark.parametrize("lock", [True, False])
def test_a_later_start_returns_to_automatic_modes(camera, lock):
    assert read_until_locked()
    Reader("/dev/null", None, CaptureSettings(lock=lock), 0)
    assert (camera.get(cv2.CAP_PROP_AUTO_EXPOSURE), camera.get(cv2.CAP_PROP_AUTO_WB)) == (3, 1)


def test_a_missing_control_is_a_failure_only_if_a_value_is_requested(camera):
    for name in WHITE_BALANCE_CONTROLS:
        del camera.properties[name]
    assert read_until_locked() is True
    assert read_until_locked(white_balance_k=5000) is False


def test_empty_and_corrupt_mjpg_buffers_are_skipped(camera):
    source = Reader("/dev/null", None, CaptureSettings(), 0)
    camera.payloads = [b"", b"not a JPEG"]
    assert (source.read().pixels.shape, source.bad_frame_count) == ((24, 32, 3), 2)
    camera.payloads = [b""] * 30
    with pytest.raises(InputError, match="gives no frames"):
        source.read()


def test_a_feed_survives_an_opencv_error_and_reports_no_password(tmp_path, camera):
    address = "rtspsrc location=rtsp://admin:s3cret@camera.invalid/ ! appsink"
    cameras = dict(enumerate(rig_of(tmp_path, {"source": address}).cameras))
    grab_frame, problems = camera.grab, queue.Queue()

    def fail_once():
        camera.grab = grab_frame
        raise cv2.error(f"cannot read {address}")

    camera.grab = fail_once
    feed = SourceFeed(address, cameras, CaptureSettings(), 0, lambda *_: problems.put(feed.problem))
    feed.start()
    problem = problems.get(timeout=60)
    feed.stop()
    feed.join()
    assert "cannot read rtspsrc" in problem
    assert "s3cret" not in problem + feed.address


@pytest.mark.parametrize(
    ("clock_offset_s", "expected_source", "expected_delay_ms"),
    [(0, StampSource.DRIVER, 0), (23, StampSource.ESTIMATED, 5), (-90, StampSource.ESTIMATED, 5)],
)
def test_stamps_on_any_clock_are_free_of_queueing_delay(clock_offset_s, expected_source, expected_delay_ms):
    clock = DriverClock()
    for index, latency_ms in enumerate([5, 30, 6, 1500, 18]):
        exposure_ns = 100 * 10**9 + index * 33_000_000
        stamp_ns, source = clock.convert_stamp(exposure_ns + clock_offset_s * 10**9, exposure_ns + latency_ms * 10**6)
        assert (source, (stamp_ns - exposure_ns) / 1e6) == (expected_source, pytest.approx(expected_delay_ms, abs=0.1))


def test_a_driver_without_stamps_is_reported_as_arrival_time():
    assert DriverClock().convert_stamp(0, 10**10) == (10**10, StampSource.ARRIVAL)
