"""The training loop of every network: stage by stage, on one process or many, resuming where it stopped."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from lf_perception.errors import LfpError
from lf_perception.training.checkpoint import Checkpoint
from lf_perception.training.fields import OwnFields
from lf_perception.training.optimizer import compute_learning_rate
from lf_perception.training.settings import Settings
from lf_perception.training.stage import Stage, StageDataset
from lf_perception.training.step import TrainingStep

_VALIDATION_EXAMPLES = 64
_VALIDATION_SEED = 2**40
_MAX_DISCARDED_FRACTION = 0.05


class StagePlan(NamedTuple):
    """One stage of a run."""

    make_stage: Callable[[Any, OwnFields, Sequence[int], torch.device], Stage[Any]]
    """Takes the model, the user's light fields, a seed and the device."""
    step_count: int
    """With a wall-clock budget, the stages share it in proportion to this."""


class Trainer:
    """Trains ``model``, and saves a checkpoint after each validation."""

    def __init__(
        self, model: nn.Module, settings: Settings, own: OwnFields, checkpoint_path: Path, validate_every: int
    ) -> None:
        self._model, self._settings, self._own, self._validate_every = model, settings, own, validate_every
        self._device = next(model.parameters()).device
        self.rank, self.process_count = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        self._checkpoint = Checkpoint(checkpoint_path, settings, self.process_count)
        self.progress, self._optimizer_state = self._checkpoint.restore(model, self.rank)

    def train(self, plans: Sequence[StagePlan]) -> None:
        """Finish every stage."""
        for plan in plans:
            if plan.step_count:
                share = plan.step_count / sum(each.step_count for each in plans)
                self._train_stage(plan, self._settings.minutes * 60 * share)

    def _compute_fraction(self, plan: StagePlan, budget_s: float, step: int, elapsed_s: float) -> float:
        """Return how much of the stage is done. All processes go by the clock of rank 0."""
        fraction = [elapsed_s / budget_s if budget_s else step / plan.step_count]
        if budget_s and self.process_count > 1:
            distributed.broadcast_object_list(fraction)
        return fraction[0]

    def _train_stage(self, plan: StagePlan, budget_s: float) -> None:
        settings, seed, start_s = self._settings, (self._settings.seed, self.rank), monotonic()
        stage = plan.make_stage(self._model, self._own, seed, self._device)
        step, earlier_s = self.progress.steps.get(stage.name, 0), self.progress.stage_seconds.get(stage.name, 0.0)
        if (fraction := self._compute_fraction(plan, budget_s, step, earlier_s)) >= 1:
            return
        held_out = plan.make_stage(self._model, OwnFields(), [_VALIDATION_SEED], self._device)
        take_step = TrainingStep(stage, settings, self._device)
        if step:
            take_step.set_state(self._optimizer_state)
        samples_per_step = max(settings.batch // stage.examples_per_sample, 1)
        indices = itertools.count(step * samples_per_step)
        loader = DataLoader(StageDataset(stage, (*seed, 1)), samples_per_step, sampler=indices, collate_fn=list)
        total = None if budget_s else plan.step_count
        with tqdm(desc=stage.name, total=total, initial=step, mininterval=5, disable=self.rank > 0) as bar:
            for samples in loader:
                take_step(samples, compute_learning_rate(settings, step, fraction))
                step, elapsed_s = step + 1, earlier_s + monotonic() - start_s
                fraction = self._compute_fraction(plan, budget_s, step, elapsed_s)
                bar.update()
                if self.rank == 0 and (step % self._validate_every == 0 or fraction >= 1):
                    self.progress.steps[stage.name], self.progress.stage_seconds[stage.name] = step, elapsed_s
                    self._validate_and_save(held_out, take_step)
                if fraction >= 1:
                    return

    def _validate_and_save(self, held_out: Stage[Any], take_step: TrainingStep) -> None:
        step, discarded = self.progress.steps[held_out.name], int(take_step.nonfinite_count)
        take_step.nonfinite_count.zero_()
        if discarded > max(_MAX_DISCARDED_FRACTION * min(step, self._validate_every), 1):
            raise LfpError(
                f"Training diverged: {discarded} gradients before {held_out.name} step {step} held NaN or infinity. "
                "The last checkpoint is unchanged. Lower --learning-rate, and choose another --out."
            )
        self.progress.discarded_steps += discarded
        samples = StageDataset(held_out, [_VALIDATION_SEED])
        held_out.eval()
        with torch.no_grad():
            sample_count = max(_VALIDATION_EXAMPLES // held_out.examples_per_sample, 1)
            scores = [held_out(samples[index])[1].item() for index in range(sample_count)]
        held_out.train()
        self.progress.validation[held_out.metric] = score = round(float(np.mean(scores)), 3)
        warning = f"; {discarded} non-finite gradients discarded" if discarded else ""
        tqdm.write(f"{held_out.name} step {step}: validation {held_out.metric} {score}{warning}")
        self._checkpoint.save(self._model, take_step.get_state(), self.progress)
