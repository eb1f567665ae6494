"""The stages that train each kind of model."""

from functools import partial

from lf_perception.networks.epinet import EpiModel
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.liu import LiuModel
from lf_perception.networks.model import AnyModel, FocalModel
from lf_perception.training.disparity_stage import DisparityStage
from lf_perception.training.focal_depth_stage import FocalDepthStage
from lf_perception.training.focal_views_stage import FocalViewsStage
from lf_perception.training.liu_stages import RefinementStage, SynthesisStage
from lf_perception.training.regression_stages import EpiStage, HuangStage
from lf_perception.training.settings import Settings
from lf_perception.training.trainer import StagePlan
from lf_perception.training.views_stage import ViewsStage


def plan_stages(model: AnyModel, settings: Settings) -> list[StagePlan]:
    """Return the model's stages in order."""
    depth_steps, view_steps = settings.depth_steps, settings.view_steps
    if isinstance(model, LiuModel):
        refinement = [StagePlan(partial(RefinementStage, settings), view_steps)] if model.refinement else []
        return [StagePlan(partial(SynthesisStage, settings), depth_steps), *refinement]
    if isinstance(model, HuangModel):
        return [StagePlan(partial(HuangStage, settings, planes), depth_steps) for planes in settings.planes]
    if isinstance(model, EpiModel):
        return [StagePlan(partial(EpiStage, settings), depth_steps)]
    if isinstance(model, FocalModel):
        return [StagePlan(FocalDepthStage, depth_steps), StagePlan(FocalViewsStage, view_steps)]
    return [StagePlan(partial(DisparityStage, settings), depth_steps), StagePlan(ViewsStage, view_steps)]
