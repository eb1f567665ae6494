"""Scores of rectified stereo pairs with ground truth, for this package and for SGBM in the same run."""

import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.errors import InputError
from lf_perception.evaluation import gallery, sgbm
from lf_perception.evaluation.outcome import Outcome, Row
from lf_perception.evaluation.reliability import compute_reliability_sums
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.scores import get_valid_mask
from lf_perception.evaluation.stereo_datasets import D1, ONE_PIXEL, SceneFiles, StereoSample, load_sample
from lf_perception.imaging.pictures import colour_disparity
from lf_perception.pipeline.array import ArrayReconstructor

_EXHIBIT_COUNT = 3
_PAIR_POSITIONS = ((0, 0), (1, 0))


def score_disparity(disparity: NDArray[np.float32], valid: NDArray[np.bool_], sample: StereoSample) -> Row:
    """Return fractions of the pixels with ground truth. ``outliers`` is of the valid ones, and None without any."""
    known = ~np.isnan(sample.ground_truth)
    disparity, valid, ground_truth = disparity[known], valid[known], sample.ground_truth[known]
    return {
        "bad": float(sample.bad_threshold.find_bad_pixels(disparity, ground_truth).mean()),
        "coverage": float(valid.mean()),
        "outliers": float(D1.find_bad_pixels(disparity, ground_truth)[valid].mean()) if valid.any() else None,
        "valid_within_1px": float(np.mean(valid & ~ONE_PIXEL.find_bad_pixels(disparity, ground_truth))),
    }


def _draw_exhibit(
    sample: StereoSample, disparity: NDArray[np.float32], valid: NDArray[np.bool_], sgbm_disparity: NDArray[np.float32]
) -> dict[str, Any]:
    max_px, error_scale = (
        float(np.nanmax(sample.ground_truth)),
        gallery.FULL_ERROR / 3 / sample.bad_threshold.absolute_px,
    )
    pictures = {
        "input": sample.images[0],
        "valid disparity": colour_disparity(np.where(valid, disparity, np.float32("nan")), 0, max_px),
        "ground truth": colour_disparity(sample.ground_truth, 0, max_px),
        "dense disparity error": gallery.error_picture((disparity - sample.ground_truth) * error_scale),
        "SGBM's error": gallery.error_picture((sgbm_disparity - sample.ground_truth) * error_scale),
    }
    return {"caption": f"scene {sample.name}", "pictures": gallery.encode_pictures(pictures)}


def evaluate_samples(name: str, samples: Iterable[StereoSample], request: Request) -> Outcome:
    """Return one row for each sample. Latencies exclude compilation and the first call at each image size."""

    @lru_cache(maxsize=1)
    def create_reconstructor(shape: tuple[int, ...], low_px: float, high_px: float) -> ArrayReconstructor:
        preset, backend = request.options.preset, request.options.backend
        created = ArrayReconstructor(
            _PAIR_POSITIONS, (shape[2], shape[1]), (low_px, high_px), None, None, preset, backend
        )
        created(np.zeros(shape, np.uint8))
        return created

    outcome, reliability_sums = Outcome(name), []
    for index, sample in enumerate(samples):
        low_px, high_px = request.range or (0, sample.range_px)
        try:
            reconstructor = create_reconstructor(sample.images.shape, low_px, high_px)
        except InputError as error:
            raise InputError(f"Scene {sample.name}: {error} See --downsample and --range.") from error
        start_s = time.perf_counter()
        result = reconstructor(sample.images)
        sgbm_start_s = time.perf_counter()
        sgbm_disparity, sgbm_valid = sgbm.compute_disparity(sample.images[0], sample.images[1], max(high_px, 1))
        end_s = time.perf_counter()
        valid, known = get_valid_mask(result, request.min_confidence), ~np.isnan(sample.ground_truth)
        row: Row = {"frame": index, "time_s": 0.0, "cameras": 2, "valid": float(valid.mean())}
        row |= {"scene": sample.name, "dataset": sample.dataset, "downsample": sample.downsample_factor}
        row |= {"latency_ms": 1000 * (sgbm_start_s - start_s), "sgbm_latency_ms": 1000 * (end_s - sgbm_start_s)}
        for prefix, maps in {"disparity": (result.disparity, valid), "sgbm": (sgbm_disparity, sgbm_valid)}.items():
            row |= {f"{prefix}_{key}": value for key, value in score_disparity(*maps, sample).items()}
        error_px = np.abs(result.disparity - sample.ground_truth)[known]
        row["disparity_rmse"] = float(np.sqrt(np.mean(error_px**2)))
        reliability_sums.append(compute_reliability_sums(result.confidence[known], error_px <= 1))
        outcome.rows.append(row)
        outcome.backend = reconstructor.backend_and_reason
        outcome.exhibits.append(_draw_exhibit(sample, result.disparity, valid, sgbm_disparity) | {"frame": index})
        outcome.exhibits.sort(key=lambda exhibit: -outcome.rows[exhibit["frame"]]["disparity_bad"])
        del outcome.exhibits[_EXHIBIT_COUNT:]
    outcome.reliability_sums = np.sum(reliability_sums, 0).tolist()
    return outcome


def evaluate_stereo_dataset(name: str, scenes: Sequence[SceneFiles], request: Request, progress: bool) -> Outcome:
    """Load and score ``scenes`` one at a time."""
    if request.planes or request.inputs or any(request.grid):
        raise InputError(f"{name} is a stereo data set, not a light field. Remove --planes, --inputs and --grid.")
    progress_bar = tqdm(scenes, name, leave=False, unit=" scenes", delay=1, disable=not progress)
    outcome = evaluate_samples(name, (load_sample(scene, request.downsample) for scene in progress_bar), request)
    if not request.downsample and (reduced_count := sum(row["downsample"] > 1 for row in outcome.rows)):
        outcome.problems.append(f"{reduced_count} full-size scenes are scored at quarter size; see --downsample.")
    return outcome
