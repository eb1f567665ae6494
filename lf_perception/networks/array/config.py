"""The sizes of the array disparity network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DisparityConfig:
    """Everything that determines the shapes of a ``DisparityNetwork``'s weights."""

    stride: int
    """Of the cost volume along x, y and disparity, in pixels. The fine stages run at half of it."""
    fine_width: int
    """Channels of the per-camera features at ``stride / 2``."""
    feature_width: int
    """Channels of the per-camera features at ``stride``."""
    descriptor_width: int
    encoder_blocks: int
    state_width: int
    """Channels of the refiners at ``stride``."""
    context_widths: tuple[int, ...]
    """Channels of the context U-Net at 2, 4, ... times ``stride``, down to 32 px."""
    volume_widths: tuple[int, ...]
    lookup_dilations: tuple[int, ...]
    """One lookup refiner for each: the distance of its neighbour candidates, in cells."""
    photometric_dilations: tuple[int, ...]
    """The same for the photometric refiners."""
    photometric_width: int
    """Channels of the refiners at ``stride / 2``."""


DISPARITY_CONFIGS = {
    "fast": DisparityConfig(8, 16, 32, 16, 1, 48, (64, 96), (24, 48), (1,), (1,), 32),
    "quality": DisparityConfig(4, 24, 48, 32, 2, 64, (96, 128, 160), (32, 48, 64), (4, 2, 1), (2, 1), 32),
}
