"""The graphs of the papers' networks. docs/models.md lists every input and output."""

from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.epinet import MARGIN_PX, EpiModel
from lf_perception.networks.focal_graphs import evened_planes
from lf_perception.networks.graphs import as_bytes, chosen_images
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.layers import luma_of, sample, shifted_grid
from lf_perception.networks.liu import LiuModel


class LiuDepth(nn.Module):
    """A target's disparity."""

    outputs: tuple[str, ...] = ("disparity",)

    def __init__(self, model: LiuModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, views: Tensor, cameras: Tensor, offsets: Tensor, ends: Tensor) -> tuple[Tensor, ...]:
        """``cameras`` are in the order of ``nearest_first``."""
        return (self.model.synthesis(chosen_images(views, cameras), offsets, ends).disparity,)


class LiuSynthesize(LiuDepth):
    """What the refinement takes of a target, or the finished view if the model has no refinement."""

    def __init__(self, model: LiuModel) -> None:
        super().__init__(model)
        self.outputs = ("fused", "described") if model.refinement else ("image",)

    def forward(self, views: Tensor, cameras: Tensor, offsets: Tensor, ends: Tensor) -> tuple[Tensor, ...]:
        """See ``LiuDepth``."""
        target, refinement = self.model.synthesis(chosen_images(views, cameras), offsets, ends), self.model.refinement
        return (target.fused, refinement.describe(target)) if refinement else (as_bytes(target.fused),)


class LiuRefine(nn.Module):
    """All views of a grid."""

    outputs = ("image",)

    def __init__(self, model: LiuModel) -> None:
        super().__init__()
        assert model.refinement is not None
        self.refinement, self.channels = model.refinement, model.architecture.width

    def forward(self, fused: Tensor, described: Tensor) -> Tensor:
        """Each has the grid's rows and columns as its first two axes."""
        return as_bytes(fused.flatten(0, 1) + self.refinement(described))


class HuangDepth(nn.Module):
    """Disparity in pixels per step, from the middle of the planes' focus."""

    outputs = ("disparity",)

    def __init__(self, model: HuangModel, planes: int) -> None:
        super().__init__()
        self.network, self.images = model.networks[str(planes)], planes

    def forward(self, views: Tensor, gains: Tensor) -> Tensor:
        """The nearest focus comes first."""
        return self.network(evened_planes(views, gains)[None])


class EpiDepth(nn.Module):
    """The centre view's disparity in pixels per step, less the shift."""

    outputs = ("disparity",)

    def __init__(self, model: EpiModel) -> None:
        super().__init__()
        self.network = model

    def forward(self, views: Tensor, streams: Tensor, shifts: Tensor) -> Tensor:
        """``streams`` (36,) picks the views, and ``shifts`` (36, 2) moves each by whole pixels to centre the range."""
        grey = luma_of(chosen_images(views, streams))
        grid = shifted_grid(grey.new_ones(1, 1, 1), shifts, (grey.shape[2], grey.shape[3]), 1)
        return self.network(functional.pad(sample(grey, grid, "nearest")[:, 0, 0][None], (MARGIN_PX,) * 4, "replicate"))
