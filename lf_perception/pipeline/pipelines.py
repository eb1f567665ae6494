"""Choosing the pipeline for a rig."""

from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Rig
from lf_perception.pipeline.array_pipeline import ArrayPipeline
from lf_perception.pipeline.focal_pipeline import FocalPipeline
from lf_perception.pipeline.rig_pipeline import Options, RigPipeline


def open_pipeline(rig: Rig, options: Options) -> RigPipeline:
    """It is ready for frames, with all engines built."""
    return FocalPipeline(rig, options) if isinstance(rig, FocalRig) else ArrayPipeline(rig, options)
