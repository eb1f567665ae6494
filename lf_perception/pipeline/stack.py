"""One focal stack on the backend, with its disparity and its sharp image, each found when first needed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.cross_blur import TOLERANCE, candidate_count, layer_prior, plan_focus_sweep
from lf_perception.imaging.registration import plane_gains, register
from lf_perception.inference.contract import Backend, Buffer, Call, Plan
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.frame import MAX_BYTES, Frame, Sources, Views, padded_shape, textured_wall
from lf_perception.pipeline.validity import DisparityMaps

_BYTES_PER_PIXEL, _BYTES_PER_CANDIDATE, _BYTES_PER_PLANE = 1200, 28, 80
"""For each pixel. A model's stride divides the first two."""


@dataclass(frozen=True)
class Optics:
    """A focal camera in the networks' terms. Arguments are as ``FocalReconstructor`` has checked them."""

    focus: NDArray[np.float64]
    aperture_width: float
    aperture_shape: str
    brightness: NDArray[np.float64]
    """What to expect of each plane."""


class Stack(Frame):
    """The planes are kept nearest focus first, so the order in which they are given changes nothing."""

    def __init__(
        self,
        optics: Optics,
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        model: ModelFolder,
        backend: Backend,
        registering: bool,
    ) -> None:
        (low, high), width, architecture = disparity_range, optics.aperture_width, model.architecture
        count, candidates = len(optics.focus), candidate_count((high - low) * width, architecture["spacing_px"])
        each = (_BYTES_PER_PIXEL + candidates * _BYTES_PER_CANDIDATE) / architecture[
            "stride"
        ] + count * _BYTES_PER_PLANE
        if (needed := np.prod(padded_shape(size)) * each) > MAX_BYTES:
            raise InputError(
                f"{count} planes of {size[0]}x{size[1]} with {(high - low) * width:.0f} px of blur would need about "
                f"{needed / 1e9:.0f} GB, and the limit is {MAX_BYTES / 1e9:.0f}. Shrink them, or narrow the range."
            )
        super().__init__(count, size, disparity_range, model, backend)
        self._optics, self._order, self._registering = optics, np.argsort(-optics.focus), registering
        focus_px = optics.focus[self._order] * width
        self._step_px = float(-np.diff(focus_px).min())
        self._maps = {name: backend.allocate((1, 1, *self.shape), np.float32) for name in ("disparity", "confidence")}
        self._image = backend.allocate((1, *self.shape, 3), np.uint8)
        self._covered, self._solved, self._sharpened = (slice(None), slice(None)), False, False
        self.problem = ""
        """Why the current frame has no depth, if it has none."""

        sweep = plan_focus_sweep(
            focus_px, (low * width, high * width), optics.aperture_shape, architecture["spacing_px"]
        )
        self.tolerance = TOLERANCE * sweep.unit_px / width
        """The error in disparity that confidence speaks of."""
        self._shared = {"views": self.views, "gains": self.gains} | self._constants(
            focus=sweep.focus, scales=np.array([sweep.unit_px, width])
        )
        search = self._constants(
            planes=sweep.planes, filters=sweep.filters, traits=sweep.traits, ends=np.array([low, high])
        )
        wall = textured_wall(size)
        self._copy_in({index: np.asarray(cv2.blur(wall, (index + 1, index + 1)), np.uint8) for index in range(count)})
        call = Call(model.graphs["depth"], self._shared | search, self._maps)
        self._find_depth = backend.plan([call], [self.views, self.gains], list(self._maps.values()))

    def _constants(self, **values: NDArray[np.floating]) -> dict[str, Buffer]:
        return {name: self.backend.constant(array.astype(np.float32)) for name, array in values.items()}

    @cached_property
    def _sharpen(self) -> Plan:
        inputs = self._shared | {"found": self._maps["disparity"]}
        return self.backend.plan(
            [Call(self.model.graphs["sharpen"], inputs, {"image": self._image})], downloads=[self._image]
        )

    def load(self, images: Views) -> None:
        """Begin a new frame. One whose planes cannot be brought together gets a ``problem``, and no confidence."""
        planes = [images[index] for index in self._order]
        self._solved = self._sharpened = False
        try:
            if self._registering:
                planes, self._covered = register(planes, self._step_px)
            covered = [plane[self._covered] for plane in planes]
            self.gains.host[...], self.problem = plane_gains(covered, self._optics.brightness[self._order]), ""
        except InputError as error:
            self.gains.host[...], self.problem = 1, str(error)
        self._copy_in(dict(enumerate(planes)))

    def get_aligned_planes(self) -> list[NDArray[np.uint8]]:
        """Return the loaded planes, nearest focus first, cropped to the region that all of them cover."""
        return [plane[: self.size[1], : self.size[0]][self._covered] for plane in self.views.host]

    def _solve_depth(self) -> None:
        if not self._solved:
            self.timed(self._find_depth)
            self._solved = True

    def maps(self) -> DisparityMaps:
        """Disparity and confidence (H, W) from the aperture's centre."""
        self._solve_depth()
        disparity, confidence = self.cropped(*self._maps.values())
        trusted = np.zeros_like(confidence)
        trusted[self._covered] = 0 if self.problem else confidence[self._covered]
        return DisparityMaps(disparity, trusted, trusted)

    def all_in_focus(self) -> NDArray[np.uint8]:
        """(H, W, 3)."""
        self.solve(())
        return np.array(self._image.host[0, : self.size[1], : self.size[0]])

    def solve(self, sources: Iterable[int]) -> None:
        """See ``Frame``."""
        self._solve_depth()
        if not self._sharpened:
            self._sharpen()
            self._sharpened = True

    def sources(self, target: NDArray[np.float64]) -> Sources:
        """The visible layer and the hidden one, both seen from the aperture's centre."""
        return 0, 1

    def sight(self, sources: Sources, target: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """See ``Frame``."""
        return -np.stack([target, target]), layer_prior(target / self._optics.aperture_width)

    def source_inputs(self, sources: Sources) -> dict[str, Buffer]:
        """See ``Frame``."""
        return self._shared | {"found": self._maps["disparity"], "sharp": self._image}
