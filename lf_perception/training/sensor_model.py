"""Turns linear radiance into the images of real cameras. Images are (V, 3, H, W), with values from 0 to 1."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.training.batch_sampler import BatchSampler, Flags, Floats

_BLUR_RADIUS_PX = 3
_JPEG_BLOCK_PX = 8


def _apply_to_examples(
    images: Tensor,
    sampler: BatchSampler,
    is_selected: Flags,
    effect: Callable[[Tensor, Floats], Tensor],
    values: Floats,
) -> None:
    """Replace the views of the selected examples with ``effect(views, values)``. ``values`` has a row for each view."""
    views = sampler.select_views(is_selected)
    if len(views):
        indices = sampler.upload(views)
        images.index_copy_(0, indices, effect(images.index_select(0, indices), values[views]))


def _smooth_binomial(images: Tensor) -> Tensor:
    """Filter with [1, 2, 1] / 4 along both axes. Reflection at the border keeps the phase of a mosaic."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="reflect")
    return functional.avg_pool2d(functional.avg_pool2d(padded, 2, stride=1), 2, stride=1)


def blur_images(images: Tensor, sigma_px: Tensor) -> Tensor:
    """Return ``images`` under Gaussian blurs with standard deviations ``sigma_px`` (V, 1, 1, 1)."""
    taps = torch.arange(-_BLUR_RADIUS_PX, _BLUR_RADIUS_PX + 1, device=images.device)
    kernels = (-0.5 * (taps / sigma_px) ** 2).softmax(-1).expand(-1, 3, -1, -1).reshape(-1, 1, 1, len(taps))
    planes = functional.pad(images, (_BLUR_RADIUS_PX,) * 4, mode="replicate").flatten(0, 1)[None]
    planes = functional.conv2d(planes, kernels, groups=len(kernels))
    return functional.conv2d(planes, kernels.reshape(-1, 1, len(taps), 1), groups=len(kernels)).reshape(images.shape)


def simulate_bayer(images: Tensor, chroma_weight: Tensor) -> Tensor:
    """Sample ``images`` with an RGGB mosaic and demosaic them.

    A ``chroma_weight`` (V, 1, 1, 1) of 0 is bilinear; 1 interpolates red and blue as differences from green.
    """
    rows = torch.arange(images.shape[2], device=images.device)[:, None]
    columns = torch.arange(images.shape[3], device=images.device)
    mosaic = (rows % 2 + columns % 2 == torch.arange(3, device=images.device)[:, None, None]).to(images.dtype)
    green_samples = images[:, 1:2] * mosaic[1]
    green = green_samples + 2 * _smooth_binomial(green_samples) * (1 - mosaic[1])
    guide = chroma_weight * green
    red_blue = guide + 4 * _smooth_binomial((images[:, ::2] - guide) * mosaic[::2])
    return torch.cat([red_blue[:, :1], green, red_blue[:, 1:]], 1)


def _quantize_dct(planes: Tensor, steps: Tensor) -> Tensor:
    """Round the 8x8 DCT of ``planes`` (V, C, H, W) to multiples of ``steps`` (V, 1, 8, 8)."""
    index = torch.arange(_JPEG_BLOCK_PX, device=planes.device, dtype=planes.dtype)
    basis = functional.normalize(torch.cos(index[:, None] * (index + 0.5) * (math.pi / _JPEG_BLOCK_PX)), dim=1)
    basis = torch.kron(basis, basis)
    blocks = functional.pixel_unshuffle(planes.contiguous()[:, :, None], _JPEG_BLOCK_PX)
    steps = steps.flatten(2)[..., None]
    coefficients = (basis @ blocks.flatten(3) / steps).round() * steps
    return functional.pixel_shuffle((basis.T @ coefficients).reshape(blocks.shape), _JPEG_BLOCK_PX)[:, :, 0]


def simulate_jpeg(images: Tensor, quality: Tensor) -> Tensor:
    """Return ``images`` with the losses of 4:2:0 JPEG at ``quality`` (V, 1, 1, 1), from 1 to 100.

    The quantization tables are linear approximations of the standard's.
    """
    height, width = images.shape[2:]
    padded = functional.pad(images.clamp(0, 1), (0, -width % 16, 0, -height % 16), mode="replicate")
    luma = 0.299 * padded[:, :1] + 0.587 * padded[:, 1:2] + 0.114 * padded[:, 2:]
    chroma = functional.avg_pool2d(padded[:, ::2] - luma, 2)
    index = torch.arange(_JPEG_BLOCK_PX, device=images.device)
    frequency, factor = index[:, None] + index, torch.where(quality < 50, 50 / quality, 2 - quality / 50)
    luma = _quantize_dct(luma, ((10 * frequency - 12).clamp(12, 105) * factor).clamp(min=1) / 255)
    # R - Y and B - Y are about 1.6 times Cr and Cb.
    chroma = _quantize_dct(chroma, ((16 * frequency).clamp(17, 99) * factor).clamp(min=1) * (1.6 / 255))
    red, blue = functional.interpolate(chroma, scale_factor=2, mode="bilinear").split(1, 1)
    green = -(0.299 * red + 0.114 * blue) / 0.587
    return (luma + torch.cat([red, green, blue], 1))[..., :height, :width]


def add_glare(images: Tensor, parameters: Tensor) -> Tensor:
    """Add bloom around highlights, a uniform veil and an elliptical flare to linear ``images``.

    ``parameters`` (V, 8, 1, 1) are the strengths of those three, then the flare's x and y (the image spans -1 to 1),
    its two radii and its shear.
    """
    bloom, veil, flare, center_x, center_y, radius_x, radius_y, shear = parameters.split(1, 1)
    highlights = (functional.avg_pool2d(images, 8, ceil_mode=True) - 0.8).clamp(0, 4)
    highlights = functional.avg_pool2d(functional.pad(highlights, (3, 3, 3, 3), mode="replicate"), 5, stride=1)
    highlights = functional.avg_pool2d(highlights, 3, stride=1)
    y = torch.linspace(-1, 1, highlights.shape[2], device=images.device)[:, None] - center_y
    x = torch.linspace(-1, 1, highlights.shape[3], device=images.device) - center_x + shear * y
    glare = bloom * highlights + veil + flare * torch.exp(-((x / radius_x) ** 2) - (y / radius_y) ** 2)
    return images + functional.interpolate(glare, size=images.shape[2:], mode="bilinear")


def _sample_glare_parameters(sampler: BatchSampler) -> Floats:
    low, high = [0, 0, -0.5, -1.2, -1.2, 0.06, 0.2, -1], [0.5, 0.08, 0.8, 1.2, 1.2, 0.8, 2, 1]
    parameters = sampler.rng.uniform(low, high, (sampler.view_count, 8))
    parameters[:, :3] = parameters[:, :3].clip(0) * sampler.log_uniform(0.05, 1)[sampler.view_examples, None]
    return parameters


def _expose_images(radiance: Tensor, sampler: BatchSampler, mean_level: Floats, mismatch: Floats) -> Tensor:
    """Apply exposure, white balance and vignetting, so that each reference has about the linear ``mean_level``."""
    examples, (height, width) = sampler.view_examples, radiance.shape[2:]
    scene_level = (
        radiance[: sampler.example_count, :, ::4, ::4].clamp(max=1).sqrt().mean((1, 2, 3), keepdim=True) ** 2 + 1e-4
    )
    cast_sigma = np.where(sampler.bernoulli(0.1), 0.35, 0.08)
    log_gain = (sampler.rng.normal(size=(sampler.example_count, 3)) * cast_sigma[:, None])[examples]
    log_gain += sampler.sample_deviations(0.3 * mismatch, 1) + sampler.sample_deviations(0.08 * mismatch, 3)
    gain = sampler.upload_factors(mean_level[examples, None] * np.exp(log_gain)) / scene_level[sampler.upload(examples)]
    falloff = (sampler.uniform(0, 0.25) * sampler.bernoulli(0.5))[examples] + sampler.sample_deviations(0.08 * mismatch)
    along_x, along_y = (
        sampler.upload(np.exp(-falloff[:, None] * (positions + sampler.sample_deviations(0.4 * mismatch, 1)) ** 2))
        for positions in (np.linspace(-1, 1, width), np.linspace(-0.6, 0.6, height))
    )
    return (radiance * (gain * along_y[:, None, :, None])).mul_(along_x[:, None, None])


def _add_noise(images: Tensor, sampler: BatchSampler, sigma: Floats) -> None:
    """Add fine luma noise, coarse chroma noise, and fixed-pattern columns and rows that differ between cameras."""
    (view_count, _, height, width), examples = images.shape, sampler.view_examples
    coarse = sampler.sample_noise(view_count, 3, (height + 1) // 2, (width + 1) // 2)
    coarse *= sampler.upload_factors(sigma * sampler.uniform(0, 1.6)[examples])
    images += functional.interpolate(coarse, size=(height, width), mode="bilinear")
    line_sigma = np.stack([sampler.uniform(0, 1) * sampler.bernoulli(chance) for chance in (0.15, 0.05)], 1)
    column_sigma, row_sigma = sampler.upload_factors(line_sigma[examples]).split(1, 1)
    noise = sampler.sample_noise(view_count, 1, height, width)
    noise += sampler.sample_noise(view_count, 1, 1, width) * column_sigma
    noise += sampler.sample_noise(view_count, 1, height, 1) * row_sigma
    images.addcmul_(noise, sampler.upload_factors(sigma))


def apply_sensor_model(radiance: Tensor, sampler: BatchSampler, is_clean: Flags) -> Tensor:
    """Return images for ``radiance``: exposure, glare, blur, tone curve, noise, demosaicing, sharpening and grey.

    An example's cameras share most parameters. Examples for which ``is_clean`` have identical cameras that are sharp,
    well exposed and nearly free of noise.
    """
    examples, is_degraded, upload = sampler.view_examples, ~is_clean, sampler.upload_factors
    mismatch = sampler.uniform(0, 1) ** 2 * sampler.bernoulli(0.8) * is_degraded

    def vary_by_camera(values: Floats, relative_sigma: float) -> Floats:
        return values[examples] * np.exp(sampler.sample_deviations(relative_sigma * mismatch))

    gamma = np.where(sampler.bernoulli(0.15) & is_degraded, sampler.uniform(0.7, 1), sampler.uniform(0.38, 0.7))
    brightness = np.select(  # Underexposed, then with large clipped areas.
        [sampler.bernoulli(0.12) & is_degraded, sampler.bernoulli(0.1) & is_degraded],
        [sampler.log_uniform(0.07, 0.25), sampler.uniform(0.65, 0.95)],
        sampler.uniform(0.28, 0.62),
    )
    images = _expose_images(radiance, sampler, brightness ** (1 / gamma), mismatch)
    glare = _sample_glare_parameters(sampler)
    glare[:, 1:3] *= (brightness ** (1 / gamma) / 0.25)[examples, None]
    has_glare = sampler.bernoulli(0.16) & is_degraded
    _apply_to_examples(images, sampler, has_glare, lambda views, values: add_glare(views, upload(values)), glare)

    sigma_px = sampler.log_uniform(0.3, 1.0) + sampler.bernoulli(0.06) * sampler.uniform(0, 0.8)
    sigma_px = np.where(is_clean, sampler.uniform(0.15, 0.5), sigma_px)
    images = blur_images(images, upload(vary_by_camera(sigma_px, 0.15)))
    images = images.clamp_(1e-8, 1).pow_(upload(vary_by_camera(gamma, 0.06)))
    noise_sigma = sampler.log_uniform(0.001, 0.016) * (1 + 1.5 * sampler.bernoulli(0.08))
    _add_noise(images, sampler, vary_by_camera(np.where(is_clean, sampler.log_uniform(1e-4, 0.003), noise_sigma), 0.2))

    has_bayer, chroma_weight = sampler.bernoulli(0.3) & is_degraded, 1.0 * sampler.bernoulli(0.6)[examples]
    _apply_to_examples(
        images, sampler, has_bayer, lambda views, values: simulate_bayer(views, upload(values)), chroma_weight
    )
    is_sharpened, amount = sampler.bernoulli(0.35) & is_degraded, sampler.uniform(0, 1.8)[examples]
    _apply_to_examples(
        images,
        sampler,
        is_sharpened,
        lambda views, values: views.lerp(_smooth_binomial(views), upload(-values)),
        amount,
    )
    is_grey = sampler.uniform(0, 1) < np.where(is_clean, 0.1, 0.28)
    saturation = sampler.uniform(0.5, 1.2) * ~is_grey
    return torch.lerp(images.mean(1, keepdim=True), images, upload(saturation[examples]))


def compress_images(images: Tensor, sampler: BatchSampler, is_clean: Flags) -> None:
    """Apply JPEG compression, in place, to some of the examples that are not clean."""
    is_compressed, quality = sampler.bernoulli(0.18) & ~is_clean, sampler.uniform(35, 97)[sampler.view_examples]
    _apply_to_examples(
        images,
        sampler,
        is_compressed,
        lambda views, values: simulate_jpeg(views, sampler.upload_factors(values)),
        quality,
    )
