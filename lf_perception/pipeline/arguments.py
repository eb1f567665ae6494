"""The checks on what callers give a reconstructor."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.optics import APERTURE_SHAPES, LEAST_BLUR_PX, MAX_BLUR_PX, MAX_PLANES
from lf_perception.geometry.rig import MAX_PIXELS

MAX_TARGETS = 1089
MAX_PARALLAX_PX = 512
MAX_SWEEP_CELLS = 150_000_000
"""Quarter-size pixels times planes times partners. The sweep takes about 70 bytes for each."""
MAX_VIEW_BYTES = 4 * 2**30


def _numbers(values: object, name: str, form: str) -> NDArray[np.float64]:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be {form}: {error}.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be {form}, but holds NaN, infinity or None.")
    return array


def pair(values: object, name: str) -> NDArray[np.float64]:
    """Two finite numbers."""
    array = _numbers(values, name, "two numbers")
    if array.shape != (2,):
        raise InputError(f"{name} must be two numbers, not an array of shape {array.shape}.")
    return array


def points(values: ArrayLike, name: str, limit: int) -> NDArray[np.float64]:
    """From 1 to ``limit`` pairs."""
    array = _numbers(values, name, "a list of (x, y) pairs")
    if array.ndim != 2 or array.shape[1] != 2 or not len(array):
        raise InputError(f"{name} must be a list of one or more (x, y) pairs, not an array of shape {array.shape}.")
    if len(array) > limit:
        raise InputError(f"{name} has {len(array)} entries, and the limit is {limit}. Use fewer.")
    return array


def camera_positions(values: ArrayLike, limit: int) -> NDArray[np.float64]:
    """Distinct places."""
    positions = points(values, "positions", limit)
    for a, b in itertools.combinations(range(len(positions)), 2):
        if np.abs(positions[a] - positions[b]).max() <= 1e-6 * np.ptp(positions, axis=0).max():
            raise InputError(f"positions {a} and {b} are the same, {positions[a].tolist()}. Give each camera its own.")
    return positions


def image_size(size: Any) -> tuple[int, int]:
    """Width and height."""
    try:
        width, height = (operator.index(side) for side in size)
    except (TypeError, ValueError) as error:
        raise InputError(f"size must be two whole numbers, (width, height), not {size!r}.") from error
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InputError(f"size must be positive and at most {MAX_PIXELS} pixels (4096x3072), not {width}x{height}.")
    return width, height


def _ordered(values: object) -> tuple[float, float]:
    low, high = pair(values, "disparity_range").tolist()
    if low >= high:
        raise InputError(f"disparity_range must be (low, high) with low below high, not ({low:g}, {high:g}).")
    return low, high


def disparity_limits(values: object, positions: NDArray[np.float64]) -> tuple[float, float]:
    """Least and greatest disparity, which the cameras' spacing must not turn into too much parallax."""
    low, high = _ordered(values)
    baseline = float(np.ptp(positions, axis=0).max())
    if (high - low) * baseline > MAX_PARALLAX_PX:
        raise InputError(
            f"disparity_range ({low:g}, {high:g}) over a baseline of {baseline:g} is {(high - low) * baseline:.0f} px "
            f"of parallax, and the limit is {MAX_PARALLAX_PX}. Disparity is in pixels per unit of position: check the "
            "units, narrow the range, or shrink the images."
        )
    return low, high


def aperture(width: object, shape: object) -> tuple[float, str]:
    """A positive width and a known shape."""
    number = _numbers(width, "aperture_width", "a number above 0")
    if number.shape or number <= 0:
        raise InputError(f"aperture_width must be a number above 0, not {width!r}.")
    if str(shape).lower() not in APERTURE_SHAPES:
        raise InputError(f"aperture_shape must be {' or '.join(APERTURE_SHAPES)}, not {shape!r}.")
    return float(number), str(shape).lower()


def focus_and_range(values: ArrayLike, limits: object, width: float) -> tuple[NDArray[np.float64], tuple[float, float]]:
    """Distinct planes and a range, which the aperture's ``width`` must turn into blur that can be measured."""
    focus, (low, high) = _numbers(values, "focus", "a list of disparities"), _ordered(limits)
    if focus.ndim != 1 or not 2 <= len(focus) <= MAX_PLANES:
        raise InputError(f"focus must list 2 to {MAX_PLANES} disparities, not an array of shape {focus.shape}.")
    for a, b in itertools.combinations(range(len(focus)), 2):
        if abs(focus[a] - focus[b]) <= 1e-6 * np.ptp(focus):
            raise InputError(f"focus {a} and {b} are the same, {focus[a]:g}. Give each plane its own, or drop one.")
    units = "Blur is aperture_width times disparity: check their units"
    if (between_px := np.ptp(focus) * width) < LEAST_BLUR_PX:
        raise InputError(
            f"The planes differ by {between_px:.2g} px of blur, and depth needs {LEAST_BLUR_PX:g} or more. {units}, "
            "or spread the planes."
        )
    if (span_px := np.ptp([*focus, low, high]) * width) > MAX_BLUR_PX:
        raise InputError(
            f"focus and disparity_range span {span_px:.0f} px of blur, and the limit is {MAX_BLUR_PX}. {units}, "
            "narrow the range, or shrink the images."
        )
    return focus, (low, high)


def viewpoints(
    places: NDArray[np.float64], name: str, positions: NDArray[np.float64], span: float
) -> NDArray[np.float64]:
    """Places (N, 2) near enough to the cameras to be seen from them, given the ``span`` of disparity."""
    reach = np.abs(places[:, None] - positions).max(2).min(1)
    if reach.max() * span > 2 * MAX_PARALLAX_PX:
        raise InputError(
            f"{name} {places[reach.argmax()].tolist()} is {reach.max() * span:.0f} px of parallax from the nearest "
            f"camera, and the limit is {2 * MAX_PARALLAX_PX}. Give it in the same unit as the positions."
        )
    return places


def targets(
    values: ArrayLike, positions: NDArray[np.float64], size: tuple[int, int], span: float
) -> NDArray[np.float64]:
    """Viewpoints whose views fit in memory."""
    places = viewpoints(points(values, "targets", MAX_TARGETS), "target", positions, span)
    if (needed := len(places) * size[0] * size[1] * 3) > MAX_VIEW_BYTES:
        raise InputError(
            f"{len(places)} views of {size[0]}x{size[1]} take {needed / 2**30:.1f} GiB, and the limit is "
            f"{MAX_VIEW_BYTES // 2**30}. Ask for fewer or smaller views."
        )
    return places


def frame(
    views: Any, count: int, size: tuple[int, int], name: str = "views", each: str = "position"
) -> list[NDArray[np.uint8]]:
    """``count`` images, each (H, W, 3) or (H, W, 1)."""
    width, height = size
    wanted = f"({count}, {height}, {width}, 3) RGB or ({count}, {height}, {width}) grey"
    if not isinstance(views, np.ndarray | list | tuple) or getattr(views, "ndim", 1) == 0:
        raise InputError(f"{name} must be a uint8 array of shape {wanted}, not {type(views).__name__}.")
    images = [np.asarray(view) for view in views]
    shapes = {image.shape for image in images}
    if len(images) != count or not shapes <= {(height, width), (height, width, 1), (height, width, 3)}:
        given = (len(images), *shapes.pop()) if len(shapes) == 1 else f"{len(images)} images of shapes {sorted(shapes)}"
        raise InputError(f"{name} must have shape {wanted}, one for each {each}, not {given}. size is (width, height).")
    if wrong := {str(image.dtype) for image in images} - {"uint8"}:
        raise InputError(f"{name} must be uint8, not {', '.join(wrong)}. Scale them to 0..255 and convert them.")
    return [image.reshape(height, width, -1) for image in images]
