import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lf_perception.design import report
from lf_perception.design.advice import advise
from lf_perception.design.candidates import families, sized
from lf_perception.design.demand import Demand
from lf_perception.design.studies import run_studies
from lf_perception.design.subjects import Subjects
from lf_perception.geometry.grids import square_grid
from lf_perception.geometry.rig_file import load_rig, rig_text
from lf_perception.imaging.files import write_image
from lf_perception.pipeline.rig_pipeline import Options

from support.scenes import photograph, steps

SMALL = "--only", "camera", "--size", "320x240", "--kind", "array", "--max-images", 2


def here(work, jobs):
    return list(map(work, jobs))


def test_the_designed_rig_has_the_predicted_error_in_the_demo(lfp, tmp_path):
    found = lfp("design", *SMALL, "--range", 0.3, 1.5, "--error", 1.5, "--out", tmp_path / "design")
    assert found["design"]["simulated_error_percent"] <= 1.5
    assert found["design"]["simulated_error_percent"] == pytest.approx(
        found["design"]["predicted_error_percent"], rel=0.5
    )
    demo = lfp("demo", "--rig", found["rig"], "--grid", "1x1", "--out", tmp_path / "demo")
    assert demo["mean_depth_error_percent"] == pytest.approx(found["design"]["demo_error_percent"], rel=1 / 3)
    assert "add --force" in lfp("design", *SMALL, "--out", tmp_path / "design")


def test_an_impossible_demand_gets_the_reason_and_the_nearest_design(lfp, tmp_path):
    found = lfp("design", *SMALL, "--range", 1, 20, "--error", 2, "--max-baseline", 0.1, "--out", tmp_path)
    assert not found["ok"]
    assert "needs a baseline of 0.595 m, and --max-baseline allows 0.1 m" in found["reason"]
    assert "It keeps the error allowed up to" in found["reason"]
    assert load_rig(tmp_path / "nearest_rig.yaml").cameras[1].position_m == (0.1, 0, 0)
    assert not (tmp_path / "rig.yaml").exists()
    assert json.loads((tmp_path / "design.json").read_text())["reason"] == found["reason"]


def test_a_focal_camera_is_designed_for_a_close_range():
    demand = Demand((0.3, 0.6), 20, 2, coverage_percent=40, size=(192, 144), kind="focal", max_images=2)
    chosen = advise(demand, Options(), here).chosen
    assert not chosen.fault
    assert all(0.3 < plane.focus_m < 0.6 for plane in chosen.candidate.rig.planes)
    assert chosen.candidate.rig.cameras[1].pinhole.fx == pytest.approx(demand.focal_px, rel=0.01)


def test_the_baseline_follows_the_optics():
    def baseline_m(**changes):
        return sized(replace(Demand(), **changes), "2 cameras in a row").width_m

    assert baseline_m(error_percent=1) == pytest.approx(2 * baseline_m(), rel=0.01)
    assert baseline_m(range_m=(0.8, 10)) == pytest.approx(2 * baseline_m(), rel=0.01)
    assert baseline_m(size=(1280, 960)) == pytest.approx(baseline_m() / 2, rel=0.01)


@given(
    near_m=st.floats(0.02, 100),
    ratio=st.floats(1.21, 500),
    fov_deg=st.floats(5, 120),
    error=st.floats(0.001, 100),
    size=st.sampled_from([(128, 128), (640, 480), (2048, 1536)]),
)
def test_every_candidate_is_a_valid_rig_file(tmp_path_factory, near_m, ratio, fov_deg, error, size):
    demand, path = (
        Demand((near_m, near_m * ratio), fov_deg, error, size=size),
        tmp_path_factory.getbasetemp() / "any.yaml",
    )
    for candidate in filter(None, (sized(demand, family) for family in families(demand))):
        path.write_text(rig_text(candidate.rig))
        assert load_rig(path) == candidate.rig


def test_the_studies_run_on_a_users_unlabelled_light_field(tmp_path):
    folder, places = tmp_path / "<b>mine", square_grid(5)
    folder.mkdir()
    for (column, row), view in zip(places + 2, photograph(steps(), places * 0.012, (128, 96))[0], strict=True):
        write_image(folder / f"view_{row:g}_{column:g}.png", view)
    studies = run_studies(Subjects(folders=(folder,), disparity_range=(-0.5, 3.5)), Options(), here)
    assert list(studies["aperture"]["7 planes, fast"]) == ["3", "5"]
    assert studies["resolution"]["7 planes, fast"]["1"] < studies["resolution"]["7 planes, fast"]["4"]
    assert max(studies["stack_against_light_field"].values()) < 0.4
    page = report.report_html(None, studies, "rig.yaml")
    assert "&lt;b&gt;mine: no true disparity, so the reference is model-labelled" in page
    assert page.count("<svg") == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--range", 5, 1], "nearest distance first"),
        (["--size", "64x48"], "--size must be from"),
        (["--disparity-range", -1, 1], "Give them as --data"),
        (["--only", "camera", "--kind", "focal", "--range", 20, 100, "--fov", 100], "No camera of --kind focal gives"),
    ],
)
def test_a_bad_demand_is_explained(lfp, tmp_path, words, message):
    assert message in lfp("design", *words, "--out", tmp_path)


def test_a_rig_file_that_it_did_not_write_is_never_replaced(lfp, tmp_path):
    (tmp_path / "rig.yaml").write_text("calibrated")
    assert "was not written by 'lfp design'" in lfp("design", "--force", "--out", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"rig.yaml": "calibrated"}
