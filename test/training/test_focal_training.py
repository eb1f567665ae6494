import numpy as np
import pytest
import torch

import lf_perception as lfp
from lf_perception.geometry.cross_blur import plan_focus_sweep
from lf_perception.imaging.light_field import LightField
from lf_perception.inference.model_folder import FOCAL_STACK, open_model
from lf_perception.networks.defocus import measure_defocus, read_nearest
from lf_perception.networks.model import FOCAL_PRESETS, FocalModel
from lf_perception.training import fields, trainer
from lf_perception.training.export import load_weights
from lf_perception.training.focal_depth_stage import sweep_tensors
from lf_perception.training.settings import Settings
from lf_perception.training.stack_examples import own_stack
from lf_perception.training.stage_plans import plan_stages

from support.scenes import blurred, photograph, poster, steps

CPU = torch.device("cpu")


@pytest.mark.parametrize("focus_px", [[-8, 9], [-14, -9, -2, 3, 12, 20]])
def test_unlearned_the_cross_blur_step_points_at_the_true_blur(focus_px):
    sweep = plan_focus_sweep(np.array(focus_px, float), (-20, 20), "disc", 3)
    luma = fields.images(blurred(poster((160, 128)), np.subtract(2.4, focus_px)), CPU).mean(1, keepdim=True)
    volume = measure_defocus(luma, torch.tensor(sweep.filters), 1).volume
    found, beyond = read_nearest(
        volume, torch.tensor(sweep.planes), torch.full((1, 1, 32, 40), 2.4 / sweep.unit_px), "nearest"
    )
    assert abs(beyond.median()) * sweep.unit_px > 0.8
    assert abs((4 * found[10] - beyond).median()) * sweep.unit_px < 0.15


def test_both_stages_train_every_weight(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_VALIDATION_EXAMPLES", 1)
    monkeypatch.setattr(fields, "_POOL", 1)
    model = FocalModel(FOCAL_PRESETS["quality"])
    before = {name: value.clone() for name, value in model.state_dict().items()}
    settings = Settings("quality", 3, 3, focal=True)
    run = trainer.Trainer(model, settings, fields.OwnFields(), tmp_path / "checkpoint", 3)
    run.train(plan_stages(model, settings))
    assert [name for name, value in model.state_dict().items() if torch.equal(value, before[name])] == []
    assert np.isfinite(list(run.progress.validation.values())).all()


def test_a_users_light_field_becomes_a_stack_around_its_view_with_true_disparity():
    cells = np.array([(0, 0), *((x, y) for x in (-1, 0, 1, 2) for y in (-1, 0, 1) if x or y)], float)
    views, disparity = photograph(steps(), cells * 0.01)
    stack = own_stack(LightField(views, cells, disparity * 0.01), (0.55, 2.2))
    assert stack.focus[[0, -1]] == pytest.approx([1.65, 6.6])
    assert stack.sharp.disparity[0, 20, 160] == pytest.approx(1.65)
    assert np.abs(stack.planes[0, 5:30, 140:190].astype(int) - views[0, 5:30, 140:190]).mean() < 2
    assert own_stack(LightField(views, cells), (0, 3)) is None


@pytest.mark.parametrize("preset", FOCAL_PRESETS)
def test_the_shipped_weights_are_those_of_the_shipped_graphs(preset):
    model, focus = FocalModel(FOCAL_PRESETS[preset]), np.array([9.0, 0, -7])
    load_weights(model, open_model(preset, FOCAL_STACK))
    planes = blurred(poster((160, 128)), 2 - focus)
    sweep = plan_focus_sweep(focus, (-20, 20), "disc", model.architecture.spacing_px)
    with torch.no_grad():
        blur_px = model.depth(fields.images(planes, CPU), *sweep_tensors(sweep, CPU))[0].disparity * sweep.unit_px
        sharp = model.sharpener(fields.images(planes, CPU), blur_px, torch.tensor(focus).float())
    exported = lfp.FocalReconstructor(focus, (160, 128), (-20, 20), 1, "disc", preset=preset, backend="cpu-fp32")(
        planes
    )
    assert np.quantile(np.abs(blur_px[0, 0].numpy() - exported.disparity), 0.99) < 0.02
    assert np.abs(sharp[0].permute(1, 2, 0).numpy() * 255 - exported.all_in_focus).mean() < 0.3
