"""From a demand to one camera: size each family from the optics, try it in simulation, and choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lf_perception.design.candidates import Candidate, alternatives, families, sized
from lf_perception.design.demand import Demand
from lf_perception.design.trial import Trial, demo_error_percent, try_rig
from lf_perception.errors import InputError
from lf_perception.pipeline.rig_pipeline import Options

Runner = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Maps work over jobs, wherever they run."""


@dataclass(frozen=True)
class Tried:
    """A candidate with its trial."""

    demand: Demand
    candidate: Candidate
    trial: Trial

    @property
    def predicted_percent(self) -> float:
        """The greatest error over the range, from the optics."""
        return self.demand.worst(self.candidate.error_percent)

    @property
    def simulated_percent(self) -> float:
        """The same in simulation."""
        return self.demand.worst(self.trial.error_percent)

    @property
    def shortfall(self) -> float:
        """At most 1 if it meets the demand."""
        return max(
            self.simulated_percent / self.demand.error_percent,
            self.demand.coverage_percent / max(100 * self.trial.coverage, 1e-6),
        )

    @property
    def fault(self) -> str:
        """Why it does not meet the demand, or empty."""
        demand = self.demand
        if self.simulated_percent > demand.error_percent and self.trial.distances_m:
            cause = self.candidate.limit or "widening it did not help enough"
            return f"its error reaches {self.simulated_percent:.2g}%, and {demand.error_percent:g}% is allowed: {cause}"
        if self.shortfall > 1:
            asked = demand.coverage_percent
            return f"it gives a depth for {self.trial.coverage:.0%} of the view, and --coverage asks for {asked:g}%"
        return ""

    @property
    def holds_to_m(self) -> float | None:
        """The distance up to which its error is allowed. None if that is not so even at the nearest."""
        held = None
        for distance_m in np.geomspace(*self.demand.range_m, 200).tolist():
            if self.trial.error_percent(distance_m) > self.demand.error_percent:
                break
            held = distance_m
        return held


@dataclass(frozen=True)
class Advice:
    """``chosen`` meets the demand with the fewest images, or else comes nearest."""

    tried: list[Tried]
    unbuildable: list[str]
    """Families whose parallax or blur would be too great or too small to read."""
    chosen: Tried
    demo_error_percent: float | None


def _tried(demand: Demand, candidates: list[Candidate], options: Options, run: Runner) -> list[Tried]:
    trials = run(partial(try_rig, options), [each.rig for each in candidates])
    return [Tried(demand, each, trial) for each, trial in zip(candidates, trials, strict=True)]


def _rank(tried: Tried) -> tuple[float, int, float]:
    return round(max(tried.shortfall, 1), 6), len(tried.candidate.rig.cameras), tried.candidate.width_m


def advise(demand: Demand, options: Options, run: Runner) -> Advice:
    """A candidate that falls short of what the optics promised gets a second round. Each family keeps its best."""
    first = {family: sized(demand, family) for family in families(demand)}
    if not any(first.values()):
        raise InputError(
            f"No camera of --kind {demand.kind} gives parallax or blur that can be read from {demand.range_m[0]:g} to "
            f"{demand.range_m[1]:g} m with this field of view. Allow another --kind, or change --fov or --range."
        )
    tried = _tried(demand, [each for each in first.values() if each], options, run)
    again = [
        other
        for each in tried
        if demand.error_percent < each.simulated_percent < np.inf
        for other in alternatives(demand, each.candidate, each.simulated_percent / each.predicted_percent)
    ]
    tried += _tried(demand, again, options, run)
    best = [
        min((each for each in tried if each.candidate.family == family), key=_rank) for family in first if first[family]
    ]
    chosen = min(best, key=_rank)
    [expected] = run(partial(demo_error_percent, options), [chosen.candidate.rig])
    return Advice(best, [family for family, each in first.items() if not each], chosen, expected)
