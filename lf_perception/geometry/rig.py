"""A rig of cameras, in metres in the rig's optical frame: x right, y down, z forward."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rotations import matrix_from_quaternion, pose_matrix
from lf_perception.redaction import redact_secrets

MAX_CAMERAS = 16
MAX_PIXELS = 4096 * 3072


@dataclass(frozen=True)
class Source:
    """Where capture_node gets a camera's images."""

    address: str
    """A V4L2 device, a GStreamer pipeline or a video file."""
    tile: tuple[int, int] = (1, 1)
    """This camera's place, from 1, among so many side by side in one frame."""

    def __repr__(self) -> str:
        return f"Source({redact_secrets(self.address)!r}, {self.tile})"

    @property
    def entry(self) -> dict[str, object]:
        """Its keys in a rig file."""
        return {"source": self.address, "tile": self.tile} if self.tile[1] > 1 else {"source": self.address}


@dataclass(frozen=True)
class Camera:
    """One camera of an array."""

    name: str
    topic: str
    position_m: tuple[float, ...]
    orientation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    """Rig from camera, as x, y, z, w."""
    pinhole: Pinhole | None = None
    """None until the camera's camera_info supplies it."""
    distortion: Distortion = field(default_factory=Distortion)
    size: tuple[int, int] | None = None
    """The size to capture at, for a camera that has no ``pinhole`` yet."""
    source: Source | None = None

    def check_size(self, size: tuple[int, int]) -> None:
        """Refuse an image that the calibration is not for."""
        if self.pinhole and size != self.pinhole.size:
            raise InputError(
                f"the image is {size[0]}x{size[1]}, but {self.name} was calibrated at {self.pinhole.size[0]}x"
                f"{self.pinhole.size[1]}. Set the camera to that size, or calibrate it at this one"
            )

    @property
    def rig_from_camera(self) -> NDArray[np.float64]:
        """Its 4x4 pose."""
        return pose_matrix(matrix_from_quaternion(self.orientation), self.position_m)

    @property
    def compressed(self) -> bool:
        """Whether the topic carries sensor_msgs/CompressedImage."""
        return self.topic.endswith("/compressed")

    @property
    def info_topic(self) -> str:
        """The camera_info beside the image topic."""
        return "".join(self.topic.removesuffix("/compressed").rpartition("/")[:2]) + "camera_info"


@dataclass(frozen=True)
class Rig:
    """The cameras, and the distances that they should measure."""

    name: str
    depth_range_m: tuple[float, float]
    cameras: tuple[Camera, ...]
    triggered: bool = field(default=False, kw_only=True)
    """Whether the cameras expose together whatever their stamps say, so that stamp skew is not compensated."""

    @property
    def lead(self) -> int:
        """The camera that depth is seen from, unless another is chosen."""
        return 0

    def frame_id(self, camera: int) -> str:
        """What our own publishers put in the header of a camera's images."""
        return optical_frame(self.cameras[camera].name)

    def with_topics(self, rename: Callable[[Camera], str]) -> "Rig":
        """The same rig on other topics."""
        return replace(self, cameras=tuple(replace(camera, topic=rename(camera)) for camera in self.cameras))


def optical_frame(*names: str) -> str:
    """The TF frame of a rig, a camera or an output, such as front_depth_optical_frame."""
    return re.sub(r"\W", "_", "_".join((*names, "optical_frame")))
