"""Running Huang's network, on the few stacks that its weights are for."""

import numpy as np

from lf_perception.errors import InputError
from lf_perception.geometry.grids import DENSE_SIDE, benchmark_focus
from lf_perception.inference.contract import Backend, Call
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.stack import Optics, Stack
from lf_perception.pipeline.validity import DisparityMaps
from lf_perception.pipeline.witness import own_model, witnessed

_TOLERANCE_PX = 0.5
"""How far a plane may be from its place, in blur."""


def _check_planes(optics: Optics, counts: list[int]) -> None:
    blur_px = np.sort(optics.focus - optics.focus.mean())[::-1] * optics.aperture_width
    if (
        len(blur_px) in counts
        and optics.aperture_shape == "square"
        and np.abs(blur_px - benchmark_focus(len(blur_px)) * DENSE_SIDE).max() <= _TOLERANCE_PX
    ):
        return
    known = " or ".join(
        f"{count} planes evenly from {benchmark_focus(count)[-1]:g} to {benchmark_focus(count)[0]:g}"
        for count in counts
    )
    raise InputError(
        f"Huang's network (preset paper) is tied to the stacks that it was trained on: {known}, through a square "
        f"aperture of {DENSE_SIDE}. On that scale this stack has {len(blur_px)} planes at "
        f"{', '.join(f'{place:.2g}' for place in (blur_px[::-1] / DENSE_SIDE).round(3) + 0)}, "
        f"through a {optics.aperture_shape}. "
        "Choose the preset fast or quality, which take any stack."
    )


class HuangStack(Stack):
    """The network gives the disparity. The sharp image and the views are those of ``fast``."""

    def __init__(
        self,
        optics: Optics,
        size: tuple[int, int],
        disparity_range: tuple[float, float],
        model: ModelFolder,
        backend: Backend,
        registering: bool,
    ) -> None:
        _check_planes(optics, model.architecture["planes"])
        super().__init__(optics, size, disparity_range, own_model(model), backend, registering)
        self._found = backend.allocate((1, 1, *self.shape), np.float32)
        call = Call(
            model.graphs[f"depth_{len(optics.focus)}"],
            {"views": self.views, "gains": self.gains},
            {"disparity": self._found},
        )
        self._regress = backend.plan([call], downloads=[self._found])

    def maps(self) -> DisparityMaps:
        """See ``Stack``."""
        witness, optics = super().maps(), self._optics
        self.timed(self._regress)
        found = self.cropped(self._found)[0] * (DENSE_SIDE / optics.aperture_width) + float(optics.focus.mean())
        return witnessed(found.clip(*self.disparity_range), witness, self.tolerance)


def open_stack(
    optics: Optics,
    size: tuple[int, int],
    disparity_range: tuple[float, float],
    model: ModelFolder,
    backend: Backend,
    registering: bool,
) -> Stack:
    """The kind of stack that runs this model."""
    return (HuangStack if model.network else Stack)(optics, size, disparity_range, model, backend, registering)
