"""Faults that mislead stereo matching. Functions modify ``images`` (V, 3, H, W) and ``disparity_px`` in place."""

from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lf_perception.training.batch_sampler import BatchSampler, Flags

UNMEASURABLE_PX = 1e4
"""The disparity label of a pixel whose distance the images do not contain."""


def _shift_layer(layer: Tensor, shifts_px: Tensor, padding_mode: str) -> Tensor:
    """Return copies (N, C, H, W) of ``layer`` (C, H, W), in which pixel p has moved to ``p - shifts_px`` (N, 2)."""
    height, width = layer.shape[1:]
    x = (torch.arange(width, device=layer.device) + shifts_px[:, 0, None, None] + 0.5) * (2 / width) - 1
    y = (torch.arange(height, device=layer.device)[:, None] + shifts_px[:, 1, None, None] + 0.5) * (2 / height) - 1
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)
    return functional.grid_sample(
        layer.expand(len(grid), -1, -1, -1), grid, padding_mode=padding_mode, align_corners=False
    )


def add_shared_pattern_noise(images: Tensor, sampler: BatchSampler, views: Tensor, shifts_px: Tensor) -> None:
    """Darken ``views`` and add the same pixel and column noise to each, moved by ``-shifts_px`` (N, 2)."""
    rng, (height, width) = sampler.rng, images.shape[2:]
    gain, sigma = np.exp(rng.uniform(np.log([0.03, 1 / 255]), np.log([0.5, 6 / 255]))).tolist()
    pattern = sampler.sample_noise(1, height, width) + rng.uniform(0, 1.2) * sampler.sample_noise(1, 1, width)
    noise = sigma * _shift_layer(pattern, shifts_px, "reflection")
    noise += rng.uniform(0.5, 2.5) / 255 * sampler.sample_noise(*noise.shape)
    images.index_copy_(0, views, images.index_select(0, views).clamp(0, 1) * gain + rng.uniform(0.01, 0.06) + noise)


def _draw_overlay(rng: np.random.Generator, width: int, height: int) -> NDArray[Any]:
    """Return the premultiplied grey level and the opacity (2, H, W) of timestamps and sometimes a crosshair."""
    level, opacity = np.zeros((2, height, width), np.uint8)
    for _ in range(rng.integers(1, 4)):
        fields = rng.integers([0, 1, 1, 0, 0, 0], [40, 13, 29, 24, 60, 60])
        text = "20{:02}-{:02}-{:02} {:02}:{:02}:{:02}".format(*fields)[rng.choice([0, 11]) :]
        text = ("", "", "CAM ", "REC ", "fps 30 ")[rng.integers(5)] + text
        font, font_scale, thickness = cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.35, 1), int(rng.integers(1, 3))
        (text_width, text_height), _ = cv2.getTextSize(text, font, font_scale, thickness)
        x, y = int(rng.uniform(-0.05, 0.7) * width), int(rng.uniform(0.05, 1) * height)
        if rng.random() < 0.35:
            cv2.rectangle(opacity, (x - 3, y - text_height - 3), (x + text_width + 3, y + 4), 255, -1)
        cv2.putText(opacity, text, (x, y), font, font_scale, 255, thickness + int(rng.integers(3)), cv2.LINE_AA)
        cv2.putText(level, text, (x, y), font, font_scale, int(rng.integers(180, 256)), thickness, cv2.LINE_AA)
    if rng.random() < 0.2:
        for layer in (level, opacity):
            cv2.drawMarker(layer, (width // 2, height // 2), 255, cv2.MARKER_CROSS, height // 6)
    level = np.minimum(level, opacity)
    return np.stack([opacity - level if rng.random() < 0.2 else level, opacity]).astype(np.float32) / 255


def add_overlay(images: Tensor, disparity_px: Tensor, sampler: BatchSampler, views: Tensor, shifts_px: Tensor) -> None:
    """Burn the same text into ``views``, moved by ``-shifts_px`` (N, 2), and label its pixels as unmeasurable."""
    layer = sampler.upload(_draw_overlay(sampler.rng, images.shape[3], images.shape[2]))
    level, opacity = _shift_layer(layer, shifts_px.round(), "zeros").split(1, 1)
    images.index_copy_(0, views, images.index_select(0, views) * (1 - opacity) + level)
    is_hidden = functional.max_pool2d(opacity, 3, stride=1, padding=1) > 0.3
    disparity_px.index_copy_(0, views, disparity_px.index_select(0, views).masked_fill(is_hidden, UNMEASURABLE_PX))


def _erase_rectangles(images: Tensor, sampler: BatchSampler, is_erased: Flags) -> None:
    """Fill one rectangle with its mean colour in each view for which ``is_erased``."""
    for view in np.flatnonzero(is_erased).tolist():
        center, half_size = sampler.rng.integers(0, images.shape[2:]), sampler.rng.integers(5, 40, 2)
        (top, left), (bottom, right) = (center - half_size).clip(0).tolist(), (center + half_size).tolist()
        patch = images[view, :, top:bottom, left:right]
        patch.copy_(patch.mean((1, 2), keepdim=True))


def cover_lenses(images: Tensor, sampler: BatchSampler, is_covered: Flags) -> None:
    """Replace each view for which ``is_covered`` with a uniform level and noise."""
    level, sigma = sampler.uniform(-0.1, 1.1), sampler.log_uniform(0.001, 0.3)
    channel_count = np.where(sampler.bernoulli(0.5), 1, 3)
    for view in np.flatnonzero(is_covered).tolist():
        example = sampler.view_examples[view]
        noise = sampler.sample_noise(int(channel_count[example]), *images.shape[2:])
        images[view] = noise * float(sigma[example]) + float(level[example] + sampler.rng.normal(0, 0.02))


def apply_sensor_faults(
    images: Tensor, disparity_px: Tensor, sampler: BatchSampler, is_clean: Flags, false_shifts_px: Tensor
) -> None:
    """Add rare faults to the examples that are not clean.

    Args:
        images: The images of all views.
        disparity_px: (V, 1, H, W). Becomes ``UNMEASURABLE_PX`` under overlays, and in a whole example whose reference
            is covered or that has no usable partner.
        sampler: The batch's random source.
        is_clean: (B,) examples to leave unchanged.
        false_shifts_px: (V, 2) the parallax of a false surface in the search range, for patterns that cameras share.
    """
    examples, rng = sampler.view_examples, sampler.rng
    is_degraded = ~is_clean[examples]
    _erase_rectangles(images, sampler, (rng.random(sampler.view_count) < 0.12) & sampler.is_partner & is_degraded)
    is_unrelated = sampler.bernoulli(0.01)[examples] & sampler.is_partner & is_degraded
    for view in np.flatnonzero(is_unrelated).tolist():
        images[view] = images[view].flip(1, 2)
    is_covered = (sampler.bernoulli(0.016)[examples] | (rng.random(sampler.view_count) < 0.01)) & is_degraded
    cover_lenses(images, sampler, is_covered)

    has_pattern, has_overlay = sampler.bernoulli(0.055) & ~is_clean, sampler.bernoulli(0.04) & ~is_clean
    for example in np.flatnonzero(has_pattern | has_overlay):
        views = sampler.upload(np.flatnonzero(examples == example))
        shifts_px = false_shifts_px[views] * float(rng.random() < 0.7)
        if has_pattern[example]:
            add_shared_pattern_noise(images, sampler, views, shifts_px.round() if rng.random() < 0.6 else shifts_px)
        if has_overlay[example]:
            add_overlay(images, disparity_px, sampler, views, shifts_px)

    usable_partner_counts = np.bincount(examples, sampler.is_partner & ~is_covered & ~is_unrelated)
    is_unmeasurable = (is_covered[: sampler.example_count] | (usable_partner_counts == 0))[examples]
    for view in np.flatnonzero(is_unmeasurable | is_covered | is_unrelated).tolist():
        disparity_px[view].fill_(UNMEASURABLE_PX)
