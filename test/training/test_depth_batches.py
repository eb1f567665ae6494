import cv2
import numpy as np
import pytest
import torch

from lf_perception.training.depth_batches import MAX_RANGE_PX, DepthBatchRenderer

LAYOUT = ((3, 1), (1, 2), (1, 3), (1, 4))
PARTNER_EXAMPLES = np.repeat(np.arange(6), [1, 1, 1, 2, 3, 4])
WIDTH, HEIGHT = 112, 72
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def renderer():
    return DepthBatchRenderer(LAYOUT, (WIDTH, HEIGHT), CPU, texture_count=8)


@pytest.fixture(scope="module")
def batches(renderer):
    return [renderer.render_batch(seed) for seed in range(4)]


def warp_to_reference(partner, disparity_px, offset):
    positions = np.mgrid[:WIDTH, :HEIGHT].T - disparity_px[..., None] * offset[:2]
    return cv2.remap(partner.astype(np.float32), positions.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=1e3)


def test_shapes_offsets_and_search_ranges(batches):
    for batch in batches:
        assert (batch.images.shape, batch.images.dtype) == ((18, 3, HEIGHT, WIDTH), torch.uint8)
        assert batch.disparity_px.shape == (6, 1, HEIGHT, WIDTH)
        assert batch.disparity_px.isfinite().all()
        assert [batch.offsets[example == PARTNER_EXAMPLES].abs().max() for example in range(6)] == [1] * 6
        assert not batch.offsets[:, 2].any()
        assert not (batch.first_plane_px % 8).any()
        assert set(batch.range_px.tolist()) <= set(range(32, MAX_RANGE_PX + 1, 16))


def test_the_search_range_usually_contains_the_scene(batches):
    fractions = []
    for batch in batches:
        relative_px = batch.disparity_px.flatten(1) - batch.first_plane_px[:, None]
        fractions += ((relative_px >= 0) & (relative_px <= batch.range_px[:, None] - 8)).float().mean(1).tolist()
    assert np.quantile(fractions, 0.25) > 0.99


def test_a_batch_depends_only_on_its_seed_and_leaves_global_generators_unchanged(renderer, batches):
    torch_state = torch.get_rng_state()
    assert all(map(torch.equal, renderer.render_batch(1), batches[1]))
    assert not torch.equal(batches[0].images, batches[1].images)
    assert torch.equal(torch.get_rng_state(), torch_state)


def test_partners_warped_by_the_ground_truth_match_the_reference_with_subpixel_accuracy(renderer):
    biases_px, errors, disparity_errors_px = (-0.25, 0, 0.25), [], []
    for seed in range(3):
        batch = renderer.render_batch(seed, clean_sensor=True, all_views=True)
        images, disparity_px = batch.images[:, 1].numpy(), batch.disparity_px[:, 0].numpy()
        for view, (example, offset) in enumerate(zip(PARTNER_EXAMPLES, batch.offsets.numpy(), strict=True), 6):
            difference_px = abs(
                warp_to_reference(disparity_px[view], disparity_px[example], offset) - disparity_px[example]
            )
            is_visible = cv2.erode((difference_px < 0.5).astype(np.uint8), np.ones((3, 3)), borderValue=0) > 0
            if is_visible.mean() > 0.3:
                warped = [warp_to_reference(images[view], disparity_px[example] + bias, offset) for bias in biases_px]
                errors.append([abs(image - images[example])[is_visible].clip(max=20).mean() for image in warped])
                disparity_errors_px.append(np.median(difference_px[is_visible]))
    assert len(errors) >= 18
    assert np.median(disparity_errors_px) < 0.01
    assert np.median(errors, 0)[1] < 3
    assert (np.argmin(errors, 1) == 1).mean() > 0.8


@pytest.mark.parametrize("layout", [(), ((2, 0),), ((2, 5),), ((0, 1),)])
def test_an_invalid_layout_is_rejected(layout):
    with pytest.raises(ValueError, match="1 to 4 partners"):
        DepthBatchRenderer(layout, (WIDTH, HEIGHT), CPU)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_renders_the_same_batch_as_the_cpu(renderer):
    pytest.importorskip("numba_cuda")
    expected = renderer.render_batch(0, clean_sensor=True)
    batch = DepthBatchRenderer(LAYOUT, (WIDTH, HEIGHT), torch.device("cuda"), 8).render_batch(0, clean_sensor=True)
    assert ((batch.disparity_px.cpu() - expected.disparity_px).abs() < 0.05).float().mean() > 0.99
    assert (batch.images.cpu().float() - expected.images).abs().mean() < 2
