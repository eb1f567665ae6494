"""Ranking a bag's frames, and drawing the worst."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation import gallery
from lf_perception.evaluation.obstacles import CostmapComparison
from lf_perception.evaluation.outcome import Row
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.rig_pipeline import RigPipeline
from lf_perception.pipeline.synthesizer import finished


@dataclass(frozen=True)
class Scored:
    """A frame that may be among the worst."""

    row: Row
    pipeline: RigPipeline
    views: Views
    depth_m: NDArray[np.float32]
    truth_m: NDArray[np.float32] | None
    left_out: tuple[NDArray[np.uint8], NDArray[np.uint8]] | None
    """What the camera saw, and its synthesis."""
    costmap: CostmapComparison | None

    @property
    def badness(self) -> tuple[bool, float]:
        """With a reference, the share of it that is missed or over 5% off. Without, by PSNR or else by coverage."""
        if self.truth_m is not None:
            return True, 1 - (self.row["coverage"] or 0) * (self.row["delta_105"] or 0)
        return False, -self.row["psnr" if self.left_out else "valid"]


def exhibit(frame: Scored, with_field: bool) -> dict[str, Any]:
    """Its pictures for the report. This runs the pipeline again."""
    pipeline, (columns, rows) = frame.pipeline, frame.pipeline.grid
    pipeline.load(frame.views)
    pictures = {"input": pipeline.colour(), "depth": pipeline.picture(frame.depth_m)}
    if frame.truth_m is not None:
        error = np.where(np.isfinite(frame.depth_m), frame.depth_m, np.nan) / frame.truth_m - 1
        pictures |= {"reference": pipeline.picture(frame.truth_m), "depth error": gallery.error_picture(error)}
    if frame.costmap:
        legend = "costmap: grey found, orange missed, red missed and cleared, blue phantom"
        pictures[legend] = frame.costmap.draw_picture()
    if frame.left_out:
        seen, made = frame.left_out
        pictures[f"{frame.row['left_out']}, synthesized"] = made
        pictures["view error"] = gallery.error_picture((made.mean(2) - seen.mean(2)) / 255)
    pipeline.hold(frame.views)
    grid = np.arange(columns * rows).reshape(rows, columns)
    middle, extra = grid[rows // 2] if columns > 1 else grid[:, 0], {}
    if with_field:
        field, inverse = finished(pipeline.light_field()), 1 / frame.depth_m[np.isfinite(frame.depth_m)]
        low, high = (
            np.quantile(inverse, (0.01, 0.99)) if len(inverse) else 1 / np.array(pipeline.rig.depth_range_m[::-1])
        )
        places = pipeline.grid_positions_m * (pipeline.pinhole.fx, pipeline.pinhole.fy)
        line, extra = field[middle], gallery.light_field(field, columns, places, (float(low), float(high)))
    else:
        line = np.concatenate([finished(pipeline.view(place)) for place in pipeline.grid_positions_m[middle]])
    caption = f"frame {frame.row['frame']}, at {frame.row['time_s']:.2f} s"
    return gallery.exhibit(caption, pictures, line, columns == 1) | extra | {"frame": frame.row["frame"]}
