"""What the trainer needs to know about one stage of training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import Dataset

Sample = TypeVar("Sample")


class Stage(nn.Module, ABC, Generic[Sample]):
    """The part of a model that trains, with its data and its loss."""

    name = "depth"
    metric: str
    network: nn.Module
    """The only submodule whose weights change."""
    examples_per_sample = 1
    """A stage whose network has a batch axis makes each sample a whole batch."""
    has_static_shapes = False
    """Whether all samples are tuples of tensors of fixed shapes, so that a GPU can compile and replay a step."""

    @abstractmethod
    def make_sample(self, rng: Generator, index: int) -> Sample:
        """Return the sample with this index. It depends only on the arguments and on the stage's seed."""

    @abstractmethod
    def forward(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """Return the scalar loss and metric."""


class StageDataset(Dataset[Sample]):
    """A stage's endless samples. Each has its own random stream, so a resumed run repeats exactly."""

    def __init__(self, stage: Stage[Sample], seed: Sequence[int]) -> None:
        self._stage, self._seed = stage, seed

    def __getitem__(self, index: int) -> Sample:
        return self._stage.make_sample(np.random.default_rng([*self._seed, index]), index)
