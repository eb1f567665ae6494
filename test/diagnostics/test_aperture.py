import re

import numpy as np
import pytest

from lf_perception.diagnostics.aperture import fit_aperture
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options

from support.moving_rig import make_texture
from support.scenes import blurred, focal_document, make_rig

WIDTH_PX_M = 31.25
"""Of ``focal_document``'s f/2 lens with a scale of 1."""


def make_planes(focus_m, f_number, distance_m=1.0):
    texture = np.dstack([make_texture(0)[:360, :440]] * 3)
    return list(blurred(texture, [WIDTH_PX_M * 2 / f_number * (1 / distance_m - 1 / each) for each in focus_m]))


def open_camera(tmp_path, focus_m, **plane_keys):
    planes = [{"topic": f"/p{i}", "focus_distance": m, "scale": 1.0, **plane_keys} for i, m in enumerate(focus_m)]
    return open_pipeline(make_rig(tmp_path, focal_document(planes=planes)), Options())


@pytest.mark.parametrize("focus_m", [(0.5, 0.8, 2.0), (0.45, 0.6, 0.8, 1.2, 2.2)])
@pytest.mark.parametrize("f_number", [1.4, 2.0, 2.4, 4.0])
def test_three_or_more_planes_show_the_true_aperture(focus_m, f_number):
    fit = fit_aperture(make_planes(focus_m, f_number), WIDTH_PX_M / np.array(focus_m), (6, 82), "disc")
    assert 2 / fit.ratio == pytest.approx(f_number, rel=0.06)
    assert (fit.is_confirmed, fit.is_contradicted) == (f_number == 2, f_number != 2)


def test_a_blank_stack_gives_no_result():
    planes = list(np.random.default_rng(0).integers(90, 96, (3, 240, 320, 3), np.uint8))
    fit = fit_aperture(planes, np.array([62.0, 39, 15]), (6, 82), "disc")
    assert not (fit.is_confirmed or fit.is_contradicted)


def test_depth_is_withheld_until_the_aperture_agrees_with_the_rig_file(tmp_path):
    pipeline = open_camera(tmp_path, focus_m := (2.0, 0.5, 0.8))
    pipeline.load(dict(enumerate(make_planes(focus_m, 2.8))))
    fitted = re.search(r"f/([\d.]+), but the rig file's f_number is 2\.", pipeline.problem)
    assert float(fitted[1]) == pytest.approx(2.8, rel=0.06)
    assert np.isnan(pipeline.depth().depth_m).all()
    planes = dict(enumerate(make_planes(focus_m, 2.0)))
    for _ in range(10):
        pipeline.load(planes)
    assert (pipeline.problem, pipeline.warning) == ("", "")
    assert np.nanmedian(pipeline.depth().depth_m) == pytest.approx(1, rel=0.03)


def test_two_planes_have_a_warning_and_less_confidence_until_they_are_calibrated(tmp_path):
    stated, calibrated = open_camera(tmp_path, (1.5, 0.6)), open_camera(tmp_path, (1.5, 0.6), gain=1.0)
    for pipeline in (stated, calibrated):
        pipeline.load(dict(enumerate(make_planes((1.5, 0.6), 2.0))))
    assert ("aperture" in stated.warning, calibrated.warning) == (True, "")
    assert np.median(stated.depth().confidence / calibrated.depth().confidence.clip(1e-6)) == pytest.approx(0.9)
