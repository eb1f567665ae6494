import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import lf_perception as lfp
from lf_perception.cli.main import parser
from lf_perception.cli.train import chosen_settings
from lf_perception.imaging.files import write_image
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model, presets
from lf_perception.networks import packing
from lf_perception.networks.model import PRESETS, Model
from lf_perception.training import disparity_stage, trainer
from lf_perception.training.export import load_weights
from lf_perception.training.fields import OwnFields
from lf_perception.training.settings import Settings
from lf_perception.training.stage_plans import plan_stages
from lf_perception.training.step import TrainingStep
from lf_perception.training.train import train

from support.scenes import FORMAT_1, FORMAT_2, POSITIONS, RANGE, SIZE, photograph, steps

SHORT = Settings(depth_steps=4, view_steps=4, batch=1)
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def shrink_samples(monkeypatch):
    monkeypatch.setattr(trainer, "_VALIDATION_EXAMPLES", 1)
    monkeypatch.setitem(disparity_stage._SIZES, "cpu", disparity_stage._Sizes((96, 64), (64, 32), 12, 2, 8))


def make_model():
    torch.manual_seed(0)
    return Model(PRESETS["fast"])


def run_trainer(checkpoint, settings=SHORT):
    """Return the trained weights as one vector, and the progress."""
    model = make_model()
    run = trainer.Trainer(model, settings, OwnFields(), checkpoint, validate_every=2)
    run.train(plan_stages(model, settings))
    return torch.nn.utils.parameters_to_vector(model.parameters()), run.progress


def test_a_run_stopped_in_either_stage_resumes_to_the_very_same_weights(tmp_path, monkeypatch):
    take_step, calls = TrainingStep.__call__, iter(range(100))

    def interrupt_step(*arguments):
        if next(calls) in (3, 9):
            raise KeyboardInterrupt
        take_step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingStep, "__call__", interrupt_step)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                run_trainer(tmp_path / "stopped")
    whole, _ = run_trainer(tmp_path / "whole")
    assert torch.equal(run_trainer(tmp_path / "stopped")[0], whole)
    assert not torch.equal(run_trainer(tmp_path / "other", replace(SHORT, seed=1))[0], whole)
    with pytest.raises(lfp.InputError, match="seed was 0"):
        run_trainer(tmp_path / "whole", replace(SHORT, seed=1))


def test_the_stages_share_a_time_budget_in_proportion_to_their_steps(tmp_path, monkeypatch):
    clock_s = iter(range(0, 10**6, 10))
    monkeypatch.setattr(trainer, "monotonic", lambda: next(clock_s))
    _, progress = run_trainer(tmp_path / "run", replace(SHORT, depth_steps=2000, view_steps=1000, minutes=1))
    assert (progress.steps, progress.stage_seconds) == ({"depth": 4, "views": 2}, {"depth": 40, "views": 20})


def test_non_finite_gradients_stop_the_run_and_are_named(tmp_path, monkeypatch):
    compute_loss = disparity_stage.DisparityStage.forward
    monkeypatch.setattr(
        disparity_stage.DisparityStage, "forward", lambda *arguments: (compute_loss(*arguments)[0] * torch.nan, None)
    )
    with pytest.raises(lfp.LfpError, match=r"2 gradients before depth step 2 held NaN.*--learning-rate"):
        run_trainer(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_networks_of_older_formats_are_not_silently_left_out_of_training(tmp_path):
    for directory in (FORMAT_1, FORMAT_2):
        with pytest.raises(lfp.InputError, match=r"format 1 or 2, which still run.*--init"):
            load_weights(make_model(), open_model(directory))
    run_trainer(tmp_path / "old", replace(SHORT, view_steps=0))
    with safe_open(tmp_path / "old", "pt") as file:
        save_file(load_file(FORMAT_2 / "weights.safetensors"), tmp_path / "older", file.metadata())
    with pytest.raises(lfp.InputError, match="trainer of an earlier release"):
        run_trainer(tmp_path / "older", replace(SHORT, view_steps=0))


@pytest.mark.parametrize(
    ("options", "expected"),
    [("--init quality", "quality"), ("--init quality --preset fast", "fast"), ("--init paper --focal", "paper")],
)
def test_the_architecture_comes_from_init_unless_it_is_given(options, expected):
    assert chosen_settings(parser().parse_args(["train", "--out", "unused", *options.split()])).preset == expected


def test_the_loss_falls_and_reaches_every_weight():
    model, settings = make_model(), Settings()
    stage = disparity_stage.DisparityStage(settings, model, OwnFields(), [0], CPU)
    take_step, sample = TrainingStep(stage, settings, CPU), stage.make_sample(np.random.default_rng(1), 0)
    first_loss = stage(sample)[0].item()
    for _ in range(20):
        take_step([sample], learning_rate=1e-3)
    assert stage(sample)[0].item() < 0.8 * first_loss
    assert [name for name, weight in model.depth.named_parameters() if not weight.grad.any()] == []


def test_two_processes_fine_tune_on_own_light_fields_and_write_a_model_that_runs(tmp_path):
    cells = [(column, row) for row in range(2) for column in range(3)]
    (tmp_path / "mine").mkdir()
    for (column, row), view in zip(cells, photograph(steps(), np.multiply(cells, 0.02))[0], strict=True):
        write_image(tmp_path / f"mine/shot_{row}_{column}.png", view)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    job = [
        "train",
        "--init",
        "fast",
        "--depth-steps",
        "4",
        "--view-steps",
        "0",
        "--learning-rate",
        "1e-4",
        "--range",
        "0",
        "5",
    ]
    subprocess.run(
        [*torchrun, "-m", "lf_perception", *job, "--data", tmp_path / "mine", "--out", tmp_path / "model"],
        check=True,
        timeout=600,
    )

    manifest = json.loads((tmp_path / "model/manifest.json").read_text())
    *earlier, run = manifest["training"]
    assert (run["processes"], run["data"], manifest["licence"], earlier) == (
        2,
        ["mine"],
        "unspecified",
        open_model("fast").training,
    )
    assert manifest["byte_ranges"].keys() == {"encode", "depth"}
    assert manifest["sha256"]["weights.safetensors"] not in (open_model("fast").path / "manifest.json").read_text()
    views, _ = photograph(steps(), POSITIONS)
    tuned, shipped = (
        lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, [(0.05, 0.05)], preset=p)(views)
        for p in (tmp_path / "model", open_model("fast").path)
    )
    assert 0 < np.median(np.abs(tuned.disparity - shipped.disparity)) * 0.11 < 0.1
    assert np.abs(tuned.views.astype(int) - shipped.views).mean() < 1


def test_a_finished_model_is_not_trained_over(tmp_path):
    with pytest.raises(lfp.InputError, match="already holds a model"):
        train(SHORT, shutil.copytree(open_model("fast").path, tmp_path / "model"), "cpu", 1, None)


@pytest.mark.parametrize("count", [3, 8])
def test_packed_digits_come_back_exactly(count):
    digits = list(torch.randint(2 ** (24 // count), (count, 5000), generator=torch.Generator().manual_seed(0)).float())
    for each in digits:
        each[:2] = torch.tensor([0, 2 ** (24 // count) - 1])
    number = packing.pack(digits)
    assert all(map(torch.equal, packing.unpack(number, count), digits))
    assert all(torch.equal(packing.digit(number, place, count), digits[place]) for place in range(count))


@pytest.mark.parametrize(
    "half",
    [
        g.half
        for kind in (CAMERA_ARRAY, FOCAL_STACK)
        for p in presets(kind)
        for g in open_model(p, kind).graphs.values()
        if g.half
    ],
    ids=lambda g: g.path.name,
)
def test_fp16_graphs_keep_coordinates_in_fp32(half):
    graph = onnx.shape_inference.infer_shapes(onnx.load(half.path), check_type=True).graph
    halves = {
        v.name for v in (*graph.value_info, *graph.output) if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    readers = {node.op_type for node in graph.node if halves.intersection(node.input)}
    assert "Conv" in readers
    assert not readers & {"GridSample", "Softmax", "Log", "Sqrt", "Div", "Sub", "MaxPool", "AveragePool"}
    assert not halves.intersection(output.name for output in graph.output)
