"""The papers' networks in torch, and their way into a model folder."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import lf_perception as lfp
from lf_perception.cli.main import parser
from lf_perception.cli.train import chosen_settings
from lf_perception.geometry.grids import nearest_first, square_grid
from lf_perception.imaging.light_field import LightField
from lf_perception.inference.model_folder import open_model
from lf_perception.inference.tensorrt_compiler import compile_engine
from lf_perception.networks.attention import LargeKernels
from lf_perception.training import fields, liu_stages, trainer
from lf_perception.training.export import load_weights, write_model
from lf_perception.training.optimizer import compute_learning_rate
from lf_perception.training.regression_stages import EpiStage
from lf_perception.training.settings import ABLATIONS, Settings
from lf_perception.training.stage_plans import plan_stages
from lf_perception.training.train import build_model

from support.compiling import for_ampere, paper_shapes
from support.scenes import photograph, steps

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(trainer, "_VALIDATION_EXAMPLES", 1)
    monkeypatch.setattr(fields, "_POOL", 1)
    monkeypatch.setattr(liu_stages, "_SIDE", 3)


def settings_of(*words):
    return chosen_settings(parser().parse_args(["train", "--out", "unused", *map(str, words)]))


def untouched_by_training(model, settings, checkpoint):
    before = {name: value.clone() for name, value in model.named_parameters()}
    run = trainer.Trainer(model, settings, fields.OwnFields(), checkpoint, 1)
    run.train(plan_stages(model, settings))
    assert np.isfinite(list(run.progress.validation.values())).all()
    return [name for name, value in model.named_parameters() if torch.equal(value, before[name])]


@pytest.mark.parametrize(("recipe", "count"), [("huang", 974_785), ("epinet", 5_118_681)])
def test_parameter_counts_are_those_of_the_authors_code(recipe, count):
    assert sum(p.numel() for p in build_model(settings_of("--recipe", recipe)).parameters()) == count


@pytest.mark.parametrize("recipe", ["liu", "huang", "epinet"])
def test_at_the_papers_width_each_trains_exports_and_compiles(recipe, tmp_path):
    trt = pytest.importorskip("tensorrt_rtx")
    settings = settings_of("--recipe", recipe, "--patch", 24, "--depth-steps", int(recipe != "liu"), "--view-steps", 1)
    model = build_model(settings)
    assert not [name for name in untouched_by_training(model, settings, tmp_path / "checkpoint") if "weight" in name]
    write_model(model, tmp_path, [], "Apache-2.0")
    for name, graph in open_model(tmp_path, "focal_stack" if settings.focal else "camera_array").graphs.items():
        shapes = paper_shapes(recipe, name, settings.width)
        assert len(compile_engine(trt, trt.Logger(trt.Logger.ERROR), graph.half.path, shapes, for_ampere)) > 1000


@pytest.mark.parametrize("ablation", ["", *ABLATIONS])
def test_each_ablation_drops_its_part_and_trains(ablation, tmp_path):
    settings = Settings("paper", 1, 2, width=4, patch=24, ablation=ablation)
    model = build_model(settings)
    assert not [name for name in untouched_by_training(model, settings, tmp_path / "checkpoint") if "weight" in name]
    assert model.synthesis.features.shallow[0].in_channels == (1 if ablation == "raw-views" else 50)
    assert any("logits" in name for name in model.state_dict()) == (ablation != "max-pooling")
    assert (model.refinement is None) == (ablation == "no-refinement")


def test_the_large_kernels_are_3d_convolutions_over_the_views():
    kernels, features = LargeKernels(6, 2), torch.randn(5, 6, 9, 11)
    volume = kernels.narrow(features).transpose(0, 1)[None]
    expected = sum(branch(volume) for branch in kernels.branches)[0].transpose(0, 1)
    torch.testing.assert_close(kernels(features), expected)


def test_adams_rate_halves():
    settings = Settings(optimizer="adam", learning_rate=0.1, halve_every=2)
    assert [compute_learning_rate(settings, step, step / 5) for step in range(5)] == [0.1, 0.1, 0.05, 0.05, 0.025]


def test_the_shipped_weights_of_lius_network_are_those_of_its_graphs():
    folder, places, targets = open_model("paper"), square_grid(2) * 6, square_grid(3)[:6] + 0.5
    model = build_model(Settings("paper", width=folder.architecture["width"]))
    load_weights(model, folder)
    views, _ = photograph(steps(), places * 0.01, (96, 64))
    with torch.no_grad():
        orders = (nearest_first(places - target) for target in targets)
        made = [
            model.synthesis(
                fields.images(views[order], CPU), fields.tensor(places[order] - target, CPU), torch.tensor([0.0, 4])
            )
            for order, target in zip(orders, targets, strict=True)
        ]
        residuals = model.refinement(torch.cat([model.refinement.describe(each) for each in made]).unflatten(0, (2, 3)))
    expected = (torch.cat([each.fused for each in made]) + residuals).clamp(0, 1).permute(0, 2, 3, 1).numpy() * 255
    exported = lfp.ArrayReconstructor(places, (96, 64), (0, 4), targets, targets[0], "paper", "cpu")(views)
    assert np.abs(exported.views - expected).max() < 0.6
    assert np.abs(exported.disparity - made[0].disparity[0, 0].numpy()).max() < 0.01


def test_weights_of_another_width_or_network_are_not_silently_left_out():
    with pytest.raises(lfp.InputError, match="width 16, and this run 8"):
        load_weights(build_model(Settings("paper", width=8)), open_model("paper"))
    with pytest.raises(lfp.InputError, match="network liu, and this run ours"):
        load_weights(build_model(Settings()), open_model("paper"))


def test_epinet_learns_from_a_users_grid_only_if_it_is_dense_and_labelled():
    settings, places = Settings("epinet", width=4, patch=24, batch=8), square_grid(9)
    truth = np.full((81, 128, 128), np.nan, np.float32)
    truth[40] = 1
    field = LightField(np.zeros((81, 128, 128, 3), np.uint8), places + 4, truth)

    def loss(field):
        own = fields.OwnFields((field,))
        stages = (EpiStage(settings, build_model(settings), own, [seed], CPU) for seed in range(4))
        return sum(stage(stage.make_sample(np.random.default_rng(0), 0))[0] for stage in stages)

    assert loss(field).isfinite()
    with pytest.raises(lfp.InputError, match="9x9 views with the true disparity"):
        loss(replace(field, disparity=None))
