import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lf_perception import ArrayReconstructor
from lf_perception.errors import InputError
from lf_perception.evaluation.scores import psnr_y
from lf_perception.inference.model_folder import open_model, presets

from support.scenes import FORMAT_1, FORMAT_2, POSITIONS, RANGE, SIZE, photograph, steps


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(open_model("fast").path, tmp_path / "my model")


@pytest.mark.parametrize("preset", ["fast", "quality", "fast_multiview", "quality_multiview", "paper", "epinet"])
def test_shipped_models_are_free_to_ship_and_trained_on_simulation_alone(preset):
    model = open_model(preset)
    assert preset in presets()
    assert json.loads((model.path / "manifest.json").read_text())["licence"] == "Apache-2.0"
    assert model.training
    assert not any(run["data"] for run in model.training)
    assert not any(b"site-packages" in path.read_bytes() for path in model.path.iterdir())


@pytest.mark.parametrize(
    ("preset", "kind"), [("paper", "camera_array"), ("paper", "focal_stack"), ("epinet", "camera_array")]
)
def test_a_papers_network_states_its_width_and_whose_weights_it_has(preset, kind):
    manifest = json.loads((open_model(preset, kind).path / "manifest.json").read_text())
    assert f"at width {manifest['architecture']['width']}; the paper's is" in manifest["origin"]
    assert "not its authors' weights" in manifest["origin"]


@pytest.mark.parametrize("preset", ["fast", "quality"])
def test_a_preset_selects_its_model_by_camera_count_and_a_directory_serves_any(preset):
    model = open_model(preset)
    selected = [model.select_for_cameras(count).path.name for count in (2, 3, 16)]
    assert selected == [preset, f"{preset}_multiview", f"{preset}_multiview"]
    assert open_model(model.path).select_for_cameras(4).path == model.path


def test_a_changed_file_is_named(folder):
    with (folder / "depth.onnx").open("ab") as file:
        file.write(b"0")
    with pytest.raises(InputError, match=r"depth\.onnx is missing or does not match"):
        open_model(folder)


@pytest.mark.parametrize(
    ("manifest", "words"), [('{"format_version": 4}', "format 4.*Upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_manifest_that_cannot_be_used_is_explained(folder, manifest, words):
    (folder / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match=words):
        open_model(folder)


@pytest.mark.parametrize("directory", [FORMAT_1, FORMAT_2], ids=["format_1", "format_2"])
def test_a_camera_arrays_model_of_an_older_format_still_gives_depth_and_views(directory):
    views, truth = photograph(steps(), [*POSITIONS, (0.05, 0.04)])
    array = ArrayReconstructor(POSITIONS, SIZE, RANGE, [(0.05, 0.04)], (0.05, 0.04), directory, steady=True)
    result = array(views[:4])
    passed = result.valid
    assert passed.mean() > 0.7
    assert np.mean(np.abs(result.disparity - truth[4])[passed] * 0.11 < 1) > 0.98
    assert psnr_y(result.views, views[4:], 8) > 28


def test_running_loads_neither_torch_nor_telemetry():
    program = (
        "import sys, lf_perception as lfp; lfp.ArrayReconstructor([(0, 0), (1, 0)], (8, 8), (0, 1), backend='cpu');"
        "print([name for name in ('torch', 'onnx', 'rclpy', 'numba', 'openvino_telemetry') if sys.modules.get(name)])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
