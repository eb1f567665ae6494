"""From a rig's messages to the views that can be used, with an account of those that cannot.

The nodes, ``lfp rig check`` and ``lfp evaluate`` share it. Messages may come from rclpy or from a bag.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics.stale_images import StaleImageDetector
from lf_perception.errors import InputError
from lf_perception.geometry.camera_info import find_lens_conflict, with_info
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.stereo_info import apply_stereo_infos
from lf_perception.imaging.encodings import BitDepth, checked_size, decode, stamp_ns
from lf_perception.pipeline.raw_views import RawView, RawViews
from lf_perception.pipeline.synchronizer import REPEATED_STAMP, Synchronizer

_AUTOMATIC_TOLERANCE_NS = 10_000_000
_COVERED, _UNCOVERED = 0.15, 0.25
"""Shares of the best camera's contrast. The gap keeps a camera from flickering in and out."""
_LEAST_CONTRAST = 0.01


@dataclass
class Account:
    """What is known of one camera."""

    camera: Camera
    """With the lens of its images as they are published."""
    images: int = 0
    infos: int = 0
    bad_frames: int = 0
    bad_frame: str = ""
    """What was wrong with the last one."""
    bad_info: str = ""
    conflict: str = ""
    """How the rig file contradicts its camera_info, with both values."""
    covered: bool = False
    stale: bool = False
    """Whether its last image was an old one with a new stamp."""
    stale_frames: int = 0
    last_image: Any = None


class FrameSet(dict[int, Any]):
    """One image message by camera. ``previous`` holds the message before each, even if that was in no set."""

    def __init__(self, frames: Mapping[int, tuple[Any, Any]]) -> None:
        super().__init__({camera: image for camera, (image, _) in frames.items()})
        self.previous = {camera: previous for camera, (_, previous) in frames.items() if previous is not None}


def _get_calibration_key(info: Any) -> tuple[object, ...]:
    """Return a value that is equal for two camera_infos with the same calibration."""
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    matrices = np.concatenate([info.k, info.r, info.p, info.d]).tobytes()
    return info.width, info.height, info.distortion_model, info.binning_x, info.binning_y, roi, matrices


def _has_equal_data(image: Any, other: Any) -> bool:
    if memoryview(image.data)[::9973] != memoryview(other.data)[::9973]:
        return False
    return bytes(image.data) == bytes(other.data)


@dataclass(frozen=True)
class _Prepared:
    image: Any
    rectifier: Rectifier
    view: RawView | None = None
    contrast: float = 0.0


def _contrast(view: NDArray[np.uint8]) -> float:
    """Of a thumbnail, which averages noise away, and relative to its brightness."""
    step = max(1, view.shape[1] // 128)
    small = cv2.resize(view[::step, ::step, 1].astype(np.float32), (32, 24), interpolation=cv2.INTER_AREA)
    return float(np.abs(cv2.Laplacian(small, -1)).mean() / (small.mean() + 40))


class Intake:
    """A ``tolerance_ns`` of 0 is 10 ms, and at most 0.45 frame periods. Any other is at most 0.9.

    The frames of a focus sweep share one stamp exactly, so two sweeps are never mixed.
    """

    def __init__(self, rig: Rig, tolerance_ns: int = 0, bits: int = 0) -> None:
        self._written, self._bits = rig, BitDepth(bits)
        self.rig = rig
        """With each camera as in ``accounts``. It is replaced when a camera_info changes one."""
        self.accounts = [Account(camera) for camera in rig.cameras]
        self._prepared: dict[int, _Prepared] = {}
        self._infos: dict[int, Any] = {}
        self._calibration_keys: dict[int, tuple[object, ...]] = {}
        self._stale_detector, self._jump_count = StaleImageDetector(), 0
        self._stacked, self._swept = isinstance(rig, FocalRig), isinstance(rig, FocalRig) and rig.swept
        self.synchronizer: Synchronizer[Any] = Synchronizer(
            len(rig.cameras),
            0 if self._swept else tolerance_ns or _AUTOMATIC_TOLERANCE_NS,
            0.9 if tolerance_ns else 0.45,
            whole=self._stacked,
        )
        self.image_topics, self.info_topics = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        """The cameras that each topic may speak of."""
        for index, camera in enumerate(rig.cameras):
            self.image_topics[camera.topic].append(index)
            self.info_topics[camera.info_topic].append(index)

    @property
    def calibrated(self) -> bool:
        """Whether every camera's lens is known, and no camera_info contradicts the rig file."""
        return all(camera.pinhole for camera in self.rig.cameras) and not self.conflict

    @property
    def conflict(self) -> str:
        """The first contradiction between the rig file and a camera_info, or an empty string."""
        return next((account.conflict for account in self.accounts if account.conflict), "")

    def cameras_of(self, topic: str, message: Any) -> list[int]:
        """Whose message this is. In a sweep, the frame_id ends with the plane's number."""
        cameras = self.image_topics.get(topic) or self.info_topics[topic]
        if not self._swept:
            return cameras
        if (number := re.search(r"\d{1,9}$", message.header.frame_id)) and int(number[0]) in cameras:
            return [int(number[0])]
        if topic in self.image_topics:
            self.accounts[0].images += 1
            problem = f"the frame_id '{message.header.frame_id}' does not end with a plane's number, 0 to {cameras[-1]}"
            self._refuse(0, InputError(problem))
        return []

    def add(self, topic: str, message: Any) -> FrameSet | None:
        """Take an image or a camera_info. Returns the set that it completes."""
        for camera in self.cameras_of(topic, message):
            if topic in self.image_topics:
                return self.add_image(camera, message)
            self.add_info(camera, message)
        return None

    def add_info(self, camera: int, info: Any) -> None:
        """Take a camera_info."""
        account = self.accounts[camera]
        account.infos += 1
        if (key := _get_calibration_key(info)) == self._calibration_keys.get(camera):
            return
        self._calibration_keys[camera], self._infos[camera] = key, info
        written = self._written.cameras
        posed, conflicts = (list(written), {}) if self._stacked else apply_stereo_infos(written, self._infos)
        for index, message in self._infos.items():
            each = self.accounts[index]
            try:
                each.camera, each.bad_info = with_info(posed[index], message), ""
            except InputError as error:
                each.camera, each.bad_info = written[index], f"{each.camera.info_topic}: {error}"
            if not self._stacked:
                each.conflict = conflicts.get(index) or find_lens_conflict(written[index], message)
        if (cameras := tuple(each.camera for each in self.accounts)) != self.rig.cameras:
            self.rig = replace(self.rig, cameras=cameras)

    def _refuse(self, camera: int, error: InputError) -> None:
        self.accounts[camera].bad_frames += 1
        self.accounts[camera].bad_frame = str(error)

    def add_image(self, camera: int, image: Any) -> FrameSet | None:
        """The set that this image completes. A broken one counts as missing, so that the others carry on."""
        account = self.accounts[camera]
        account.images += 1
        try:
            account.camera.check_size(checked_size(image))
        except InputError as error:
            self._refuse(camera, error)
            return None
        previous, account.last_image = account.last_image, image
        if previous is not None and 0 < stamp_ns(image) == stamp_ns(previous) and _has_equal_data(image, previous):
            self.synchronizer.feeds[camera].dropped[REPEATED_STAMP] += 1  # A duplicate: the first copy stays valid.
            return None
        frames = self.synchronizer.add(camera, stamp_ns(image), (image, previous))
        return FrameSet(frames) if frames else None

    def decode_view(self, camera: int, image: Any, rectifier: Rectifier) -> RawView:
        """Decode one image message. Raises ``InputError`` if it is damaged."""
        return RawView(rectifier, camera, decode(image, self._bits))

    def prepare(self, camera: int, image: Any, rectifier: Rectifier) -> _Prepared:
        """Decode. Done ahead for the first images of a set, it takes that time off the set's latency."""
        done = self._prepared.get(camera)
        if done is None or done.image is not image or done.rectifier is not rectifier:
            try:
                view = self.decode_view(camera, image, rectifier)
                done = _Prepared(image, rectifier, view, 0.0 if self._stacked else _contrast(view.raw))
            except InputError as error:
                self._refuse(camera, error)
                done = _Prepared(image, rectifier)
            self._prepared[camera] = done
        return done

    def views(self, images: FrameSet, rectifier: Rectifier) -> RawViews:
        """A set's rectified views, without those that are damaged, covered or stale. A stack is whole or empty.

        If every camera of an array or any plane of a stack is stale, the views are kept: see ``Account.stale``.
        """
        prepared = {camera: self.prepare(camera, image, rectifier) for camera, image in images.items()}
        views = {camera: done.view for camera, done in prepared.items() if done.view is not None}
        if self._stacked and len(views) < len(prepared):
            return RawViews({})
        best = max(done.contrast for done in prepared.values())  # 0 in a stack, where blur removes contrast.
        for camera in list(views):
            account = self.accounts[camera]
            threshold = best * (_UNCOVERED if account.covered else _COVERED)
            account.covered = best > _LEAST_CONTRAST and prepared[camera].contrast < threshold
            if account.covered:
                del views[camera]
        stale_cameras = self._find_stale_cameras(images, views)
        return RawViews(views).without(() if self._stacked else stale_cameras) or RawViews(views)

    def _find_stale_cameras(self, images: FrameSet, views: Mapping[int, RawView]) -> set[int]:
        if self._jump_count != self.synchronizer.jumps:  # A looping bag repeats its images.
            self._stale_detector, self._jump_count = StaleImageDetector(), self.synchronizer.jumps
        repeated = [camera for camera, image in images.previous.items() if _has_equal_data(image, images[camera])]
        stale_cameras = self._stale_detector.find_stale_cameras({c: view.raw for c, view in views.items()}, repeated)
        for camera, account in enumerate(self.accounts):
            account.stale = camera in stale_cameras
            account.stale_frames += account.stale
        return stale_cameras
