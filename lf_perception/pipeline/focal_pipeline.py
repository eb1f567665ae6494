"""From a focal camera's planes to metres and views."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics.aperture import MIN_PLANE_COUNT, ApertureMonitor
from lf_perception.errors import InputError
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.optics import LEAST_BLUR_PX, MAX_BLUR_PX
from lf_perception.inference.model_folder import FOCAL_STACK
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.huang import open_stack
from lf_perception.pipeline.rig_pipeline import MARGIN_PX, Options, RigPipeline
from lf_perception.pipeline.stack import Optics, Stack
from lf_perception.pipeline.synthesizer import Synthesizer
from lf_perception.pipeline.validity import DisparityMaps

APERTURE_CORNERS = np.array([[-0.35, -0.35], [0.35, 0.35]])
"""Of the light field, in aperture widths. They are just inside a disc."""
_UNVERIFIED_CONFIDENCE = 0.9
"""The factor on confidence while neither a calibration nor the images have confirmed the aperture."""


class FocalPipeline(RigPipeline):
    """The aperture enters the networks multiplied by the focal length. Disparity is then inverse depth."""

    def __init__(self, rig: FocalRig, options: Options) -> None:
        if options.reference:
            raise InputError("A focal camera has one viewpoint, the centre of its lens. Leave out the reference.")
        super().__init__(rig, options, FOCAL_STACK)
        if abs(self.pinhole.fy / self.pinhole.fx - 1) > 0.01:
            raise InputError(
                f"A size of {self.pinhole.size[0]}x{self.pinhole.size[1]} would stretch the blur. "
                f"Keep the shape of {rig.size[0]}x{rig.size[1]}."
            )
        width, focus = rig.lens.aperture_m * self.pinhole.fx, 1 / np.array([plane.focus_m for plane in rig.planes])
        self._range = 1 / rig.depth_range_m[1] - MARGIN_PX / width, 1 / rig.depth_range_m[0] + MARGIN_PX / width
        if (between_px := np.ptp(focus) * width) < LEAST_BLUR_PX:
            raise InputError(
                f"The planes differ by {between_px:.2g} px of blur, and depth needs {LEAST_BLUR_PX:g} or more. "
                "Check that "
                "focus distances are in metres; or spread them, open the aperture, or process larger images."
            )
        if (span_px := np.ptp([*focus, *self._range]) * width) > MAX_BLUR_PX:
            raise InputError(
                f"The planes and depth_range span {span_px:.0f} px of blur, and the limit is {MAX_BLUR_PX}. "
                "Start depth_range farther away, stop the lens down, or process smaller images."
            )
        self._optics = Optics(focus, width, rig.lens.aperture_shape, np.array(rig.brightness))
        self._registering, self.baseline_px_m = options.register, width
        range_px = self._range[0] * width, self._range[1] * width
        self._aperture_monitor = ApertureMonitor(np.sort(focus)[::-1] * width, range_px, rig.lens.aperture_shape)
        # Calibration writes these two keys. It fits the focus distances to the blur, which absorbs an aperture error.
        self._is_calibrated = all(plane.gain and plane.scale for plane in rig.planes)
        self._f_number, self._checks_aperture = rig.lens.f_number, options.check_aperture
        corners_m = APERTURE_CORNERS * rig.lens.aperture_m
        targets = self._lay_out(corners_m, options, self._range, reach=width)
        self._for_depth = self._stack()
        self._field = lru_cache(1)(lambda: Synthesizer(self._for_views, targets, width))
        self._view = lru_cache(1)(lambda target: Synthesizer(self._for_views, np.array([target]), width))
        if self._backend.on_gpu:  # Engines take minutes, so a GPU builds all now. A CPU can wait for need.
            self._field()

    def _stack(self) -> Stack:
        return open_stack(self._optics, self.pinhole.size, self._range, self._model, self._backend, self._registering)

    @cached_property
    def _for_views(self) -> Stack:
        return self._stack()

    @property
    def network_s(self) -> float:
        """See ``RigPipeline``."""
        return self._for_depth.network_s

    def load(self, views: Views) -> None:
        """See ``RigPipeline``."""
        self._for_depth.load(views)
        self.problem, self.warning = self._for_depth.problem, ""
        if self.problem or not self._checks_aperture:
            return
        fit = self._aperture_monitor.check_planes(self._for_depth.get_aligned_planes())
        if fit.is_contradicted:
            self.problem = (
                f"the blur fits an aperture of f/{self._f_number / fit.ratio:.2g}, but the rig file's f_number is "
                f"{self._f_number:g}. Correct f_number, or else focal_length, pixel_pitch or the focus distances"
            )
        elif not (fit.is_confirmed or self._is_calibrated):
            cause = "this scene does not" if len(views) >= MIN_PLANE_COUNT else "two planes cannot"
            self.warning = (
                f"The aperture (f_number {self._f_number:g}) is unverified, as {cause} show it. Depth is only as true "
                "as that value, and confidence is lowered. Run 'lfp calibrate' on this camera."
            )

    def _maps(self) -> DisparityMaps:
        disparity, *probabilities = self._for_depth.maps()
        factor = np.float32(0 if self.problem else _UNVERIFIED_CONFIDENCE if self.warning else 1)
        return DisparityMaps(disparity, *(probability * factor for probability in probabilities))

    def colour(self) -> NDArray[np.uint8]:
        """The loaded frame's all-in-focus image."""
        return self._for_depth.all_in_focus()

    def hold(self, views: Views) -> None:
        """See ``RigPipeline``."""
        self._for_views.load(views)

    def _synthesizer(self, target: tuple[float, ...] | None) -> Synthesizer:
        return self._view(target) if target else self._field()
