"""The graphs around ``encode`` and ``depth`` that let them match enlarged images. They have no weights."""

from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.graphs import as_bytes


class EnlargeGraph(nn.Module):
    """Bicubic enlargement of one camera's image."""

    outputs = ("enlarged",)

    def __init__(self, zoom: int) -> None:
        super().__init__()
        self.zoom = zoom

    def forward(self, view: Tensor) -> Tensor:
        """Map (1, H, W, 3) uint8 to (1, zoom H, zoom W, 3)."""
        return as_bytes(functional.interpolate(view.float().permute(0, 3, 1, 2), None, self.zoom, "bicubic"), 1)


class ReduceGraph(nn.Module):
    """Averages the maps of an enlarged image back to the true size."""

    outputs = ("disparity", "confidence")

    def __init__(self, zoom: int) -> None:
        super().__init__()
        self.zoom = zoom

    def forward(self, enlarged_disparity: Tensor, enlarged_confidence: Tensor) -> tuple[Tensor, Tensor]:
        """The tolerances were in enlarged pixels, so the confidence understates the true probabilities."""
        return functional.avg_pool2d(enlarged_disparity, self.zoom), functional.avg_pool2d(
            enlarged_confidence, self.zoom
        )
