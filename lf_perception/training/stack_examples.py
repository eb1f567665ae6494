"""Examples for the focal networks: some planes of a stack, and all that goes wrong in real cameras.

Lengths on the aperture are in aperture widths, so disparity is in pixels of blur.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.geometry.cross_blur import FocusSweep, plan_focus_sweep
from lf_perception.geometry.optics import Aperture, transfer
from lf_perception.imaging.light_field import LightField
from lf_perception.simulation import textures
from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.light_fields import log_uniform, random_light_field
from lf_perception.simulation.stacks import shift_and_add
from lf_perception.training.fields import grey, random_symmetry

SIZE = 128
_SCENE_SIZE = np.array([192, 160])
_PLANES = 7
_TARGETS = 4
_CROWDED_SHARE = 0.6


@dataclass(frozen=True)
class Stack:
    """Planes, and the sharp views behind them."""

    planes: NDArray[np.uint8]
    """(N, H, W, 3)."""
    focus: NDArray[np.float64]
    shape: str
    sharp: LightField
    """The view from the aperture's centre, then some from elsewhere on it."""

    @property
    def outlines(self) -> int:
        """A count of the steps in disparity."""
        assert self.sharp.disparity is not None
        return int((np.abs(np.diff(self.sharp.disparity[0, ::4, ::4])) > 4).sum())


def _flawed(aperture: Aperture, rng: Generator) -> Aperture:
    """Darker or brighter towards the rim, a little oval, and not quite the stated width."""
    shares = aperture.shares * np.exp(rng.normal(0, 1.2) * (aperture.points**2).sum(1))
    shares /= shares.sum()
    spread = (aperture.shares @ aperture.points**2).sum() / (shares @ aperture.points**2).sum()
    return replace(aperture, points=aperture.points * np.sqrt(spread) * rng.normal(1, 0.03, 2), shares=shares)


def simulated_stack(rng: Generator) -> Stack:
    """Seven planes through a real lens, or added up from a grid of views as a light-field camera's are."""
    added = rng.random() < 0.45
    shape = "square" if rng.random() < (0.9 if added else 0.15) else "disc"
    count = 9 if added and rng.random() < 0.85 else 7
    aperture = Aperture.sampled(shape, count)
    spacing = float(count) if added and rng.random() < 0.7 else log_uniform(rng, 1, 14) * rng.choice([1, 1.2])
    spacing = rng.uniform(6, 16) if spacing < 4 and rng.random() < 0.4 else spacing
    steps = np.arange(_PLANES) - _PLANES // 2 + rng.normal(0, 0.15, _PLANES) * (spacing != count)
    span = min(spacing * (_PLANES - 1) * rng.uniform(0.35, 1.2), 76)
    focus = spacing * steps + rng.uniform(-0.8, 0.8) * spacing
    if not added and rng.random() < 0.4:
        aperture = _flawed(aperture, rng)

    margin = int(np.abs(focus).max() * 0.4) + 1
    places = np.concatenate([np.zeros((1, 2)), rng.uniform(-0.42, 0.42, (_TARGETS, 2)), aperture.points])
    width, height = (_SCENE_SIZE + 2 * margin).tolist()
    field = random_light_field(
        rng, places, (width, height), span, -focus[_PLANES // 2], crowded=rng.random() < _CROWDED_SHARE
    )
    assert field.disparity is not None
    focus -= focus[_PLANES // 2]
    first = 1 + _TARGETS
    planes = shift_and_add(
        LightField(field.views[first:], places[first:], field.disparity[first:]),
        focus.tolist(),
        aperture.shares,
        0 if added else aperture.cell,
        1 if added else float(rng.choice([1, 2.2])),
    )
    inner = slice(margin, -margin)
    sharp = LightField(
        field.views[:first, inner, inner].copy(), places[:first], field.disparity[:1, inner, inner].copy()
    )
    return Stack(planes[:, inner, inner].copy(), focus, shape, sharp)


def simulated_wall(rng: Generator) -> Stack:
    """A textured wall on planes that are far apart. Blurring one picture costs next to nothing.

    Under wide blurs a cluttered room has few plain patches, too few to learn precision from.
    """
    shape, gap = "disc" if rng.random() < 0.8 else "square", rng.uniform(10, 45)
    focus = np.linspace(-0.5, 0.5, rng.choice([2, 3], p=[0.85, 0.15])) * gap
    disparity, side = rng.uniform(-1, 1) * (gap / 2 + 24), textures.SIZE
    tiles = [textures.draw_texture(index) for index in rng.integers(textures.COUNT + 1, size=2).tolist()]
    enlarged = cv2.resize(tiles[0][: (part := int(side / log_uniform(rng, 1, 4))), :part], (side, side))
    pattern = enlarged + tiles[1] * rng.random()
    picture = ((pattern - pattern.mean((0, 1))) * log_uniform(rng, 0.15, 1.2) + rng.uniform(0.25, 0.7)).clip(0, 1)
    frequencies = np.stack(np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side)), -1)
    passed = transfer(shape, disparity - focus, frequencies.reshape(-1, 2)).reshape(-1, 1, *frequencies.shape[:2])
    gamma = rng.choice([1, 2.2])
    waves = np.fft.rfft2(picture.transpose(2, 0, 1) ** gamma) * passed.astype(np.float32)
    planes = np.fft.irfft2(waves).transpose(0, 2, 3, 1).clip(0, 1) ** (1 / gamma)
    truth = np.full((1, side, side), disparity, np.float32)
    sharp = LightField(np.rint(picture[None] * 255).astype(np.uint8), np.zeros((1, 2)), truth)
    return Stack(np.rint(planes * 255).astype(np.uint8), focus, shape, sharp)


def own_stack(field: LightField, disparity_range: tuple[float, float]) -> Stack | None:
    """A patch of the user's light field, added up around its first view. None if that has no true disparity."""
    if field.disparity is None or np.isnan(field.disparity[0]).all():
        return None
    offsets = field.positions - field.positions[0]
    steps = np.linalg.norm(offsets[1:], axis=1).min()
    reach = min(-offsets.min(0).max(), offsets.max(0).min())
    inside = np.abs(offsets).max(1) <= reach
    if reach < steps:
        return None
    width = 2 * reach + steps
    views, places = field.views[inside], offsets[inside] / width
    focus = np.linspace(*disparity_range, _PLANES) * width
    sharp = LightField(views[: 1 + _TARGETS], places[: 1 + _TARGETS], field.disparity[:1] * np.float32(width))
    return Stack(shift_and_add(LightField(views, places), focus.tolist()), focus, "square", sharp)


def _some_planes(rng: Generator) -> NDArray[np.int64]:
    kind = rng.random()
    if kind < 0.45:
        gap = rng.choice([1, 2, 3, 4], p=[0.15, 0.5, 0.25, 0.1])
        first = np.clip(round(rng.normal(_PLANES // 2 - gap / 2, 0.7)), 0, _PLANES - 1 - gap)
        return np.array([first, first + gap])
    return np.sort(rng.permutation(_PLANES)[: rng.integers(3, _PLANES) if kind < 0.62 else _PLANES])


def photograph(stack: Stack, rng: Generator) -> Stack:
    """A patch of some of the planes, turned and mirrored, through flawed sensors. The sharp views have no noise."""
    chosen, count = (
        _some_planes(rng) if len(stack.focus) == _PLANES else np.arange(len(stack.focus)),
        len(stack.sharp.views),
    )
    top, left = rng.integers(0, np.subtract(stack.planes.shape[1:3], SIZE) + 1)
    patch = slice(None), slice(top, top + SIZE), slice(left, left + SIZE)
    assert stack.sharp.disparity is not None
    views = np.concatenate([stack.sharp.views[patch], stack.planes[patch][chosen]])
    turned = random_symmetry(LightField(views, stack.sharp.positions, stack.sharp.disparity[patch]), rng)
    views, focus = np.ascontiguousarray(grey(turned.views) if rng.random() < 0.1 else turned.views), stack.focus[chosen]
    if rng.random() < 0.55:
        lens = Flaws(gain=rng.uniform(0.5, 1.15), blur_px=float(rng.choice([0, 0, rng.uniform(0.3, 1.2)])))
        noise, mismatch = log_uniform(rng, 0.001, 0.02), rng.choice([0, 0.3, 1], p=[0.5, 0.3, 0.2])
        sensor = replace(lens, noise=noise, noise_grain_px=float(rng.choice([0, 0.7])))
        cameras = [lens] * count + [
            replace(
                sensor,
                gain=lens.gain * rng.normal(1, 0.015 * mismatch),
                noise=noise * rng.uniform(0.8, 1.25),
                misalignment_px=tuple(rng.normal(0, 0.35 * mismatch, 3)),
            )
            for _ in chosen
        ]
        views = np.stack([camera.apply(view, rng) for camera, view in zip(cameras, views, strict=True)])
    return Stack(views[count:], focus, stack.shape, replace(turned, views=views[:count]))


def search_range(stack: Stack, rng: Generator, cut_share: float) -> tuple[float, float]:
    """Usually wider than the scene, but sometimes too narrow."""
    assert stack.sharp.disparity is not None
    low, high = np.nanquantile(stack.sharp.disparity[0, ::4, ::4], (0.003, 0.997)).clip(-50, 50)
    span = max(high - low, np.ptp(stack.focus), 3)
    if rng.random() < cut_share:
        cut = rng.uniform(low - 0.3 * span, high + 0.3 * span)
        return (cut, max(high, cut + span)) if rng.random() < 0.6 else (min(low, cut - span), cut)
    low, high = min(low, stack.focus[0]), max(high, stack.focus[-1])
    # Often far wider than the scene, or the network would learn to put a blank background at the range's end.
    room = max(min(80, 5 * span) - (high - low), 0)
    margins = rng.dirichlet((2, 2)) * room * (rng.uniform(0.6, 1) if rng.random() < 0.65 else rng.uniform(0, 0.3))
    return low - margins[0], high + margins[1]


def _make_featureless(views: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """A covered lens, a blank wall, a saturated frame or pure noise."""
    level = rng.choice([0, 255, rng.uniform(0, 255), rng.uniform(0, 255)]) * rng.uniform(0.8, 1.2, 3)
    ramp = np.linspace(-1, 1, views.shape[2])[:, None] * rng.choice([0, 0.1]) * rng.normal()
    blank = np.broadcast_to((level * (1 + ramp)).clip(0, 255).astype(np.uint8), views.shape[1:]).copy()
    mismatch, noise = float(rng.choice([0, 1])), float(rng.choice([0, log_uniform(rng, 0.002, 0.5)], p=[0.15, 0.85]))
    return np.stack([Flaws.random(rng, mismatch, noise).apply(blank, rng) for _ in views])


def depth_example(
    stack: Stack, rng: Generator, spacing_px: float
) -> tuple[NDArray[np.uint8], FocusSweep, NDArray[np.float32]]:
    """Planes, their sweep, and the truth in its units: NaN where unknown, infinite where nothing can be measured."""
    stack = photograph(stack, rng)
    assert stack.sharp.disparity is not None
    sweep = plan_focus_sweep(stack.focus, search_range(stack, rng, 0.1), stack.shape, spacing_px)
    planes, truth = stack.planes, stack.sharp.disparity[0] / np.float32(sweep.unit_px)
    mishap = rng.random()
    if mishap < 0.02:
        planes, truth[:] = _make_featureless(planes, rng), np.inf
    elif mishap < 0.03:  # Something moved between the frames of a sweep.
        planes = np.stack([np.roll(plane, rng.integers(-12, 13, 2), (0, 1)) for plane in planes])
        truth[:] = np.inf
    elif mishap < 0.1:  # Images are padded on the right and below by repeating their edge.
        rows, columns = truth.shape - rng.integers(0, 32, 2)
        planes[:, rows:], truth[rows:] = planes[:, rows - 1 : rows], np.nan
        planes[:, :, columns:], truth[:, columns:] = planes[:, :, columns - 1 : columns], np.nan
    return planes, sweep, truth
