"""A focal camera: one lens, and planes focused at several distances."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.optics import MAX_PLANES, Lens
from lf_perception.geometry.rig import Camera, Rig, Source, optical_frame


@dataclass(frozen=True)
class Plane:
    """One sensor of a transparent-sensor camera, or one step of a sweep."""

    name: str
    topic: str
    focus_m: float
    transmission: float = 1.0
    """The share of the light that it passes on to the sensors behind it."""
    scale: float | None = None
    """Its magnification over that of the lens focused at infinity. None: as the thin lens gives it."""
    offset_px: tuple[float, ...] = (0.0, 0.0)
    """From the image's centre to the optical axis."""
    gain: float | None = None
    """How bright its images are beside the others'. None: as the transmissions give it."""
    source: Source | None = None

    def pinhole(self, lens: Lens, size: tuple[int, int]) -> Pinhole:
        """What it sees through the centre of the aperture."""
        focal_px = self.scale * lens.focal_px(math.inf) if self.scale else lens.focal_px(self.focus_m)
        return Pinhole(
            size, focal_px, focal_px, (size[0] - 1) / 2 + self.offset_px[0], (size[1] - 1) / 2 + self.offset_px[1]
        )


@dataclass(frozen=True)
class FocalRig(Rig):
    """Each plane is also one of the ``cameras``: all at one place, and different in magnification."""

    lens: Lens
    size: tuple[int, int]
    planes: tuple[Plane, ...]

    @classmethod
    def of(
        cls, name: str, depth_range_m: tuple[float, float], lens: Lens, size: tuple[int, int], planes: Sequence[Plane]
    ) -> "FocalRig":
        """Check the planes, and derive the cameras."""
        if not 2 <= len(planes) <= MAX_PLANES:
            raise InputError(f"there are {len(planes)} planes, and a focal camera takes 2 to {MAX_PLANES}.")
        for a, b in itertools.combinations(planes, 2):
            if math.isclose(1 / a.focus_m, 1 / b.focus_m, rel_tol=1e-6):
                raise InputError(
                    f"{a.name} and {b.name} are both focused at {a.focus_m:g} m. Give each plane its own distance."
                )
            if a.name.lower() == b.name.lower() or (a.source and a.source == b.source):
                raise InputError(f"{b.name} repeats the name or source of {a.name}. Give each plane its own.")
        cameras = (
            Camera(
                p.name,
                p.topic,
                (0.0, 0.0, 0.0),
                pinhole=p.pinhole(lens, size),
                distortion=lens.distortion,
                source=p.source,
            )
            for p in planes
        )
        return cls(name, depth_range_m, tuple(cameras), lens, size, tuple(planes))

    @property
    def lead(self) -> int:
        """The plane with the nearest focus. It has the narrowest view, which all others cover."""
        return min(range(len(self.planes)), key=lambda index: self.planes[index].focus_m)

    @property
    def swept(self) -> bool:
        """Whether one topic carries the planes one after another."""
        return self.planes[0].topic == self.planes[1].topic

    def frame_id(self, camera: int) -> str:
        """In a sweep, it ends with the plane's number."""
        return f"{optical_frame(self.name)}_{camera}" if self.swept else super().frame_id(camera)

    @property
    def brightness(self) -> list[float]:
        """Of each plane. Light meets the sensor with the farthest focus first."""
        return [
            plane.gain or math.prod(other.transmission for other in self.planes if other.focus_m > plane.focus_m)
            for plane in self.planes
        ]
