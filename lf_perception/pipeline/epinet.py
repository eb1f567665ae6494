"""Running EPINet on the row, the column and the diagonals of a dense grid."""

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.grids import DENSE_SIDE, LIMIT_PX, STREAMS, find_places
from lf_perception.inference.contract import Call
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.matcher import Matcher

_TOLERANCE = 0.02
"""How far a camera may be from its place, in steps."""


class EpiDisparity:
    """As seen from the grid's centre."""

    def __init__(self, matcher: Matcher, model: ModelFolder, position: NDArray[np.float64]) -> None:
        arms, (low, high) = matcher.positions - position, matcher.disparity_range
        self._step = step = float(np.abs(arms).max()) / (DENSE_SIDE // 2)
        streams = find_places(arms, STREAMS * step, _TOLERANCE * step) if step else None
        if streams is None:
            raise InputError(
                f"EPINet needs the middle row, column and both diagonals of an even {DENSE_SIDE}x{DENSE_SIDE} grid, "
                "and "
                f"gives depth from its centre only. These {len(arms)} cameras are no such grid around the reference. "
                "Make the centre the reference, or choose the preset paper, quality or fast."
            )
        if (span_px := (high - low) * step) > 2 * LIMIT_PX + 1:
            raise InputError(
                f"The range spans {span_px:.1f} px between neighbouring views, and EPINet reads {2 * LIMIT_PX + 1:g}. "
                "Narrow the range, or shrink the images."
            )
        self._shift_px, self._complete = round((low + high) / 2 * step), set(streams) <= set(matcher.active)
        self._matcher, backend = matcher, matcher.backend
        self._map = backend.allocate((1, 1, *matcher.shape), np.float32)
        inputs = {
            "views": matcher.views,
            "streams": backend.constant(np.array(streams, np.int32)),
            "shifts": backend.constant((STREAMS * self._shift_px).astype(np.float32)),
        }
        call = Call(model.graphs["depth"], inputs, {"disparity": self._map})
        self._plan = backend.plan([call], [matcher.views], [self._map])

    def __call__(self) -> NDArray[np.float32] | None:
        """(H, W), of the matcher's current frame. None while one of the streams' cameras is missing."""
        if not self._complete:
            return None
        self._matcher.timed(self._plan)
        found = (self._matcher.cropped(self._map)[0] + self._shift_px) / self._step
        return found.clip(*self._matcher.disparity_range)
