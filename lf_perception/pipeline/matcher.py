"""One frame on the backend, and the disparity of each camera in it, found when first needed."""

from collections.abc import Iterable, Mapping
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.selection import MAX_SOURCES, choose_partners, choose_sources
from lf_perception.geometry.sweep import blend_prior
from lf_perception.inference.array_formats import get_array_graphs
from lf_perception.inference.contract import Backend, Buffer, Call, Plan
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.arguments import MAX_SWEEP_CELLS
from lf_perception.pipeline.feature_cache import FeatureCache
from lf_perception.pipeline.frame import Frame, Sources, Views, padded_shape, textured_wall
from lf_perception.pipeline.gains import camera_gains
from lf_perception.pipeline.raw_views import DeviceRectifier, RawViews
from lf_perception.pipeline.steadying import steadied

_ZOOMED_SWEEP_CELLS = 16_000_000
"""Images are matched at a model's zoom only while the sweep stays this small."""
_COUNTABLE_PIXELS = 2**24
"""The networks find a pixel by its number, in a float."""


class Matcher(Frame):
    """Arguments are as ``ArrayReconstructor`` has checked them.

    When some cameras are missing, the others are repeated in their place. All shapes then stay as
    they were, so a GPU builds no engine at the moment when a camera fails.
    """

    def __init__(
        self,
        positions: NDArray[np.float64],
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        model: ModelFolder,
        backend: Backend,
        steady: bool = False,
    ) -> None:
        self.positions, self._steady = positions, steady and "steady" in model.graphs
        self.rectify: DeviceRectifier | None = None
        """What takes raw views, if they are not to be rectified on the host."""
        low_px, high_px = np.multiply(disparity_range, np.ptp(positions, axis=0).max())
        self._parallax_px = high_px - low_px
        self._partners = min(len(positions) - 1, model.architecture["partners"])
        may_enlarge = self._choose_zoom(size, model.architecture["zoom"]) > 1
        self.graphs = get_array_graphs(model, padded_shape(size), (low_px, high_px), may_enlarge)
        super().__init__(len(positions), size, disparity_range, model, backend)
        self.disparities = backend.allocate((len(positions), 1, *self.shape), np.float32)
        self.confidences = backend.allocate((len(positions), self.graphs.confidence_channels, *self.shape), np.float32)
        self.active: tuple[int, ...] = ()
        """The cameras of the current frame. Viewpoints and synthesizers hold only while it stays the same."""
        self._plans: dict[int, tuple[list[int], Plan]] = {}
        self._solved: set[int] = set()
        self._features = FeatureCache(self, self.graphs)
        self.load(self.test_card())
        self._upload = backend.plan([], [self.views])
        self._download_camera = [
            backend.plan([], downloads=[self.views.part(index)]) for index in range(len(positions))
        ]

    def _choose_zoom(self, size: tuple[int, int], zoom: int) -> int:
        pixels = np.prod(padded_shape(size))
        cells = pixels / 16 * (self._parallax_px / 4 + 4) * self._partners
        if cells > MAX_SWEEP_CELLS:
            raise InputError(
                f"Images of {size[0]}x{size[1]} with {self._parallax_px:.0f} px of parallax would need about "
                f"{cells * 70 / 1e9:.0f} GB, and the limit is {MAX_SWEEP_CELLS * 70 / 1e9:.0f}. Shrink them, "
                "or narrow the range."
            )
        if pixels > _COUNTABLE_PIXELS:
            raise InputError(f"Images of {size[0]}x{size[1]} are too long and thin to be padded. Crop them.")
        return zoom if cells * zoom**3 <= _ZOOMED_SWEEP_CELLS and pixels * zoom**2 <= _COUNTABLE_PIXELS else 1

    def test_card(self) -> dict[int, NDArray[np.uint8]]:
        """A textured wall within the range. Its parallax is small, as rounding alone decides what one camera sees."""
        (width, height), (low, high) = self.size, self.disparity_range
        wall_size = max(width, 16), max(height, 16)  # OpenCV 4.5 cannot warp an image of one pixel.
        wall = textured_wall(wall_size)
        margin, few_px = 0.15 * (high - low), (high - low) * 6.3 / max(self._parallax_px, 1)
        moves = (self.positions.mean(0) - self.positions) * np.clip(few_px, low + margin, high - margin)
        shifts = (np.column_stack([np.eye(2), move]) for move in moves)
        views = (cv2.warpAffine(wall, shift, wall_size, borderMode=cv2.BORDER_WRAP) for shift in shifts)
        return {camera: np.ascontiguousarray(view[:height, :width], np.uint8) for camera, view in enumerate(views)}

    def load(self, images: Views) -> None:
        """Begin a new frame, with these cameras' images."""
        if self.active != tuple(sorted(images)):
            self.active, self._plans = tuple(sorted(images)), {}
        if self.rectify and isinstance(images, RawViews):
            self.rectify(images)
            self._on_host = False
        else:
            self._copy_in(images)
            self._on_host = True
        self._solved.clear()
        self._features.invalidate()

    def _plan(self, camera: int) -> tuple[list[int], Plan]:
        """The cameras that must be encoded first, and what then finds this one's maps."""
        disparity, confidence = self.disparities.part(camera), self.confidences.part(camera)
        low, high = self.disparity_range
        if len(self.active) == 1:  # Without parallax, the guess that moves the picture least.
            disparity.host[...], confidence.host[...] = np.clip(0, low, high), 0
            return [], self.backend.plan([], [disparity, confidence])
        active, count = np.array(self.active), self._partners
        partners = np.resize(active[choose_partners(self.positions[active], self.active.index(camera), count)], count)
        min_plane_count = self.graphs.count_planes(self._parallax_px) if len(active) < len(self.positions) else 0
        search = self.graphs.plan_search(
            self.positions[partners] - self.positions[camera], (low, high), min_plane_count
        )
        numbers = {
            "cameras": np.array([camera, *partners], np.int32),
            "offsets": search.offsets,
            "planes": search.planes_px,
            "limits": np.array([low, high, search.baseline], np.float32),
        }
        self._features.encode_cameras(cameras := [camera, *partners.tolist()])
        inputs = self._features.get_depth_inputs(camera) | {
            name: self.backend.constant(v) for name, v in numbers.items()
        }
        outputs = {"disparity": disparity, "confidence": confidence}
        if self._steady:
            return cameras, steadied(self, camera, partial(self._make_depth_calls, inputs), outputs)
        return cameras, self.backend.plan(self._make_depth_calls(inputs, outputs), downloads=[disparity, confidence])

    def _make_depth_calls(self, inputs: dict[str, Buffer], outputs: Mapping[str, Buffer]) -> list[Call]:
        if (zoom := self.graphs.zoom) == 1:
            return [Call(self.graphs.depth, inputs, outputs)]
        enlarged = {
            name: self.backend.allocate(
                (*output.host.shape[:2], *np.multiply(self.shape, zoom).tolist()), np.float32, False
            )
            for name, output in outputs.items()
        }
        reduce_inputs = {f"enlarged_{name}": buffer for name, buffer in enlarged.items()}
        return [Call(self.graphs.depth, inputs, enlarged), Call(self.model.graphs["reduce"], reduce_inputs, outputs)]

    def solve(self, sources: Iterable[int]) -> None:
        """Make sure that the maps of these cameras belong to the current frame."""
        for camera in sources:
            if camera in self._solved:
                continue
            if self._on_host and not self._solved:
                self._upload()
            if camera not in self._plans:
                self._plans[camera] = self._plan(camera)
            cameras, plan = self._plans[camera]
            self._features.encode_cameras(cameras)
            self.timed(plan)
            self._solved.add(camera)

    def get_host_image(self, camera: int) -> NDArray[np.uint8]:
        """Return the current frame's rectified image (H, W, 3) of an active camera."""
        if not self._on_host:
            self._download_camera[camera]()
        return self.views.host[camera, : self.size[1], : self.size[0]]

    def camera_at(self, position: NDArray[np.float64]) -> int | None:
        """The active camera that is there, if any."""
        gaps = np.abs(self.positions[list(self.active)] - position).max(1)
        return self.active[gaps.argmin()] if gaps.min() * np.abs(self.disparity_range).max() < 1e-3 else None

    def photograph(self, target: NDArray[np.float64]) -> NDArray[np.uint8] | None:
        """See ``Frame``."""
        camera, (width, height) = self.camera_at(target), self.size
        return (
            None if camera is None or (self.gains.host[camera] != 1).any() else self.views.host[camera, :height, :width]
        )

    def sources(self, target: NDArray[np.float64]) -> Sources:
        """The cameras to render ``target`` from."""
        chosen = [self.active[index] for index in choose_sources(self.positions[list(self.active)], target)]
        return tuple(np.resize(chosen, min(len(self.positions), MAX_SOURCES)).tolist())

    def sight(self, sources: Sources, target: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """See ``Frame``."""
        arms = self.positions[list(sources)] - target
        return arms, blend_prior(arms)

    def source_inputs(self, sources: Sources) -> dict[str, Buffer]:
        """See ``Frame``."""
        cameras = self.backend.constant(np.array(sources, np.int32))
        return {"views": self.views, "disparities": self.disparities, "cameras": cameras, "gains": self.gains}

    def even_out(self, source: int) -> None:
        """See ``Frame``."""
        self.solve([source])
        views = {camera: self.get_host_image(camera) for camera in self.active}
        maps = self.disparities.host[source, 0], self.confidences.host[source, 0]
        self.gains.host[...] = camera_gains(views, self.positions, source, *maps)
