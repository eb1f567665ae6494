"""Each plane's scale, offset, gain and true focus, from stacks of a flat target at known distances."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.blur import Spectra, fit_focus
from lf_perception.errors import InputError
from lf_perception.geometry.focal_rig import FocalRig, Plane
from lf_perception.geometry.rectification import Rectifier
from lf_perception.imaging.motion import find_moves

Stacks = Mapping[float, Sequence[NDArray[np.uint8]]]
"""Raw planes, in the rig's order, by the target's distance in metres."""
_PATCH_PX = 256
_VAGUE_PX = 2.0


def _with(rig: FocalRig, planes: Sequence[Plane]) -> FocalRig:
    return FocalRig.of(rig.name, rig.depth_range_m, rig.lens, rig.size, planes)


def _aligned(rig: FocalRig, stacks: Stacks) -> tuple[list[list[NDArray[np.uint8]]], float, NDArray[np.float64]]:
    """The stacks as the rig now aligns them, its pixels of blur per unit of inverse depth, and its planes' focus."""
    rectifier = Rectifier(rig)
    aligned = [[rectifier.rectify(index, plane) for index, plane in enumerate(stack)] for stack in stacks.values()]
    return aligned, rig.lens.aperture_m * rectifier.pinhole.fx, 1 / np.array([plane.focus_m for plane in rig.planes])


def _fit_geometry(rig: FocalRig, stacks: Stacks) -> FocalRig:
    aligned, width, focus = _aligned(rig, stacks)
    order, lead = np.argsort(-focus), rig.planes[rig.lead].pinhole(rig.lens, rig.size)
    found = [
        find_moves([stack[i] for i in order], -np.diff(focus[order]).min() * width, wary=False) for stack in aligned
    ]
    planes, axis = list(rig.planes), np.array([lead.cx, lead.cy, 1])
    for index, moves in zip(order[1:], list(zip(*found, strict=True))[1:], strict=True):
        if not (seen := [move for move in moves if move.variance_px2 < _VAGUE_PX**2]):
            raise InputError(
                f"{planes[index].name} could not be matched with the other planes. Fill the view with a target that "
                "has both coarse and fine texture, and keep it still."
            )
        matrix = np.average([move.matrix for move in seen], 0, [1 / move.variance_px2 for move in seen])
        moved, own = matrix @ axis, planes[index].pinhole(rig.lens, rig.size)
        zoom = math.sqrt(np.linalg.det(matrix) / moved[2] ** 3)
        offset_px = planes[index].offset_px + (moved / moved[2] - axis)[:2] * own.fx / lead.fx
        scale = own.fx * zoom / rig.lens.focal_px(math.inf)
        planes[index] = replace(planes[index], scale=round(scale, 5), offset_px=tuple(offset_px.round(2).tolist()))
    planes[rig.lead] = replace(planes[rig.lead], scale=round(lead.fx / rig.lens.focal_px(math.inf), 5))
    return _with(rig, planes)


def calibrate_planes(rig: FocalRig, stacks: Stacks) -> FocalRig:
    """``rig`` gives the lens and a first guess. The nearest-focused plane keeps its scale and offset."""
    if len(stacks) < 2:
        raise InputError(f"The target is at {len(stacks)} distance. Take two or more, across the working range.")
    rig = _fit_geometry(_fit_geometry(rig, stacks), stacks)
    aligned, width, focus = _aligned(rig, stacks)
    spectra = [Spectra(stack, _PATCH_PX) for stack in aligned]
    focus = fit_focus(spectra, width / np.array(list(stacks)), focus * width, rig.lens.aperture_shape) / width
    if not -2 / width < focus.min() <= focus.max() < 0.95 / rig.lens.focal_length_m:
        raise InputError("No focus fits the blur. Check the target's distances, the planes' order and the lens.")
    gains = np.array([[plane.mean() for plane in stack] for stack in aligned]).sum(0)
    return _with(
        rig,
        [
            replace(plane, focus_m=round(1 / max(inverse, 1e-4), 4), gain=round(gain, 4))
            for plane, inverse, gain in zip(rig.planes, focus.tolist(), (gains / gains.max()).tolist(), strict=True)
        ],
    )
