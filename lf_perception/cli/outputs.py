"""The folder of results that ``lfp demo`` and ``lfp reconstruct`` write."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import cloud_from_depth
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.imaging.files import write_animation, write_cloud, write_image
from lf_perception.imaging.pictures import colour_disparity, refocus
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.rig_pipeline import RigPipeline
from lf_perception.staging import StagingArea, stage_outputs

INDEX = "index.json"
_ANIMATION_WIDTH = 800
_FOCUS_STEPS = 10


@dataclass(frozen=True)
class Reconstruction:
    """Everything known of one frame. Maps are (H, W), from the reference."""

    colour: NDArray[np.uint8]
    disparity: NDArray[np.float32]
    """In pixels per unit of ``positions``; NaN where unknown."""
    confidence: NDArray[np.float32]
    depth: NDArray[np.float32]
    metric: bool
    """Whether ``depth`` is in metres. If not, it only keeps the order of distances."""
    pinhole: Pinhole
    views: NDArray[np.uint8]
    positions: NDArray[np.float64]
    columns: int
    stacked: bool = False
    """Whether it comes from a focal stack, so that ``colour`` is the all-in-focus image."""
    dense: NDArray[np.float32] | None = None
    """The disparity with the network's guesses left in."""
    guessed_pinhole: bool = False
    """Whether the field of view is unknown, so that a cloud has no true width even if depth is metric."""


def fitted_size(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    """The size, shrunk if need be."""
    scale = min(1.0, max_side / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def reconstruct_rig(pipeline: RigPipeline, views: Views) -> Reconstruction:
    """One frame of rectified views. Positions are in metres along x, so that disparity is fx over depth."""
    pipeline.load(views)
    if pipeline.problem:
        raise InputError(f"There is no depth: {pipeline.problem}.")
    depth, pinhole = pipeline.depth(), pipeline.pinhole
    pipeline.hold(views)
    field, steps = pipeline.light_field()
    for _ in tqdm(steps, "rendering", leave=False, delay=1, mininterval=1):
        pass
    disparity = np.where(np.isfinite(depth.depth_m), pinhole.fx / depth.depth_m, np.nan).astype(np.float32)
    positions = pipeline.grid_positions_m * (1, pinhole.fy / pinhole.fx)
    return Reconstruction(
        pipeline.colour(),
        disparity,
        depth.confidence,
        depth.depth_m,
        True,
        pinhole,
        field,
        positions,
        pipeline.grid[0],
        isinstance(pipeline.rig, FocalRig),
    )


def _read_index(out: Path) -> tuple[set[Path], str]:
    """Return the files of the earlier results in ``out``, and the name of the command that wrote them."""
    try:
        index = json.loads((out / INDEX).read_bytes())
        return {out / name for name in (*index["lfp_files"], INDEX)}, index.get("command", "")
    except (OSError, ValueError, KeyError, TypeError):
        return set(), ""


def check_folder(out: Path, replace: bool, replaceable_command: str | None = None) -> None:
    """Refuse a directory with files in it, except earlier results if ``replace``, or ``replaceable_command``'s."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder as --out.")
    visible_paths = (path for path in out.rglob("*") if not any(p.startswith(".") for p in path.relative_to(out).parts))
    present, (earlier_paths, command) = {path for path in visible_paths if not path.is_dir()}, _read_index(out)
    if foreign := present - earlier_paths:
        raise InputError(f"{out} holds other files, such as {min(foreign)}. Choose an empty or new folder as --out.")
    if present and not replace and command != replaceable_command:
        raise InputError(f"{out} holds earlier results. Choose another --out, or add --force to replace them.")


def _orbit(columns: int, rows: int) -> list[int]:
    """The views around the grid's edge, which for one row or column is there and back."""
    grid = np.arange(rows * columns).reshape(rows, columns)
    return [*grid[0, :-1], *grid[:-1, -1], *grid[-1, :0:-1], *grid[:0:-1, 0]] or [0]


def _write_animations(result: Reconstruction, staging: StagingArea, low: float, high: float) -> None:
    scale = min(1.0, _ANIMATION_WIDTH / result.views.shape[2])
    views = np.array(
        [cv2.resize(view, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for view in result.views]
    )
    offsets = (result.positions - result.positions.mean(0)) * scale
    orbit = _orbit(result.columns, len(views) // result.columns)
    orbit_frames = (refocus(views[[i]], offsets[[i]], (2 * low + high) / 3) for i in orbit)
    staging.write_file("parallax.gif", write_animation, orbit_frames, 70)
    sweep = [refocus(views, offsets, disparity) for disparity in np.linspace(low, high, _FOCUS_STEPS)]
    staging.write_file("refocus.gif", write_animation, sweep + sweep[-2:0:-1], 180)


def _images(result: Reconstruction, low: float, high: float) -> Iterator[tuple[str, NDArray[np.generic]]]:
    yield "all_in_focus.png" if result.stacked else "reference.png", result.colour
    yield (
        "relative_depth.png" if result.stacked and not result.metric else "depth.png",
        colour_disparity(result.disparity, low, high),
    )
    if result.dense is not None:
        yield (
            "guessed_depth.png",
            colour_disparity(result.dense, *np.quantile(result.dense, (0.01, 0.99)) + np.array([0, 1e-3])),
        )
    yield "disparity.pfm", result.disparity
    yield "confidence.png", np.rint(result.confidence * 255).astype(np.uint8)
    if result.metric:
        yield "depth.pfm", result.depth
    for index, view in enumerate(result.views):
        yield "views/view_{:02}_{:02}.png".format(*divmod(index, result.columns)), view


def write_results(result: Reconstruction, out: Path, command: str = "reconstruct") -> dict[str, object]:
    """Replace the results in a directory that ``check_folder`` has passed, and return a summary."""
    known = result.disparity[np.isfinite(result.disparity)]
    low, high = np.quantile(known, (0.01, 0.99)).tolist() if len(known) else (0.0, 0.0)
    high += 1e-3 * (1 + abs(high))
    images, cloud = (
        dict(_images(result, low, high)),
        "points.ply" if result.metric and not result.guessed_pinhole else "relative_points.ply",
    )
    index = {
        "command": command,
        "lfp_files": [*images, cloud, "parallax.gif", "refocus.gif"],
        "view_positions": result.positions.tolist(),
    }
    obsolete_paths = _read_index(out)[0] & {path for path in out.rglob("*") if not path.is_dir()}
    with stage_outputs(out, obsolete_paths) as staging, ThreadPoolExecutor() as pool:
        staging.write_file(INDEX, Path.write_text, json.dumps(index) + "\n")
        jobs = [pool.submit(_write_animations, result, staging, low, high)]
        jobs += [pool.submit(staging.write_file, name, write_image, image) for name, image in images.items()]
        staging.write_file(cloud, write_cloud, cloud_from_depth(result.depth, result.colour, result.pinhole))
        for job in jobs:
            job.result()
    return {
        "out": str(out),
        "views": len(result.views),
        "metric": result.metric,
        "known_percent": 100 * len(known) / result.disparity.size,
    }
