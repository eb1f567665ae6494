"""End-to-end comparisons of two backends, each over several different frames so that graph replays are checked.

Each function takes the backends as objects, and imports neither OpenVINO nor ROS.
"""

from unittest import mock

import numpy as np

import lf_perception as lfp
from lf_perception.geometry.rectification import Warp
from lf_perception.pipeline import reconstructor, rig_pipeline
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.raw_views import RawView, RawViews
from lf_perception.pipeline.synthesizer import finished
from lf_perception.simulation.rig import SimulatedRig

from support.scenes import POSITIONS, RANGE, blurred, make_rig, photograph, poster, steps

SIZE = (96, 64)
BASELINE_M = 0.11


def construct_with_backend(backend, constructor, *arguments, **keywords):
    with (
        mock.patch.object(reconstructor, "open_backend", return_value=(backend, "test")),
        mock.patch.object(rig_pipeline, "open_backend", return_value=(backend, "test")),
    ):
        return constructor(*arguments, **keywords)


def assert_mostly_close(name, actual, expected, tolerance, min_fraction=0.98):
    """Rounding can move a pixel from one surface to another, so a few values may differ by any amount."""
    fraction = np.isclose(actual.astype(float), expected, rtol=0, atol=tolerance, equal_nan=True).mean()
    assert fraction >= min_fraction, f"only {fraction:.1%} of {name} is within {tolerance}"


def assert_results_match(actual, expected, pixels_per_unit, confidence_tolerance=0.03):
    assert_mostly_close("disparity", actual.disparity * pixels_per_unit, expected.disparity * pixels_per_unit, 0.1)
    assert_mostly_close("confidence", actual.confidence, expected.confidence, confidence_tolerance)
    assert_mostly_close("views", actual.views, expected.views, 2)


def compare_array_reconstructors(backend, reference_backend, positions=POSITIONS[:3], **options):
    options = {"targets": [(0.05, 0.04), (0.12, 0)], "reference": (0.03, 0.03), "steady": True} | options
    tested, reference = (
        construct_with_backend(each, lfp.ArrayReconstructor, positions, SIZE, RANGE, **options)
        for each in (backend, reference_backend)
    )
    views, _ = photograph(steps(), positions, SIZE, 110)
    noisy_views = (views + np.random.default_rng(0).normal(0, 1, views.shape)).clip(0, 255).astype(np.uint8)
    moved_views, _ = photograph(steps(), positions + 0.2, SIZE, 110)
    for frame in (views, noisy_views, 255 - moved_views):
        assert_results_match(tested(frame), reference(frame), BASELINE_M)


def compare_focal_reconstructors(backend, reference_backend, **options):
    tested, reference = (
        construct_with_backend(each, lfp.FocalReconstructor, [-1, 1], SIZE, (-2, 2), targets=[(2, -1)], **options)
        for each in (backend, reference_backend)
    )
    confidence_tolerance = 0.01 if backend.name.endswith("fp32") else 0.1  # fp16 moves 3% of it by over 0.03.
    for blurs_px, gains in (([3, 12], [1, 0.9]), ([10, 5], [0.8, 1])):
        planes = blurred(poster(SIZE), blurs_px, gains=gains)
        actual, expected = tested(planes), reference(planes)
        assert_results_match(actual, expected, 4.5, confidence_tolerance)
        assert_mostly_close("all_in_focus", actual.all_in_focus, expected.all_in_focus, 2)


def compare_rig_pipelines(backend, reference_backend, directory):
    """``backend`` must rectify on its device. Camera 1 is missing from the third frame."""
    rig, options = make_rig(directory), rig_pipeline.Options(size=(128, 96), grid=(1, 1))
    tested, reference = (
        construct_with_backend(each, open_pipeline, rig, options) for each in (backend, reference_backend)
    )
    cameras = SimulatedRig(rig, steps())

    def process_frame(pipeline, images):
        views = RawViews({camera: RawView(pipeline.rectifier, camera, image) for camera, image in images.items()})
        pipeline.load(views)
        pipeline.hold(views)
        return pipeline.baseline_px_m / pipeline.depth().depth_m, finished(pipeline.view((0.05, 0.03)))

    for inverted, active_cameras in ((False, (0, 1, 2)), (True, (0, 1, 2)), (False, (0, 2)), (True, (0, 1, 2))):
        captured = cameras.capture()
        images = {camera: 255 - captured[camera] if inverted else captured[camera] for camera in active_cameras}
        expected_disparity_px, expected_view = process_frame(reference, images)
        with mock.patch.object(Warp, "remap", side_effect=AssertionError("rectified on the host")):
            disparity_px, view = process_frame(tested, images)
        assert np.isfinite(expected_disparity_px).mean() > 0.3
        assert_mostly_close("disparity", disparity_px, expected_disparity_px, 0.25, min_fraction=0.95)
        assert_mostly_close("the view", view, expected_view, 3, min_fraction=0.95)
