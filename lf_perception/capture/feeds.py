"""A rig's sources, each read on its own thread so that a dead one holds up no other."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial

import cv2
import numpy as np

from lf_perception.capture.reader import CaptureSettings, Frame, Reader, check_address
from lf_perception.capture.v4l2 import StampSource
from lf_perception.errors import InputError
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.redaction import redact_secrets

_RETRY_S = 0.5


class SourceFeed(threading.Thread):
    """Hands each of a source's cameras its frames, and reopens the source whenever it fails."""

    def __init__(
        self,
        address: str,
        cameras: dict[int, Camera],
        settings: CaptureSettings,
        epoch_ns: int,
        deliver: Callable[[int, Frame], None],
    ) -> None:
        super().__init__(daemon=True)
        self.cameras, self._deliver = cameras, deliver
        self.address = redact_secrets(address)
        """For messages: it has no credentials."""
        self.frames, self.connections, self.problem = 0, 0, "Opening."
        self.locked: bool | None = None
        self.stamp_source: StampSource | None = None
        self.bad_frame_count = 0
        self._stop_asked = threading.Event()
        self._tiles = {index: camera.source.tile for index, camera in cameras.items() if camera.source}
        sizes = {
            (camera.pinhole.size if camera.pinhole else camera.size, self._tiles[index][1])
            for index, camera in cameras.items()
        }
        if len(sizes) > 1:
            raise InputError(f"The cameras on {address} must all have one size, and one count in their tile.")
        [(size, self._count)] = sizes
        self._size = size and (size[0] * self._count, size[1])
        self._connect = partial(Reader, address, self._size, settings, epoch_ns)

    def _split(self, frame: Frame) -> None:
        height, width = frame.pixels.shape[:2]
        if (width, height) != (self._size or (width - width % self._count, height)):
            wanted = "x".join(map(str, self._size)) if self._size else f"a width that splits in {self._count}"
            raise InputError(
                f"{self.address} gives {width}x{height}, but the rig file asks for {wanted}. "
                "Choose a size that it offers."
            )
        tiles = np.split(frame.pixels, self._count, axis=1)
        for index, (place, _) in self._tiles.items():
            self._deliver(index, Frame(tiles[place - 1], frame.taken_ns))

    def run(self) -> None:
        """Until stopped."""
        while not self._stop_asked.is_set():
            try:
                with closing(self._connect()) as reader:
                    self.connections += 1
                    while not self._stop_asked.is_set():
                        self._split(reader.read())
                        self.frames, self.problem, self.locked = self.frames + 1, "", reader.locked
                        self.stamp_source, self.bad_frame_count = reader.stamp_source, reader.bad_frame_count
            except InputError as error:
                self.problem = str(error)
                self._stop_asked.wait(_RETRY_S)
            except cv2.error as error:
                self.problem = redact_secrets(f"OpenCV failed on {self.address} ({str(error).strip()}). Reopening it.")
                self._stop_asked.wait(_RETRY_S)

    def stop(self) -> None:
        """Ask the thread to end."""
        self._stop_asked.set()


def start_feeds(rig: Rig, settings: CaptureSettings, deliver: Callable[[int, Frame], None]) -> list[SourceFeed]:
    """One running feed for each source. ``deliver`` is called on their threads, with the camera's index."""
    groups: dict[str, dict[int, Camera]] = defaultdict(dict)
    for index, camera in enumerate(rig.cameras):
        if camera.source:
            check_address(camera.source.address)
            groups[camera.source.address][index] = camera
    if not groups:
        raise InputError(
            "No camera in the rig file has a source. Add one to each, such as source: /dev/v4l/by-path/..."
        )
    if len(settings.fourcc) != 4:
        raise InputError(f"fourcc must be four letters, such as MJPG or YUYV, not '{settings.fourcc}'.")
    epoch_ns = time.monotonic_ns()
    feeds = [SourceFeed(address, cameras, settings, epoch_ns, deliver) for address, cameras in groups.items()]
    for feed in feeds:
        feed.start()
    return feeds
