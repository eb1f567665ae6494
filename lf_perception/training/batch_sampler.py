"""Random parameters for the views of a batch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def upload_array(array: NDArray[Any], device: torch.device) -> Tensor:
    """Return ``array`` on ``device`` without waiting for the device. Floats become float32."""
    tensor = torch.from_numpy(np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class BatchSampler:
    """Draws parameters on the host and pixel noise on the device, both from one seed.

    The host therefore knows which views an effect applies to, and selects them without synchronizing with the device.
    The views are the references, then every partner in example order. Draws have one value for each example.
    """

    def __init__(self, seed: int, partner_counts: NDArray[np.int64], device: torch.device) -> None:
        self.rng, self.device = np.random.default_rng(seed), device
        self._generator = torch.Generator(device).manual_seed(int(self.rng.integers(2**63)))
        self.example_count = len(partner_counts)
        examples = np.arange(self.example_count)
        self.view_examples = np.concatenate([examples, examples.repeat(partner_counts)])
        """The example index of each view."""
        self.view_count = len(self.view_examples)
        self.is_partner = np.arange(self.view_count) >= self.example_count

    def uniform(self, low: float, high: float) -> Floats:
        """Draw uniformly from ``low`` to ``high``."""
        return self.rng.uniform(low, high, self.example_count)

    def log_uniform(self, low: float, high: float) -> Floats:
        """Draw from ``low`` to ``high`` with a uniform logarithm."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def bernoulli(self, probability: float) -> Flags:
        """Draw True with ``probability``."""
        return self.uniform(0, 1) < probability

    def sample_deviations(self, sigma: Floats, *shape: int) -> Floats:
        """Draw (view_count, *shape) normal values, truncated at 2 ``sigma``, which is given for each example."""
        values = self.rng.normal(size=(self.view_count, *shape)).clip(-2, 2)
        return values * sigma[self.view_examples].reshape(-1, *[1] * len(shape))

    def sample_noise(self, *shape: int) -> Tensor:
        """Draw standard normal values on the device."""
        return torch.randn(shape, generator=self._generator, device=self.device)

    def select_views(self, is_selected: Flags) -> NDArray[np.intp]:
        """Return the indices of all views of the examples for which ``is_selected``."""
        return np.flatnonzero(is_selected[self.view_examples])

    def upload(self, array: NDArray[Any]) -> Tensor:
        """Return ``array`` on the device."""
        return upload_array(array, self.device)

    def upload_factors(self, values: NDArray[Any]) -> Tensor:
        """Return ``values`` (N,) or (N, C) on the device as float32 (N, C, 1, 1), to broadcast against images."""
        return self.upload(values.astype(np.float32).reshape(len(values), -1, 1, 1))
