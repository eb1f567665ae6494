"""The partner cameras of a batch: their geometry, and reductions over each example's partners."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

BatchLayout = tuple[tuple[int, int], ...]
"""(example count, partner count) of each group of examples, in batch order."""


class PartnerSet(NamedTuple):
    """The P partners of B reference cameras. Examples of one batch may differ in their partner count.

    A reference pixel ``p`` at disparity ``d`` is at ``(p - d * offset_xy) / (1 - d * offset_z)`` in a partner, both
    measured from the image centre. The largest x or y offset of an example is 1, so ``d`` is in pixels on the longest
    baseline. ``offset_z`` is the partner's z over the product of that baseline and the focal length in pixels.
    """

    layout: BatchLayout
    offsets: Tensor
    """(P, 3)."""

    @property
    def example_count(self) -> int:
        """B."""
        return sum(count for count, _ in self.layout)

    def repeat_references(self, values: Tensor) -> Tensor:
        """Map (B, ...) to a tensor that broadcasts to (P, ...)."""
        if self.example_count == 1:
            return values
        groups = zip(values.split([count for count, _ in self.layout]), self.layout, strict=True)
        return torch.cat([group.repeat_interleave(partner_count, 0) for group, (_, partner_count) in groups])

    def _split_groups(self, values: Tensor) -> list[Tensor]:
        if self.example_count == 1:
            return [values[None]]
        groups = values.split([count * partner_count for count, partner_count in self.layout])
        return [group.unflatten(0, shape) for group, shape in zip(groups, self.layout, strict=True)]

    def reduce_sum(self, values: Tensor) -> Tensor:
        """Map (P, ...) to (B, ...) by the sum over each example's partners."""
        return torch.cat([group.sum(1) for group in self._split_groups(values)])

    def reduce_max(self, values: Tensor) -> Tensor:
        """Map (P, ...) to (B, ...) by the maximum over each example's partners."""
        return torch.cat([group.amax(1) for group in self._split_groups(values)])

    def compute_weights(self, rank: int) -> Tensor:
        """Return weights (P, 1, ...) with ``rank`` axes, which grow with the baseline and sum to 1 in an example."""
        weights = self.offsets[:, :2].abs().amax(1) + 0.1
        return (weights / self.repeat_references(self.reduce_sum(weights))).reshape(-1, *[1] * (rank - 1))

    def reduce_mean(self, values: Tensor) -> Tensor:
        """Map (P, ...) to (B, ...) by the mean over each example's partners, weighted by baseline."""
        return self.reduce_sum(values * self.compute_weights(values.dim()))

    def project_cells(self, disparity_px: Tensor, shape: tuple[int, int], stride: int) -> tuple[Tensor, Tensor]:
        """Return the column and row, in cells, at which each partner sees the cells of an (h, w) reference map.

        ``disparity_px`` broadcasts to (B, N, h, w), and both results to (P, N, h, w).
        """
        disparity_px = self.repeat_references(disparity_px)
        offset_x, offset_y, offset_z = self.offsets[:, :, None, None, None].unbind(1)
        scale = 1 / (1 - disparity_px * offset_z)

        def project_axis(positions: Tensor, length: int, offset: Tensor) -> Tensor:
            center = (length - 1) / 2
            return (positions - center - disparity_px * (offset / stride)) * scale + center

        rows, columns = (torch.arange(length, device=disparity_px.device).float() for length in shape)
        return project_axis(columns, shape[1], offset_x), project_axis(rows[:, None], shape[0], offset_y)

    def warp(self, maps: Tensor, centers: Tensor, disparity_px: Tensor, stride: int) -> Tensor:
        """Sample the partners' ``maps`` (P, C, H, W) bilinearly where they see points of the reference.

        Args:
            maps: One value for every ``stride`` pixels.
            centers: The points' (x, y) in the reference, from -1 to 1; broadcasts to (N, h, w, 2).
            disparity_px: (B, N, h, w).
            stride: Pixels for each value of ``maps``.

        Returns:
            (P, C, N, h, w). Points outside a partner's image read its border.
        """
        height, width = maps.shape[2:]
        moves = torch.stack([self.offsets[:, 0] / width, self.offsets[:, 1] / height], -1) * (-2 / stride)
        disparity_px = self.repeat_references(disparity_px)[..., None]
        scale = 1 - disparity_px * self.offsets[:, 2, None, None, None, None]
        grid = (centers + disparity_px * moves[:, None, None, None]) / scale
        warped = functional.grid_sample(maps, grid.flatten(1, 2), "bilinear", "border", align_corners=False)
        return warped.unflatten(2, grid.shape[1:3])

    def compute_visibility(self, disparity_px: Tensor, stride: int) -> Tensor:
        """Return (P, N, h, w): 1 where a partner's image contains the cell at ``disparity_px`` (B, N, h, w), else 0."""
        height, width = disparity_px.shape[2:]
        x, y = self.project_cells(disparity_px, (height, width), stride)
        overshoot = torch.maximum((x - (width - 1) / 2).abs() - width / 2, (y - (height - 1) / 2).abs() - height / 2)
        return (overshoot <= 0).float()
