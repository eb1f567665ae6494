import cv2
import numpy as np
import pytest
import torch

from lf_perception.training.batch_sampler import BatchSampler
from lf_perception.training.sensor_faults import (
    UNMEASURABLE_PX,
    add_overlay,
    add_shared_pattern_noise,
    apply_sensor_faults,
)
from lf_perception.training.sensor_model import (
    add_glare,
    apply_sensor_model,
    blur_images,
    simulate_bayer,
    simulate_jpeg,
)

from support.scenes import poster

PAIR_VIEWS, PAIR_SHIFTS_PX = torch.tensor([0, 2]), torch.tensor([[0.0, 0.0], [7.0, -2.0]])


def create_pair_sampler(example_count, seed=0):
    return BatchSampler(seed, np.ones(example_count, np.int64), torch.device("cpu"))


def to_tensor(image):
    return torch.from_numpy(image).permute(2, 0, 1)[None] / 255


def to_factor(value):
    return torch.full((1, 1, 1, 1), float(value))


@pytest.fixture(scope="module")
def image():
    return poster((88, 60), margin=0).astype(np.uint8)


def test_blur_matches_opencv(image):
    expected = cv2.GaussianBlur(image.astype(np.float32), (7, 7), 0.8, borderType=cv2.BORDER_REPLICATE)
    assert torch.allclose(blur_images(to_tensor(image), to_factor(0.8)), to_tensor(expected), atol=1e-5)


def test_bilinear_demosaicing_matches_opencv(image):
    rows, columns = np.indices(image.shape[:2])
    expected = cv2.cvtColor(image[rows, columns, rows % 2 + columns % 2], cv2.COLOR_BayerBG2RGB)
    difference = simulate_bayer(to_tensor(image), to_factor(0)) - to_tensor(expected)
    assert difference[..., 1:-1, 1:-1].abs().max() < 1 / 255


def test_demosaicing_colour_differences_is_more_accurate_on_a_grey_image(image):
    grey = to_tensor(image[..., [1, 1, 1]])
    bilinear_error, guided_error = ((simulate_bayer(grey, to_factor(weight)) - grey).abs().mean() for weight in (0, 1))
    assert 0 < guided_error < 0.8 * bilinear_error


@pytest.mark.parametrize("quality", [35, 70, 95])
def test_jpeg_loses_about_as_much_as_a_real_codec(image, quality):
    encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    expected_error = to_tensor(cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1].copy()) - to_tensor(image)
    error = simulate_jpeg(to_tensor(image), to_factor(quality)) - to_tensor(image)
    assert error.std().item() == pytest.approx(expected_error.std().item(), rel=0.15)
    assert np.corrcoef(error.flatten(), expected_error.flatten())[0, 1] > 0.5


def test_glare_spreads_highlights_and_adds_a_veil_and_a_flare():
    images = torch.zeros(3, 3, 64, 128)
    images[0, :, 24:32, 24:32] = 4
    parameters = torch.cat([torch.eye(3), torch.tensor([[0.5, 0, 0.2, 0.4, 0]] * 3)], 1)[..., None, None]
    bloom, veil, flare = (add_glare(images, parameters) - images)[:, 0]
    assert bloom[28, 40] > 0.05
    assert bloom[28, 100] == 0
    assert veil.numpy() == pytest.approx(1)
    assert flare[32, 92] > 0.7 > 0.01 > flare[32, 32]


def test_clean_cameras_agree_and_others_differ_clip_and_lose_colour(image):
    is_clean = np.arange(80) < 20
    radiance = to_tensor(image[:24, :32]).square().repeat(160, 1, 1, 1)
    images = apply_sensor_model(radiance, create_pair_sampler(80), is_clean)
    differences, degraded = (images[:80] - images[80:]).abs().mean((1, 2, 3)), images[20:80]
    assert images.isfinite().all()
    assert differences[:20].max() < 0.006 < differences[20:].median()
    assert (degraded > 0.98).float().mean((1, 2, 3)).max() > 0.1
    assert degraded.mean((1, 2, 3)).min() < 0.15
    assert 0.1 < (degraded[:, 0] == degraded[:, 2]).flatten(1).all(1).float().mean() < 0.5


def test_shared_pattern_noise_matches_at_the_false_shift_only():
    correlations = []
    for seed in range(7):
        images = torch.full((4, 3, 48, 256), 0.5)
        add_shared_pattern_noise(images, create_pair_sampler(2, seed), PAIR_VIEWS, PAIR_SHIFTS_PX)
        reference, partner = images[0, 0, :-2, 7:].flatten(), images[2, 0]
        correlations.append(np.corrcoef([reference, partner[2:, :-7].flatten(), partner[:-2, 7:].flatten()])[0, 1:])
        assert reference.mean() < 0.35
        assert (images[1::2] == 0.5).all()
    shifted, unshifted = np.median(correlations, 0)
    assert shifted > 0.5
    assert abs(unshifted) < 0.05


def test_an_overlay_has_a_constant_shift_and_is_labelled_unmeasurable():
    images, disparity_px = torch.full((4, 3, 96, 160), 0.5), torch.zeros(4, 1, 96, 160)
    add_overlay(images, disparity_px, create_pair_sampler(2), PAIR_VIEWS, PAIR_SHIFTS_PX)
    is_changed = (images[:, :1] - 0.5).abs() > 0.2
    assert is_changed[0].sum() > 50
    assert torch.allclose(images[0, :, :-2, 7:], images[2, :, 2:, :-7], atol=1e-3)
    assert (disparity_px[is_changed] == UNMEASURABLE_PX).all()
    assert (disparity_px[0] == 0).float().mean() > 0.5
    assert not disparity_px[1::2].any()


def test_a_pair_with_a_covered_or_unrelated_camera_is_unmeasurable_and_clean_pairs_are_unchanged():
    count, ramp = 600, torch.linspace(0, 1, 320).expand(3, 16, -1)
    images, disparity_px = ramp.repeat(2 * count, 1, 1, 1), torch.zeros(2 * count, 1, 16, 320)
    apply_sensor_faults(
        images, disparity_px, create_pair_sampler(count), np.arange(count) < 100, torch.zeros(2 * count, 2)
    )
    pairs = images.unflatten(0, (2, count))
    has_ramp = (pairs[..., 160:].mean((2, 3, 4)) - pairs[..., :160].mean((2, 3, 4))) > 0.008
    is_unmeasurable = (disparity_px[:count] == UNMEASURABLE_PX).flatten(1).all(1)
    assert (pairs[:, :100] == ramp).all()
    assert not disparity_px[:100].any()
    assert 0.02 < is_unmeasurable[100:].float().mean() < 0.08
    assert (is_unmeasurable == ~has_ramp.all(0)).float().mean() > 0.98
