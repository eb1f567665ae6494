"""The presets: networks of given sizes, for each kind of camera."""

from dataclasses import dataclass

from torch import Tensor, nn

from lf_perception.networks.array.config import DISPARITY_CONFIGS, DisparityConfig
from lf_perception.networks.array.network import DisparityNetwork
from lf_perception.networks.blender import Blender
from lf_perception.networks.epinet import EpiModel
from lf_perception.networks.focal_depth import FocalDepthNetwork
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.liu import LiuModel
from lf_perception.networks.renderer import Renderer
from lf_perception.networks.sharpener import Sharpener, Uncoverer
from lf_perception.networks.surfaces import disparity_bounds
from lf_perception.networks.warping import Sources, despeckled, grown, interpolated


@dataclass(frozen=True)
class Architecture:
    """Everything that decides the shapes of a camera array's networks, and how they are run."""

    disparity: DisparityConfig
    partners: int
    """The most cameras that one camera is matched with."""
    zoom: int
    """Enlargement of a light-field camera's images for matching."""
    fractions: int
    """Colours are interpolated at this many places for each pixel, along each axis."""
    render_width: int
    """Of the network that mends a view; 0 is none."""
    render_dilations: tuple[int, ...]
    pair_share: float
    """If two sources have this much of a view's prior weight, the others are not read. Above 1 is never."""
    cell_px: int = 8
    """Size of the cells through which a view's rays are marched."""


@dataclass(frozen=True)
class FocalArchitecture:
    """The same for focal stacks."""

    search_radii: tuple[int, ...]
    source_width: int
    render_width: int
    weigh_dilations: tuple[int, ...]
    correct_dilations: tuple[int, ...]
    retest: bool
    cell_px: int
    width: int
    """Of the core's passes and of the sharpener."""
    sharpen_dilations: tuple[int, ...]
    stride: int
    """2 reads the finest detail at every other pixel."""
    borrowing: tuple[int, ...]
    """The passes before which pixels may take the disparity of others that look like them."""
    spacing_px: float
    """The most blur between two candidate disparities."""


_SMALL, _LARGE = (16, 16, (1,), (1,), False, 8), (32, 48, (1, 2, 1), (1, 2, 1), True, 4)
PRESETS = {
    "fast": Architecture(
        DISPARITY_CONFIGS["fast"], partners=4, zoom=1, fractions=4, render_width=0, render_dilations=(), pair_share=0.9
    ),
    "quality": Architecture(
        DISPARITY_CONFIGS["quality"],
        partners=6,
        zoom=2,
        fractions=6,
        render_width=32,
        render_dilations=(1, 2, 1, 2),
        pair_share=2.0,
    ),
}
FOCAL_PRESETS = {
    "fast": FocalArchitecture(
        (5, 0), *_SMALL, width=16, sharpen_dilations=(2,), stride=2, borrowing=(), spacing_px=4.5
    ),
    "quality": FocalArchitecture(
        (7, 0, 3, 0), *_LARGE, width=32, sharpen_dilations=(1, 2, 3, 1), stride=1, borrowing=(1, 2), spacing_px=3
    ),
}


class Model(nn.Module):
    """The weights of a camera array's model folder."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.depth = DisparityNetwork(architecture.disparity)
        self.blender = Blender(architecture.render_width, architecture.render_dilations, architecture.cell_px)

    def sources(self, pixels: Tensor, disparity: Tensor) -> Sources:
        """From packed ``pixels`` (S, H, W)."""
        a = self.architecture
        disparity = despeckled(grown(disparity))
        colours = interpolated(pixels, [step / a.fractions for step in range(a.fractions)])
        return Sources(colours, disparity, disparity_bounds(disparity, a.cell_px))


class FocalModel(nn.Module):
    """The weights of a focal camera's model folder."""

    def __init__(self, architecture: FocalArchitecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.depth = FocalDepthNetwork(a.search_radii, a.width, a.stride, a.borrowing)
        self.sharpener = Sharpener(a.width, a.sharpen_dilations, fine=a.stride == 1)
        self.uncoverer = Uncoverer(a.width)
        self.renderer = Renderer(a.source_width, a.render_width, a.weigh_dilations, a.correct_dilations, a.retest)


AnyModel = Model | FocalModel | LiuModel | HuangModel | EpiModel
