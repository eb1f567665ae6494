import numpy as np
import pytest

from lf_perception import FocalReconstructor, InputError
from lf_perception.evaluation.scores import psnr_y
from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.geometry.optics import Aperture
from lf_perception.imaging.light_field import LightField
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.render import Snapshot, pinhole_slopes
from lf_perception.simulation.rig import SimulatedRig
from lf_perception.simulation.stacks import shift_and_add

from support.scenes import FOCAL_PX, ROOT, SIZE, blurred, focal_document, make_rig, poster, steps, through_thin_lens

FOCUS = np.array([0.8, -2.0, 2.0, -0.6, 0.0])
TEXTURE = poster()


@pytest.fixture(scope="module")
def camera():
    return FocalReconstructor(FOCUS, (320, 240), (-3, 3), 8, "disc")


def look(pipeline, planes):
    pipeline.load({index: pipeline.rectifier.rectify(index, plane) for index, plane in enumerate(planes)})
    return pipeline.depth().depth_m


@pytest.mark.parametrize("preset", ["fast", "quality"])
def test_steps_give_their_disparity_a_sharp_image_and_views(preset):
    def view(at):
        image, depth_m = Snapshot(steps()).view((*at, 0), pinhole_slopes(SIZE, FOCAL_PX) - np.array(at) / 2)
        return image, FOCAL_PX * (1 / depth_m - 1 / 2)

    aperture, focus, targets = Aperture.sampled("square", 5), [130, -70, 35, -15, 85], [(0.035, -0.02), (0, 0)]
    views, disparity = map(np.array, zip(*map(view, aperture.points * 0.1), strict=True))
    planes = shift_and_add(LightField(views, aperture.points * 0.1, disparity), focus, aperture.shares, 0.02)
    result = FocalReconstructor(focus, SIZE, (-90, 150), 0.1, targets=targets, preset=preset)(planes)
    assert result.disparity[[65, 95, 20], [70, 145, 160]] == pytest.approx([110, 0, -55], abs=6)
    sharp, moved = view((0, 0))[0], view(targets[0])[0]
    assert (
        psnr_y(result.all_in_focus[None], sharp[None]) > max(psnr_y(plane[None], sharp[None]) for plane in planes) + 3
    )
    assert psnr_y(result.views[:1], moved[None]) > psnr_y(sharp[None], moved[None]) + 6
    assert np.array_equal(result.views[1], result.all_in_focus)


@pytest.mark.parametrize("count", [2, 32])
def test_one_set_of_weights_takes_any_number_and_spacing_of_planes(count):
    focus = np.linspace(0, 1, count) ** 1.5 * 3 - 1.5
    planes = blurred(TEXTURE, (0.4 - focus) * 6)[:, :131, :203, 1]
    result = FocalReconstructor(focus, (203, 131), (-2, 2), 6, "disc")(planes)
    assert np.median(result.disparity) == pytest.approx(0.4, abs=0.05)
    assert result.all_in_focus.shape == (131, 203, 3)
    assert result.views.shape == (0, 131, 203, 3)


def test_the_order_of_planes_changes_nothing_and_results_stay_the_callers(camera):
    planes, order = blurred(TEXTURE, (0.3 - FOCUS) * 8), np.argsort(FOCUS)
    first = camera(planes)
    camera(planes[::-1])
    again = FocalReconstructor(FOCUS[order], (320, 240), (-3, 3), 8, "disc")(planes[order])
    assert np.array_equal(first.disparity, again.disparity)
    assert np.array_equal(first.all_in_focus, again.all_in_focus)


def test_a_flat_target_stays_flat_to_the_corners_under_breathing(camera):
    result = camera(blurred(TEXTURE, (0.3 - FOCUS) * 8, zooms=(1.02 + FOCUS / 100).tolist()))
    for rows in (slice(4, 44), slice(-44, -4)):
        for columns in (slice(4, 44), slice(-44, -4)):
            assert np.median(result.disparity[rows, columns]) == pytest.approx(0.3, abs=0.06)
            assert np.median(result.confidence[rows, columns]) > MIN_CONFIDENCE


def test_each_plane_darker_than_the_one_before_gives_the_same_depth(camera):
    even, dimmed = (
        camera(blurred(TEXTURE, (-1.1 - FOCUS) * 8, gains=[loss**i for i in range(5)])) for loss in (1, 0.92)
    )
    assert np.median(np.abs(even.disparity - dimmed.disparity)) < 0.02
    assert np.median(dimmed.disparity) == pytest.approx(-1.1, abs=0.05)
    assert dimmed.all_in_focus.mean() == pytest.approx(even.all_in_focus.mean(), rel=0.01)


def test_a_dead_plane_gives_no_confidence_and_a_reason(camera):
    planes = blurred(TEXTURE, FOCUS * 8)
    planes[1] = 0
    result = camera(planes)
    assert result.confidence.max() == 0
    assert "times as bright" in result.problem


@pytest.mark.parametrize("preset", ["fast", "quality"])
def test_what_is_beyond_the_planes_or_blank_gets_no_distance(tmp_path, preset):
    focus_m = (0.3, 0.4, 0.6, 1.0)
    pipeline = open_pipeline(make_rig(tmp_path, focal_document(focus=focus_m, depth_range=[0.3, 1.0])), Options(preset))
    assert not np.isfinite(look(pipeline, through_thin_lens(TEXTURE, 5, focus_m))).any()
    patched = TEXTURE.copy()
    patched[110:250, 150:290] = 140
    depth_m = look(pipeline, through_thin_lens(patched, 0.5, focus_m))
    assert np.isnan(depth_m[95:145, 135:185]).all()
    assert np.nanmedian(depth_m) == pytest.approx(0.5, rel=0.02)
    for level in (0, 128, 255):
        assert np.isnan(look(pipeline, through_thin_lens(np.full_like(TEXTURE, level), 0.5, focus_m))).all()


def test_the_simulated_camera_and_a_smaller_size_give_true_metres(tmp_path):
    document = focal_document(focus=(3.0, 1.2), size=[400, 300], depth_range=[0.8, 6])
    document["lens"] = {"focal_length": 0.05, "f_number": 0.5, "pixel_pitch": 1.1e-4}
    pipeline = open_pipeline(make_rig(tmp_path, document), Options(size=(300, 225), check_aperture=False))
    cameras = SimulatedRig(pipeline.rig, steps())
    errors = np.abs(look(pipeline, cameras.capture()) / cameras.true_depth(pipeline.rectifier) - 1)
    assert np.isfinite(errors).mean() > 0.5
    assert np.nanmedian(errors) < 0.04


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"focus": [1]}, "2 to 32"),
        ({"focus": range(33)}, "2 to 32"),
        ({"focus": [1, 0, 1]}, "focus 0 and 2 are the same"),
        ({"focus": [0, float("nan")]}, "NaN"),
        ({"focus": [0, 0.01]}, "0.09 px of blur"),
        ({"disparity_range": (-50, 50)}, "900 px of blur"),
        ({"aperture_width": 0}, "above 0"),
        ({"aperture_shape": "star"}, "disc or square"),
        ({"size": (4096, 3072), "disparity_range": (-20, 20)}, "would need about"),
        ({"preset": ROOT / "models/fast"}, "a model for a camera array"),
    ],
)
def test_unusable_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        FocalReconstructor(**{"focus": [-1, 1], "size": (64, 48), "disparity_range": (-2, 2)} | change)


def test_planes_of_mixed_sizes_are_named(camera):
    with pytest.raises(InputError, match=r"planes must have shape \(5, 240, 320, 3\).*\(120, 160, 3\)"):
        camera([np.zeros((240, 320, 3), np.uint8)] * 4 + [np.zeros((120, 160, 3), np.uint8)])


def test_focus_distances_in_millimetres_are_refused(tmp_path):
    with pytest.raises(InputError, match="focus distances are in metres"):
        open_pipeline(make_rig(tmp_path, focal_document(focus=(1500, 600))), Options())
