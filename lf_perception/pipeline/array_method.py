"""The parts that run an array's model, whether it is one of ours or a paper's."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lf_perception.inference.contract import Backend
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.epinet import EpiDisparity
from lf_perception.pipeline.liu import LiuDisparity, LiuSynthesizer
from lf_perception.pipeline.matcher import Matcher
from lf_perception.pipeline.synthesizer import Rendering, Synthesizer
from lf_perception.pipeline.validity import DisparityMaps
from lf_perception.pipeline.viewpoint import Viewpoint
from lf_perception.pipeline.witness import own_model, witnessed


class ArrayMethod:
    """What it hands out holds only while the matcher's active cameras stay the same."""

    def __init__(
        self,
        positions: NDArray[np.float64],
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        model: ModelFolder,
        backend: Backend,
        steady: bool = False,
    ) -> None:
        matching_model = own_model(model).select_for_cameras(len(positions))
        self._model, self.matcher = model, Matcher(positions, size, disparity_range, matching_model, backend, steady)

    def viewpoint(self, position: NDArray[np.float64], reach: float = 0.0) -> Callable[[], DisparityMaps]:
        """What gives the current frame's maps from there."""
        if not self._model.network:
            return Viewpoint(self.matcher, position, reach).maps
        estimate = (LiuDisparity if self._model.network == "liu" else EpiDisparity)(self.matcher, self._model, position)
        witness = Viewpoint(self.matcher, position, reach)
        one_px = 1 / max(float(np.ptp(self.matcher.positions, axis=0).max()), 1e-9)

        def maps() -> DisparityMaps:
            own, found = witness.maps(), estimate()
            if found is None:
                return DisparityMaps(own.disparity, 0 * own.confidence, 0 * own.confidence)
            return witnessed(found, own, one_px)

        return maps

    def synthesizer(self, targets: NDArray[np.float64], reach: float = 0.0) -> Rendering:
        """EPINet makes no views, so its are those of ``fast``."""
        if self._model.network == "liu":
            return LiuSynthesizer(self.matcher, self._model, targets)
        return Synthesizer(self.matcher, targets, reach)
