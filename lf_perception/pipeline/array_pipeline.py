"""From a camera array's views to metres and more views."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.rig import Rig
from lf_perception.inference.model_folder import CAMERA_ARRAY
from lf_perception.pipeline import arguments
from lf_perception.pipeline.array_method import ArrayMethod
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.raw_views import DeviceRectifier
from lf_perception.pipeline.rig_pipeline import MARGIN_PX, Options, RigPipeline
from lf_perception.pipeline.synthesizer import Rendering
from lf_perception.pipeline.validity import DisparityMaps


def _search_range(rig: Rig, baseline: float) -> tuple[float, float]:
    """In inverse depth, for a ``baseline`` in pixels at one metre."""
    near_m, far_m = rig.depth_range_m
    margin = MARGIN_PX / baseline if len(rig.cameras) > 1 else 0.0
    if (parallax_px := (1 / near_m - 1 / far_m + 2 * margin) * baseline) > arguments.MAX_PARALLAX_PX:
        least_m = 1 / (1 / far_m + (arguments.MAX_PARALLAX_PX - 2 * MARGIN_PX - 1) / baseline)
        raise InputError(
            f"depth_range from {near_m:g} m means {parallax_px:.0f} px of parallax on this rig, and the limit is "
            f"{arguments.MAX_PARALLAX_PX}. Start it at {least_m + 0.005:.2f} m, or process smaller images."
        )
    return 1 / far_m - margin, 1 / near_m + margin


class ArrayPipeline(RigPipeline):
    """Positions enter the networks multiplied by the focal length. Disparity is then inverse depth."""

    def __init__(self, rig: Rig, options: Options) -> None:
        super().__init__(rig, options, CAMERA_ARRAY)
        self.baseline_px_m = baseline = max(self.rectifier.baseline_px_m, 1e-9)
        limits, reach = _search_range(rig, baseline), 2 * baseline
        targets = self._lay_out(self.rectifier.positions_m, options, limits, reach)
        arguments.camera_positions(self.rectifier.positions_px_m, self._model.most_cameras)
        self._model = self._model.select_for_cameras(len(rig.cameras))  # Once, as opening a model hashes its files.
        for_depth, for_views = [
            ArrayMethod(
                self.rectifier.positions_px_m, self.pinhole.size, limits, self._model, self._backend, options.steady
            )
            for _ in range(2)
        ]
        self._for_depth, self._for_views = for_depth.matcher, for_views.matcher
        # OpenCV's remap is the faster on a CPU.
        self.rectifies_on_device = self._backend.on_gpu and "rectify" in self._model.graphs
        if self.rectifies_on_device:
            for matcher in (self._for_depth, self._for_views):
                matcher.rectify = DeviceRectifier(matcher, self.rectifier)
        # Each is planned again whenever its argument, the active cameras, changes.
        self._viewpoint = lru_cache(1)(lambda active: for_depth.viewpoint(np.zeros(2), reach))
        self._colour = lru_cache(1)(lambda active: for_depth.synthesizer(np.zeros((1, 2)), reach))
        self._field = lru_cache(1)(lambda active: for_views.synthesizer(targets, reach))
        self._view = lru_cache(1)(lambda active, target: for_views.synthesizer(np.array([target]), reach))
        self._views: Views = {}
        self._prepare()

    def _prepare(self) -> None:
        """Engines take minutes, so a GPU builds all now, even those for losing a camera. A CPU can wait for need."""
        card = self._for_depth.test_card()
        if self._backend.on_gpu:
            self._field(self._for_views.active)
            if len(card) > 2:
                # A view at a camera reads two sources, and one amid the cameras, or beside their row, all of them.
                positions = self.rectifier.positions_px_m
                for target in (positions[0], *(positions.mean(0) + np.eye(3, 2) * self.baseline_px_m / 2)):
                    self._view(self._for_views.active, tuple(target))
                self.load({camera: view for camera, view in card.items() if camera != (self.rectifier.camera or 0)})
                self.depth()
        self.load(card)
        self._viewpoint(self._for_depth.active)

    @property
    def network_s(self) -> float:
        """See ``RigPipeline``."""
        return self._for_depth.network_s

    def load(self, views: Views) -> None:
        """See ``RigPipeline``."""
        self._views = views
        self._for_depth.load(views)

    def _maps(self) -> DisparityMaps:
        return self._viewpoint(self._for_depth.active)()

    def colour(self) -> NDArray[np.uint8]:
        """The reference camera's view, or a rendering if no camera there works."""
        camera = self.rectifier.camera
        return (
            self._views[camera]
            if camera is not None and camera in self._views
            else self._colour(self._for_depth.active).render()[0]
        )

    def hold(self, views: Views) -> None:
        """See ``RigPipeline``."""
        self._for_views.load(views)

    def _synthesizer(self, target: tuple[float, ...] | None) -> Rendering:
        return self._view(self._for_views.active, target) if target else self._field(self._for_views.active)
