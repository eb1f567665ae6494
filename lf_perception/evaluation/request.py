"""What an evaluation is asked to do."""

import math
from dataclasses import dataclass, field

from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.imaging.view_folder import Cell
from lf_perception.pipeline.rig_pipeline import Options

EACH = "each"
"""As the camera to leave out: another one in every frame."""
ALL_DISTANCES = "0:inf"


def parse_band(band: str) -> tuple[float, float]:
    """Return the limits in metres of a distance band written NEAR:FAR. Raise ValueError unless 0 <= NEAR < FAR."""
    near_m, far_m = map(float, band.split(":"))
    if not 0 <= near_m < far_m:
        raise ValueError(band)
    return near_m, far_m


@dataclass(frozen=True)
class Request:
    """Everything but the inputs and the rig that decides the results. ``lfp evaluate --help`` describes each."""

    options: Options = field(default_factory=Options)
    min_confidence: float = MIN_CONFIDENCE
    sync_tolerance_ms: float = 0.0
    input_bits: int = 0
    monitor: bool = True
    namespace: str = "/"
    start: float = 0.0
    duration: float = math.inf
    every: int = 1
    truth: str = ""
    truth_registered: bool = False
    truth_pose: tuple[float, ...] = ()
    rig_frame: str = ""
    max_offset_ms: float = 20.0
    leave_out: str = ""
    bands: tuple[str, ...] = ()
    obstacle_range: float = 4.0
    obstacle_height: tuple[float, float] = (0.1, 1.6)
    cell_size: float = 0.1
    write_bag: bool = False
    inputs: tuple[Cell, ...] = ()
    grid: tuple[int, int] = (0, 0)
    range: tuple[float, ...] = ()
    planes: int = 0
    downsample: int = 0
