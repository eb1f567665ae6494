import numpy as np
import pytest

from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig_file import load_rig, rig_text
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.pipeline.supervisor import Supervisor

from support import moving_rig
from support.moving_rig import PAIR, PERIOD_S, SQUARE, make_room, render_view, score_depth, to_rgb
from support.scenes import make_rig


@pytest.fixture(scope="module")
def pair_pipeline(tmp_path_factory):
    rig = make_rig(tmp_path_factory.mktemp("rig"), moving_rig.make_rig_document(PAIR))
    return open_pipeline(rig, Options(steady=False))


def run_sequence(pipeline, skews_ms, render, frame_count=2, first_processed=1, period_s=PERIOD_S):
    """Return (result, true depth) of each processed set. ``render(position, time_s)`` is as ``render_view``."""
    intake, rng, results = Intake(pipeline.rig, 30_000_000), np.random.default_rng(0), []
    supervisor = Supervisor(intake, pipeline, lambda: 0.0)
    for index in range(frame_count):
        times_s = [index * period_s + skew_ms / 1000 for skew_ms in skews_ms]
        views = [render(c.position_m[:2], time_s) for c, time_s in zip(pipeline.rig.cameras, times_s, strict=True)]
        frames = moving_rig.add_images(intake, [to_rgb(image, rng) for image, _ in views], times_s)
        if index >= first_processed:
            results.append((supervisor.compute_depth(supervisor.load_set(frames), 0.75), views[0][1]))
    return results


@pytest.mark.parametrize(("skew_ms", "rate_deg_s"), [(25, 20), (-25, 20), (12, -20), (4, 60)])
def test_a_turning_pair_keeps_its_depth_even_if_the_previous_set_was_skipped(pair_pipeline, skew_ms, rate_deg_s):
    [(result, truth_m)] = run_sequence(
        pair_pipeline, (0, skew_ms), lambda position, time_s: render_view(make_room(), position, rate_deg_s * time_s)
    )
    correct, wrong = score_depth(result.depth.depth_m, truth_m)
    assert correct > 0.8
    assert wrong < 0.02
    assert result.checked.skew.skew_s == pytest.approx(abs(skew_ms) / 1000)


def test_four_cameras_are_aligned_to_a_reference_in_the_middle_of_their_stamps(tmp_path):
    pipeline = open_pipeline(make_rig(tmp_path, moving_rig.make_rig_document(SQUARE)), Options(steady=False))
    [(result, truth_m)] = run_sequence(
        pipeline, (0, -12, 15, 6), lambda position, time_s: render_view(make_room(), position, 30 * time_s)
    )
    correct, wrong = score_depth(result.depth.depth_m, truth_m)
    assert correct > 0.8
    assert wrong < 0.02


def test_triggered_cameras_are_not_warped_by_their_arrival_stamps(tmp_path):
    stated = make_rig(tmp_path, moving_rig.make_rig_document(PAIR) | {"triggered": True})
    (tmp_path / "saved.yaml").write_text(rig_text(stated))
    pipeline = open_pipeline(load_rig(tmp_path / "saved.yaml"), Options(steady=False))

    def render(position, time_s):
        return render_view(make_room(), position, 40 * PERIOD_S * (time_s // PERIOD_S))

    for result, truth_m in run_sequence(pipeline, (0, 12), render, first_processed=0):
        assert score_depth(result.depth.depth_m, truth_m)[0] > 0.9


@pytest.mark.parametrize("period_s", [PERIOD_S, 2])
def test_a_still_pair_has_no_depth_in_its_first_set_and_all_of_it_in_the_second(pair_pipeline, period_s):
    (first, _), (second, truth_m) = run_sequence(
        pair_pipeline,
        (0, 25),
        lambda position, _: render_view(make_room(), position),
        first_processed=0,
        period_s=period_s,
    )
    assert np.isnan(first.depth.depth_m).all()
    assert first.skew_warning == second.skew_warning == ""
    assert second.skew_invalid_fraction < 0.01
    assert score_depth(second.depth.depth_m, truth_m)[0] > 0.9


@pytest.mark.parametrize(
    "render",
    [
        lambda position, time_s: render_view(make_room(), (position[0] + 0.8 * time_s, 0)),
        lambda position, time_s: render_view(make_room(), (*position, 1.5 * time_s)),
        lambda position, time_s: render_view(make_room(-0.6 + 0.8 * time_s), position),
        lambda position, time_s: render_view(make_room(-0.6 - 4 * time_s), position, 10 * time_s),
    ],
    ids=["sideways", "forward", "moving box", "fast box while turning"],
)
def test_motion_that_no_homography_explains_is_withheld_and_the_rest_is_kept(pair_pipeline, render):
    [(result, truth_m)] = run_sequence(pair_pipeline, (0, 25), render)
    correct, wrong = score_depth(result.depth.depth_m, truth_m)
    assert correct > 0.4
    assert wrong < 0.01
    assert result.depth.confidence[np.isnan(result.depth.depth_m)].max() < 0.75


@pytest.mark.parametrize("skew_ms", [15, -15])
def test_vibration_gives_no_wrong_depth(pair_pipeline, skew_ms):
    def render(position, time_s):
        return render_view(make_room(), position, 0.4 * np.sin(40 * time_s))

    for result, truth_m in run_sequence(pair_pipeline, (0, skew_ms), render, frame_count=5):
        assert score_depth(result.depth.depth_m, truth_m)[1] < 0.02


@pytest.mark.parametrize("camera", range(3))
def test_a_homography_composes_with_each_lens_model(tmp_path, camera):
    warp = Rectifier(make_rig(tmp_path)).warps[camera]
    image = to_rgb(moving_rig.make_texture(0)[: warp.shrunk[1], : warp.shrunk[0]])
    shifted = warp.remap_through(image, np.array([[1, 0, 3], [0, 1, -2], [0, 0, 1.0]]))
    assert np.abs(shifted[2:, :-3].astype(int) - warp.remap(image)[:-2, 3:]).mean() < 0.5
