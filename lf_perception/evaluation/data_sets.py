"""Light fields in folders, scored by the protocols of the papers that use them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.evaluation import gallery
from lf_perception.evaluation.depth_scores import SCORES, DepthTally
from lf_perception.evaluation.outcome import Outcome, Row
from lf_perception.evaluation.quality import STEREO_SCENES, stereo_scene
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.scores import bad_percent, get_valid_mask, view_scores
from lf_perception.geometry.grids import LIMIT_PX, STAR, benchmark_focus
from lf_perception.imaging.light_field import LightField
from lf_perception.imaging.pictures import colour_disparity
from lf_perception.imaging.view_folder import Cell, ViewFolder, open_views
from lf_perception.inference.model_folder import open_model
from lf_perception.pipeline.array import ArrayReconstructor, Result
from lf_perception.pipeline.focal import FocalReconstructor
from lf_perception.pipeline.range_finder import find_range
from lf_perception.simulation.stacks import shift_and_add

_SIDE, _RANGE = 7, (-LIMIT_PX, LIMIT_PX)
HCI_BORDER_PX, HCI_BAD_PX = 15, 0.07


@dataclass(frozen=True)
class _Truth:
    """Disparity per grid step from one view, NaN where it is not scored, with the protocol's choices."""

    cell: Cell
    disparity: NDArray[np.float32]
    bad_px: float
    steps: int = 1
    """Errors are counted over a baseline of this many."""
    inputs: tuple[Cell, ...] = ()
    limits: tuple[float, float] | None = None
    shrink: int = 1


def _truth(folder: ViewFolder) -> _Truth | None:
    if (name := folder.path.resolve().name.lower()) in STEREO_SCENES:
        (left, middle, right), _, shrink, range_px = STEREO_SCENES[name]
        steps, truth = right - middle, stereo_scene(folder.path.resolve()).scored_px
        return _Truth(
            (middle, 0),
            truth / np.float32(steps),
            1,
            steps,
            ((middle, 0), (left, 0), (right, 0)),
            (0, range_px / steps),
            shrink,
        )
    if (found := folder.true_disparity()) is None:
        return None
    inner = found[1][HCI_BORDER_PX:-HCI_BORDER_PX, HCI_BORDER_PX:-HCI_BORDER_PX]
    return _Truth(found[0], np.pad(inner, HCI_BORDER_PX, constant_values=np.nan), HCI_BAD_PX)


def _grid(folder: ViewFolder, wanted: tuple[int, int]) -> NDArray[np.int64]:
    """(rows, columns, 2): the central cells of a grid, or the whole of a row."""
    first, count = np.min(list(folder.files), 0), np.ptp(list(folder.files), axis=0) + 1
    shape = np.array(wanted) if all(wanted) else count.clip(0, _SIDE) if count[1] > 1 else count
    if (shape > count).any():
        raise InputError(f"{folder.path} has {count[0]}x{count[1]} views, so --grid cannot be {shape[0]}x{shape[1]}.")
    return np.asarray(np.mgrid[: shape[0], : shape[1]].T + first + (count - shape) // 2)


def _cells(places: NDArray[np.int64]) -> list[Cell]:
    return list(dict.fromkeys((column, row) for column, row in places.reshape(-1, 2).tolist()))


def _stack_job(folder: ViewFolder, grid: list[Cell], request: Request) -> tuple[Callable[[], Result], str]:
    field, options = folder.light_field(), request.options
    centre, (width, height) = field.positions.mean(0), np.ptp(field.positions, axis=0) + 1
    if width != height or len(field.views) != width * height:
        raise InputError(
            "--planes needs a whole square grid of views, "
            f"and {folder.path} has {len(field.views)} over {width:g}x{height:g}."
        )
    focus = benchmark_focus(request.planes)
    planes = shift_and_add(LightField(field.views, field.positions - centre), focus.tolist())
    size, (low, high) = (planes.shape[2], planes.shape[1]), request.range or _RANGE
    camera = FocalReconstructor(
        focus, size, (low, high), width, "square", grid - centre, options.preset, options.backend
    )
    return lambda: camera(planes), camera.backend_and_reason


def _score_disparity(
    result: Result, truth: _Truth, folder: ViewFolder, baseline: float, threshold: float
) -> tuple[Row, DepthTally]:
    """Disparity is scored dense, as the papers do. Metres, where the optics are known, as a robot would get them."""
    error = (result.disparity - truth.disparity) * truth.steps
    bad = bad_percent(result.disparity * truth.steps, truth.disparity * truth.steps, truth.bad_px) / 100
    row, tally = {"disparity_rmse": float(np.sqrt(np.nanmean(error**2))), "disparity_bad": bad}, DepthTally()
    if optics := folder.optics(result.disparity.shape[::-1]):
        depth_m, truth_m = (
            np.reciprocal(optics.inverse_depth(disparity)) for disparity in (result.disparity, truth.disparity)
        )
        tally = DepthTally.of(
            depth_m,
            result.confidence,
            truth_m,
            get_valid_mask(result, threshold),
            (0, np.inf),
            baseline * optics.focal_px * optics.step_m,
        )
        row |= {name: value for name, value in tally.scores().items() if name in SCORES}
    return row, tally


def _exhibit(
    result: Result,
    grid: NDArray[np.int64],
    worst: tuple[Cell, NDArray[np.uint8]] | None,
    truth: _Truth | None,
    reference: NDArray[np.uint8],
) -> dict[str, Any]:
    (rows, columns, _), (low, high) = grid.shape, np.quantile(result.disparity, (0.01, 0.99)).tolist()
    pictures = {"input": reference, "depth": colour_disparity(result.disparity, low, high + 1e-3)}
    if truth:
        pictures["disparity error"] = gallery.error_picture(
            (result.disparity - truth.disparity) / truth.bad_px * gallery.FULL_ERROR / 3
        )
    if worst:
        made = result.views[_cells(grid).index(worst[0])]
        pictures["worst view, at {},{}".format(*worst[0])] = made
        pictures["view error"] = gallery.error_picture((made.mean(2) - worst[1].mean(2)) / 255)
    field = result.views.reshape(rows, columns, *result.views.shape[1:])
    shown = gallery.exhibit("the scene", pictures, field[rows // 2] if columns > 1 else field[:, 0], columns == 1)
    return (
        shown
        | gallery.light_field(result.views, columns, grid.reshape(-1, 2).astype(float), (low, high))
        | {"frame": 0}
    )


def evaluate_data_set(name: str, path: Path, request: Request) -> Outcome:
    """The folder counts as one frame."""
    folder, options = open_views(path), request.options
    truth, grid = _truth(folder), _grid(folder, request.grid)
    cells, shrink = _cells(grid), truth.shrink if truth else 1

    def read(wanted: Sequence[Cell]) -> NDArray[np.uint8]:
        return np.array(
            [
                cv2.resize(view, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
                for view in folder.read(wanted)
            ]
        )

    if request.planes:
        inputs, baseline = [], float(np.ptp(list(folder.files))) + 1
        job, backend = _stack_job(folder, cells, request)
    else:
        star = open_model(options.preset).network == "epinet"
        inputs = list(
            request.inputs
            or (star and folder.around_centre(STAR))
            or (truth and truth.inputs)
            or _cells(grid[[0, -1]][:, [0, -1]])
        )
        views, baseline = read(inputs), float(np.ptp(inputs, axis=0).max())
        stated = request.range or (truth and truth.limits) or (len(grid) > 1 and _RANGE)
        low, high = stated or find_range(views, np.array(inputs, float), options.backend)
        size = views.shape[2], views.shape[1]
        array = ArrayReconstructor(
            inputs, size, (low, high), cells, truth.cell if truth else None, options.preset, options.backend
        )
        job, backend = lambda: array(views), array.backend_and_reason
    start_s, result = time.perf_counter(), job()
    row: Row = {
        "frame": 0,
        "time_s": 0.0,
        "cameras": len(inputs) or request.planes,
        "latency_ms": 1000 * (time.perf_counter() - start_s),
    }
    row["valid"], tally = float(np.mean(get_valid_mask(result, request.min_confidence))), DepthTally()
    scores = {
        cell: view_scores(view, read([cell])[0])
        for cell, view in zip(cells, result.views, strict=True)
        if cell in folder.files and cell not in inputs
    }
    row |= {key: float(np.mean([each[key] for each in scores.values()])) for key in ("psnr", "ssim") if scores}
    if truth:
        more, tally = _score_disparity(result, truth, folder, baseline, request.min_confidence)
        row |= more
    worst = min(scores, key=lambda cell: scores[cell]["psnr"], default=None)
    reference = read([truth.cell if truth else inputs[0] if inputs else cells[len(cells) // 2]])[0]
    exhibit = _exhibit(result, grid, worst and (worst, read([worst])[0]), truth, reference)
    return Outcome(name, backend=backend, rows=[row], depth_sums=tally.sums.tolist(), exhibits=[exhibit])
