import numpy as np
import pytest
import torch
from torch.nn import functional

import lf_perception as lfp
from lf_perception.geometry.sweep import count_planes, plan_search
from lf_perception.inference.model_folder import open_model
from lf_perception.networks.array.encoder import normalize_images
from lf_perception.networks.array.graphs import compute_tolerance
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.model import PRESETS, Model
from lf_perception.simulation.render import Snapshot, pinhole_slopes
from lf_perception.training.export import load_weights

from support.scenes import FOCAL_PX, POSITIONS, photograph, steps

SIZE, RANGE = (192, 128), (0, 700)


def load_network(preset):
    model = Model(PRESETS[preset])
    load_weights(model, open_model(preset))
    return model.depth


@torch.no_grad()
def predict_parallax(network, views, partners, planes_px, plane_mask=None):
    images = normalize_images(torch.tensor(np.array(views)))
    references = images[: partners.example_count].permute(0, 3, 1, 2)
    prediction = network(references, network.encoder(images), partners, planes_px, plane_mask)
    return functional.pixel_shuffle(prediction.pixels.disparity, network.config.stride // 2)[:, 0].numpy()


def predict_disparity(network, views, offsets, offset_z=0.0):
    search = plan_search(offsets, RANGE, network.config.stride)
    search.offsets[:, 2] = offset_z / (FOCAL_PX * search.baseline)
    partners = PartnerSet(((1, len(offsets)),), torch.tensor(search.offsets))
    return predict_parallax(network, views, partners, torch.tensor(search.planes_px)[None])[0] / search.baseline


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_weights_are_those_of_the_shipped_graphs(preset):
    views, _ = photograph(steps(), POSITIONS[:2], SIZE)
    expected = predict_disparity(load_network(preset), views, POSITIONS[1:2]).clip(*RANGE)
    exported = lfp.ArrayReconstructor(POSITIONS[:2], SIZE, RANGE, preset=preset, backend="cpu-fp32")(views)
    assert np.quantile(np.abs(expected - exported.disparity), 0.99) * POSITIONS[1].max() < 0.01


def test_a_batch_with_mixed_partner_counts_and_ranges_equals_its_examples_alone():
    network, (views, _) = load_network("fast"), photograph(steps(), POSITIONS, SIZE)
    pair, group = plan_search(POSITIONS[1:2], (0, 400), 8), plan_search(POSITIONS[1:], RANGE, 8)
    expected = [
        predict_parallax(network, views[: len(offsets) + 1], PartnerSet(((1, len(offsets)),), offsets), planes[None])[0]
        for offsets, planes in (map(torch.tensor, (each.offsets, each.planes_px)) for each in (pair, group))
    ]
    partners = PartnerSet(((1, 1), (1, 3)), torch.tensor(np.concatenate([pair.offsets, group.offsets])))
    planes_px = torch.tensor(group.planes_px).expand(2, -1)
    plane_mask = (planes_px <= torch.tensor([[pair.planes_px[-1]], [group.planes_px[-1]]])).float()
    batched = predict_parallax(network, views[[0, 0, 1, 1, 2, 3]], partners, planes_px, plane_mask)
    assert len(pair.planes_px) < len(group.planes_px)
    assert np.quantile(np.abs(batched - expected), 0.9, axis=(1, 2)).max() < 0.01


@pytest.mark.parametrize("z_m", [0.06, -0.06])
def test_a_partner_off_the_plane_gives_the_same_disparity_once_its_z_is_given(z_m):
    network, snapshot, slopes = load_network("fast"), Snapshot(steps()), pinhole_slopes(SIZE, FOCAL_PX)
    (reference, depth_m), (partner, _) = (snapshot.view(eye, slopes) for eye in ((0, 0, 0), (0.1, 0, z_m)))
    errors_px = [
        0.1
        * np.median(
            np.abs(predict_disparity(network, [reference, partner], np.array([[0.1, 0]]), z) - FOCAL_PX / depth_m)
        )
        for z in (z_m, 0)
    ]
    assert errors_px[0] < 0.2 < errors_px[1] / 2


def test_the_tolerance_is_one_pixel_or_ten_percent_of_the_distance_up_to_three_pixels():
    assert compute_tolerance(torch.tensor([-20.0, 5, 22, 100])).tolist() == pytest.approx([1, 1, 2, 3])


@pytest.mark.parametrize("stride", [4, 8])
def test_the_planes_cover_any_range_and_never_exceed_the_count_for_its_width(stride):
    for low, width in np.random.default_rng(0).uniform((-100, 0.1), (100, 300), (200, 2)):
        planes_px = plan_search(np.array([[0.5, -1]]), (low, low + width), stride).planes_px
        assert planes_px[0] < low < low + width < planes_px[-1] + 0.02
        assert planes_px[0] % 8 == len(planes_px) * stride % 16 == 0
        assert len(planes_px) <= count_planes(width, stride)
