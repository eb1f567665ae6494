"""The studies of Huang et al. (2022): how a camera's parameters change the error of its depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.design.advice import Runner
from lf_perception.design.subjects import Subject, Subjects
from lf_perception.errors import InputError
from lf_perception.evaluation.data_sets import HCI_BORDER_PX
from lf_perception.geometry.grids import DENSE_SIDE, LIMIT_PX, STAR, benchmark_focus, square_grid
from lf_perception.geometry.optics import LEAST_BLUR_PX
from lf_perception.pipeline.array import ArrayReconstructor
from lf_perception.pipeline.focal import FocalReconstructor
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.stacks import shift_and_add

_SAMPLE_PX = 3
_PLANES, _BLOCKS, _BANDS = (2, 3, 5, 7, 9), (1, 2, 3, 4), 6
_LEAST_PIXELS = 200


@dataclass(frozen=True)
class Case:
    """One camera, made from a light field."""

    planes: int
    """0 takes the views themselves."""
    aperture: int
    """Views across."""
    preset: str
    block: int = 1
    """Only the top-left pixel of each block of this side is kept."""

    def focus(self, limits: tuple[float, float]) -> NDArray[np.float64]:
        """The paper's planes, moved and scaled with the range."""
        return sum(limits) / 2 + benchmark_focus(self.planes) * (limits[1] - limits[0]) / (2 * LIMIT_PX)

    def readable(self, limits: tuple[float, float]) -> bool:
        """Whether its planes differ enough in blur."""
        return not self.planes or bool(np.ptp(self.focus(limits)) * self.aperture / self.block > LEAST_BLUR_PX)

    @property
    def name(self) -> str:
        """For people."""
        views = "33 views" if self.preset == "epinet" else "4 corner views"
        return f"{f'{self.planes} planes' if self.planes else views}, {self.preset}"


def _camera(
    case: Case, size: tuple[int, int], limits: tuple[float, float], backend: str
) -> Callable[[Subject], NDArray[np.float32]]:
    """What gives a subject's disparity, on its own pixels."""
    if not case.planes:
        places = STAR if case.preset == "epinet" else square_grid(2) * (case.aperture - 1)
        array = ArrayReconstructor(places, size, limits, None, (0, 0), case.preset, backend)
        return lambda subject: array(subject.field.at(places).views).disparity
    focus = case.focus(limits)
    kept = -(-size[0] // case.block), -(-size[1] // case.block)
    stack = FocalReconstructor(
        focus, kept, limits, case.aperture / case.block, "square", None, case.preset, backend, register=False
    )
    columns, rows = (
        np.rint(np.arange(whole) / case.block).clip(0, part - 1).astype(int)
        for whole, part in zip(size, kept, strict=True)
    )

    def disparity(subject: Subject) -> NDArray[np.float32]:
        planes = shift_and_add(subject.field.at(square_grid(case.aperture)), focus.tolist())
        return stack(planes[:, :: case.block, :: case.block]).disparity[rows][:, columns]

    return disparity


def _measure(subjects: Subjects, backend: str, cases: Sequence[Case]) -> list[NDArray[np.float32]]:
    """For each case, rows of sampled pixels: error in disparity, true depth, and error in depth. Unknown is NaN."""
    rows: list[list[NDArray[np.float32]]] = [[] for _ in cases]
    camera, sampled = cache(_camera), (slice(HCI_BORDER_PX, -HCI_BORDER_PX, _SAMPLE_PX),) * 2
    for number in range(len(subjects)):
        subject = subjects.subject(number, backend)
        size, truth = (subject.truth.shape[1], subject.truth.shape[0]), subject.truth[sampled].ravel()
        for case, own in zip(cases, rows, strict=True):
            found = camera(case, size, subjects.disparity_range, backend)(subject)[sampled].ravel()
            truth_m, found_m = (
                1 / subject.optics.inverse_depth(each) if subject.optics else each * np.nan for each in (truth, found)
            )
            own.append(np.column_stack([found - truth, truth_m, found_m - truth_m]))
    return [np.concatenate(own) for own in rows]


def _by_distance(rows: NDArray[np.float32]) -> dict[str, Any]:
    """The error in bands of depth, and the power of the distance that fits each kind of average best."""
    _, depth_m, error_m = rows[np.isfinite(rows).all(1) & (rows[:, 1] > 0)].T
    if len(depth_m) < _BANDS * _LEAST_PIXELS:
        return {}
    near_m, far_m = np.quantile(depth_m, (0.01, 0.99))
    bands = np.digitize(depth_m, np.geomspace(near_m, far_m, _BANDS + 1))
    kept = [mask for band in range(1, _BANDS + 1) if (mask := bands == band).sum() >= _LEAST_PIXELS]
    if len(kept) < 3:
        return {}
    distances = [float(depth_m[mask].mean()) for mask in kept]
    errors = {
        "rmse_m": [float(np.sqrt(np.mean(error_m[mask] ** 2))) for mask in kept],
        "median_m": [float(np.median(np.abs(error_m[mask]))) for mask in kept],
    }
    powers = {
        f"{name[:-2]}_power": float(np.polyfit(np.log(distances), np.log(np.add(each, 1e-9)), 1)[0])
        for name, each in errors.items()
    }
    return {"distances_m": distances, **errors, **powers}


def run_studies(subjects: Subjects, options: Options, run: Runner) -> dict[str, Any]:
    """The RMSE of dense disparity, in pixels per step of the grid, as each parameter varies."""
    side = subjects.side()
    two, seven = (Case(planes, side, options.preset) for planes in (2, 7))
    sweeps = {
        "aperture": {
            base.name: {width: replace(base, aperture=width) for width in range(3, side + 1, 2)}
            for base in (two, seven)
        },
        "resolution": {base.name: {block: replace(base, block=block) for block in _BLOCKS} for base in (two, seven)},
        "planes": {options.preset: {count: replace(two, planes=count) for count in _PLANES}},
    }
    rivals = [seven, Case(0, side, options.preset)]
    if side == DENSE_SIDE and subjects.disparity_range == (-LIMIT_PX, LIMIT_PX):
        rivals += [Case(7, side, "paper"), Case(0, side, "epinet")]
    swept = (case for sweep in sweeps.values() for line in sweep.values() for case in line.values())
    cases = [case for case in dict.fromkeys([*swept, *rivals]) if case.readable(subjects.disparity_range)]
    if seven not in cases:
        raise InputError("--disparity-range is too narrow for focal planes to differ in blur. Widen it.")
    # Each job makes the scenes anew, so there are few.
    jobs = [cases[first::4] for first in range(4)]
    results = run(partial(_measure, subjects, options.backend), jobs)
    rows = {
        case: found for job, result in zip(jobs, results, strict=True) for case, found in zip(job, result, strict=True)
    }
    rmse = {case: float(np.sqrt(np.nanmean(found[:, 0] ** 2))) for case, found in rows.items()}
    return {
        "scenes": [folder.name for folder in subjects.folders] or f"{len(subjects)} simulated",
        "model_labelled": subjects.model_labelled(),
        **{
            name: {
                label: {str(x): rmse[case] for x, case in line.items() if case in rmse} for label, line in sweep.items()
            }
            for name, sweep in sweeps.items()
        },
        "stack_against_light_field": {case.name: rmse[case] for case in rivals},
        "distance": {case.name: found for case in rivals if (found := _by_distance(rows[case]))},
    }
