import numpy as np
import pytest

from lf_perception.geometry.grids import square_grid
from lf_perception.imaging.files import write_image
from lf_perception.inference.contract import Call
from lf_perception.inference.cost import CountingBackend
from lf_perception.inference.model_folder import FOCAL_STACK, open_model

from support.scenes import photograph, steps


def test_huangs_network_keeps_its_papers_error_and_beats_the_classical_method(lfp, data):
    found = lfp("experiment", "focal", "--presets", "paper")
    rmse = {name: np.mean([scene["rmse_px"] for scene in scenes.values()]) for name, scenes in found.items()}
    assert rmse["7 planes, paper"] <= 0.36 < rmse["7 planes, sum-modified Laplacian"]
    assert rmse["33 views, epinet"] <= 0.36


def test_an_experiment_scores_the_new_views_as_evaluate_does(lfp, tmp_path):
    (scene := tmp_path / "room").mkdir()
    for (column, row), view in zip(
        square_grid(7) + 3, photograph(steps(), square_grid(7) * 0.012, (96, 64))[0], strict=True
    ):
        write_image(scene / f"view_{row:g}_{column:g}.png", view)
    found = lfp("experiment", "corners", "--presets", "paper", "--scenes", scene)["paper"]["room"]
    expected = lfp("evaluate", scene, "--preset", "paper", "--out", tmp_path / "out")["views"]
    assert (found["psnr"], found["ssim"]) == pytest.approx((expected["psnr"], expected["ssim"]))
    assert found["psnr"] > 28


def test_arithmetic_is_counted_as_by_hand():
    model, counter = open_model("paper", FOCAL_STACK), CountingBackend(computing=False)
    inputs = {"views": counter.allocate((7, 64, 96, 3), np.uint8), "gains": counter.allocate((7, 3), np.float32)}
    call = Call(model.graphs["depth_7"], inputs, {})
    assert counter.flop(call) == 2 * 9 * (21 * 16 + 16 * 32 + 7 * 32 * 32 + 32) * 64 * 96
    channels = 21 + 16 + 8 * 32  # Each convolution's input, in fp16, written and read. Padding adds to it.
    assert 1 <= counter.moved_bytes(call) / (2 * 2 * channels * 64 * 96) < 1.4


def test_the_estimate_for_a_board_counts_every_run_of_a_frame(lfp):
    found = lfp("bench", "--only", "boards")["boards"]
    assert found["depth"]["depth"]["runs"] == 1
    assert [
        found["light_field_7x7"][graph]["runs"]
        for graph in ("describe", "depth", "sources", "render_from_2", "render_from_4")
    ] == [4, 4, 1, 20, 25]
    assert found["depth"]["orin_nano_super_least_ms"] > found["depth"]["depth"]["moved_mb"] / 102
