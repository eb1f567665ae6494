"""Views that are rectified only where they are needed: on the host when read, and on a GPU for its networks."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.rectification import Rectifier
from lf_perception.inference.contract import Call, Plan
from lf_perception.pipeline.frame import Frame, textured_wall


class RawView:
    """One camera's image."""

    def __init__(self, rectifier: Rectifier, camera: int, image: NDArray[np.uint8]) -> None:
        self._warp, self.raw = rectifier.warps[camera], rectifier.shrink(camera, image)

    @cached_property
    def rectified(self) -> NDArray[np.uint8]:
        """On the host."""
        return self._warp.remap(self.raw)

    def rectify_through(self, homography: NDArray[np.float64] | None) -> NDArray[np.uint8]:
        """Return the rectified view, resampled by ``homography`` if there is one."""
        return self.rectified if homography is None else self._warp.remap_through(self.raw, homography)


class RawViews(Mapping[int, NDArray[np.uint8]]):
    """Rectified views by camera."""

    def __init__(self, parts: Mapping[int, RawView]) -> None:
        self.parts = parts

    def __getitem__(self, camera: int) -> NDArray[np.uint8]:
        return self.parts[camera].rectified

    def __contains__(self, camera: object) -> bool:
        return camera in self.parts

    def __iter__(self) -> Iterator[int]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def without(self, cameras: Iterable[int]) -> "RawViews":
        """The others."""
        return RawViews({camera: self.parts[camera] for camera in sorted(self.parts.keys() - cameras)})


class DeviceRectifier:
    """Uploads raw images, and rectifies them into a frame's views on the device."""

    def __init__(self, frame: Frame, rectifier: Rectifier) -> None:
        backend, (width, height) = frame.backend, frame.size
        padding = (0, frame.shape[0] - height), (0, frame.shape[1] - width), (0, 0)
        self._raw = [backend.allocate((1, *warp.shrunk[::-1], 3), np.uint8) for warp in rectifier.warps]
        self._plans: list[Plan] = []
        for camera, (warp, raw) in enumerate(zip(rectifier.warps, self._raw, strict=True)):
            raw.host[0] = textured_wall(warp.shrunk)
            lookup = np.pad((2 * warp.lookup().clip(-1, warp.shrunk) + 1) / warp.shrunk - 1, padding, "edge")
            inputs = {"raw": raw, "lookup": backend.constant(lookup[None].astype(np.float32))}
            call = Call(frame.model.graphs["rectify"], inputs, {"view": frame.views.part(camera)})
            self._plans.append(backend.plan([call], [raw]))

    def __call__(self, views: RawViews) -> None:
        """Set the frame's views of these cameras."""
        for camera, view in views.parts.items():
            self._raw[camera].host[0] = view.raw
            self._plans[camera]()
