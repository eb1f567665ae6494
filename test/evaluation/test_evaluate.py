import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader

from lf_perception.cli.main import main
from lf_perception.evaluation.simulated_bag import SENSOR, TRUTH
from lf_perception.geometry.rotations import matrix_from_quaternion

from support.bags import compressed_record, contents, read_all, write_all, write_ros1, write_splits
from support.scenes import focal_document, write_rig


@pytest.fixture(scope="module")
def records(recording):
    return read_all(recording)


@pytest.fixture(scope="module")
def baseline(recording, tmp_path_factory):
    out, before = tmp_path_factory.mktemp("baseline"), contents(recording)
    assert main(["evaluate", str(recording), "--truth", SENSOR, "--write-bag", "--out", str(out)]) == 0
    assert contents(recording) == before
    return out


@pytest.fixture
def evaluate(lfp, recording, tmp_path):
    return lambda bag, *words: lfp(
        "evaluate", bag, "--rig", recording / "rig.yaml", "--out", tmp_path / "out", "--force", *words
    )


def metrics(out):
    return json.loads((out / "metrics.json").read_text())


def maps(records, topic, dtype=np.float32):
    return np.array(
        [message.data.view(dtype).reshape(message.height, -1) for name, _, message in records if name == topic]
    )


def test_every_metric_matches_an_independent_calculation(baseline, records):
    outputs = read_all(next(baseline.glob("inputs/*/outputs")))
    depth_m, confidence, truth_m = (
        maps(outputs, topic).astype(float) for topic in ("/depth/image_rect", "/depth/confidence", "/truth/image_rect")
    )
    both = np.isfinite(depth_m) & np.isfinite(truth_m)
    ours, true = depth_m[both], truth_m[both]
    parallax_px, ratio = 260 * 0.15 * np.abs(1 / ours - 1 / true), np.maximum(ours / true, true / ours)
    wanted = (truth_m >= 0.7) & (truth_m <= 8)
    expected = {
        "coverage": both[wanted].mean(),
        "abs_rel": np.mean(np.abs(ours - true) / true),
        "rmse": np.sqrt(np.mean((ours - true) ** 2)),
        "mae": np.mean(np.abs(ours - true)),
        **{
            f"delta_{name}": np.mean(ratio < limit)
            for name, limit in {1: 1.25, 2: 1.25**2, 3: 1.25**3, 105: 1.05}.items()
        },
        **{f"bad_{limit}px": np.mean(parallax_px > limit) for limit in (1, 3)},
    }
    found = metrics(baseline)["depth"]
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert found["abs_rel"] < 0.03
    for part in found["by_distance"]:
        inside = (true >= part["from_m"]) & (true < part["to_m"])
        if part["pixels"]:
            assert part["mae"] == pytest.approx(np.abs(ours - true)[inside].mean())
            assert part["predicted_mae"] == pytest.approx(
                parallax_px.mean() * np.mean(true[inside] ** 2) / (260 * 0.15), rel=1e-3
            )
    assert found["by_confidence"][-1]["abs_rel"] == pytest.approx(
        np.mean((np.abs(ours - true) / true)[confidence[both] >= 0.9]), rel=1e-3
    )
    assert found["by_confidence"][0]["abs_rel"] > found["by_confidence"][-1]["abs_rel"]

    # The registered reference against depth that was traced from our own viewpoint.
    misses = np.abs(truth_m / maps(records, TRUTH) - 1)
    assert np.isfinite(misses).mean() > 0.9
    assert np.nanmedian(misses) < 0.002
    assert np.nanquantile(misses, 0.96) < 0.02


def test_the_output_bag_describes_itself(baseline):
    with next(baseline.glob("inputs/*/outputs/*.mcap")).open("rb") as file:
        summary = make_reader(file).get_summary()
    assert {channel.topic for channel in summary.channels.values()} >= {
        "/depth/image_rect",
        "/depth/camera_info",
        "/color/image_rect",
        "/points",
        "/tf_static",
    }
    assert all(schema.encoding == "ros2msg" and b"Header" in schema.data for schema in summary.schemas.values())


@pytest.mark.parametrize(
    "write", [write_ros1, lambda path, records: write_all(path.with_suffix(""), records, "sqlite3", "file")]
)
def test_another_run_on_another_format_agrees(evaluate, baseline, records, tmp_path, write):
    assert evaluate(write(tmp_path / "copy.bag", records), "--truth", SENSOR)["depth"] == metrics(baseline)["depth"]


def test_a_reference_that_reads_long_is_not_rescaled(evaluate, records, tmp_path):
    longer = [
        (t, n, replace(m, data=(m.data.view(np.float32) * 1.25).view(np.uint8)) if t == TRUTH else m)
        for t, n, m in records
    ]
    found = evaluate(write_all(tmp_path / "bag", longer), "--truth", TRUTH, "--truth-registered", "--every", 3)
    assert (found["frames"], found["depth"]["abs_rel"]) == pytest.approx((2, 0.2), abs=0.01)


def test_tf_static_in_the_first_split_is_found_from_a_later_start(evaluate, baseline, records, tmp_path):
    middle_ns = records[-1][1] - 700_000_000
    bag = write_splits(
        tmp_path / "run", [[r for r in records if r[1] < middle_ns], [r for r in records if r[1] > middle_ns]]
    )
    (bag / "run_2.mcap").write_bytes((bag / "run_1.mcap").read_bytes()[:300])
    found = evaluate(bag, "--truth", SENSOR, "--start", 1)
    assert (found["frames"], found["partial"]) == (2, True)
    assert [problem[:26] for problem in found["inputs"]["run"]["problems"]] == ["run_2.mcap is cut short or"]
    assert found["failures"][0].startswith("run: The bag is damaged. run_2.mcap is cut short")
    assert evaluate(bag, "--truth", SENSOR, "--start", 1, "--allow-damage")["ok"]
    rows = [list(csv.DictReader((out / "frames.csv").read_text().splitlines())) for out in (baseline, tmp_path / "out")]
    assert [(row["stamp"], row["abs_rel"]) for row in rows[1]] == [
        (row["stamp"], row["abs_rel"]) for row in rows[0][2:]
    ]


def test_without_tf_the_extrinsic_is_asked_for_and_never_assumed(evaluate, baseline, records, tmp_path):
    bag = write_all(tmp_path / "bag", [record for record in records if record[0] != "/tf_static"])
    assert "Give the extrinsic as --truth-pose" in evaluate(bag, "--truth", SENSOR)
    mount = next(message for topic, _, message in records if topic == "/tf_static").transforms[0].transform
    pose = [getattr(mount.translation, axis) for axis in "xyz"] + [getattr(mount.rotation, axis) for axis in "xyzw"]
    assert matrix_from_quaternion(pose[3:])[2, 2] < 1
    assert evaluate(bag, "--truth", SENSOR, "--truth-pose", *pose)["depth"] == metrics(baseline)["depth"]
    assert "must be optical" in evaluate(bag, "--truth", SENSOR, "--truth-pose", 0, 0, 0, 0.5, -0.5, 0.5, 0.5)


def test_compressed_depth_gives_the_same_and_jpeg_is_refused(evaluate, baseline, records, tmp_path):
    def packed(message, suffix, header):
        values = message.data.view(np.uint16).reshape(message.height, -1)
        payload = cv2.imencode(suffix, values if header else (values // 256).astype(np.uint8))[1].tobytes()
        return compressed_record(
            message.header, "16UC1; compressedDepth png" if header else "16UC1; jpeg compressed", header + payload
        )

    kinds = {"compressedDepth": (".png", bytes(12)), "compressed": (".jpg", b"")}
    extra = [(f"{t}/{name}", n, packed(m, *kind)) for t, n, m in records if t == SENSOR for name, kind in kinds.items()]
    bag = write_all(tmp_path / "bag", sorted(records + extra, key=lambda record: record[1]))
    assert evaluate(bag, "--truth", f"{SENSOR}/compressedDepth")["depth"] == metrics(baseline)["depth"]
    assert "JPEG destroys depth. Record the raw" in evaluate(bag, "--truth", f"{SENSOR}/compressed")


def test_the_reference_is_paired_by_stamp_within_the_limit(evaluate, baseline, records, tmp_path):
    def late(topic, time_ns, message):
        if topic != SENSOR:
            return topic, time_ns, message
        stamp = replace(message.header.stamp, nanosec=message.header.stamp.nanosec + 30_000_000)
        return topic, time_ns + 700_000_000, replace(message, header=replace(message.header, stamp=stamp))

    bag = write_all(tmp_path / "bag", sorted((late(*record) for record in records), key=lambda record: record[1]))
    assert "raise --max-offset-ms" in evaluate(bag, "--truth", SENSOR)
    assert evaluate(bag, "--truth", SENSOR, "--max-offset-ms", 40)["depth"] == metrics(baseline)["depth"]


def test_a_missing_topic_lists_those_that_are_there(evaluate, recording, records, tmp_path):
    assert (
        f"no images on /depth. It has images on: /cam0/image_raw, /cam1/image_raw, /cam2/image_raw, {SENSOR}"
        in evaluate(recording, "--truth", "depth")
    )
    assert "no images on /cam1/image_raw" in evaluate(
        write_all(tmp_path / "bag", [r for r in records if r[0] != "/cam1/image_raw"])
    )


def test_bad_frames_are_counted_and_the_others_scored(evaluate, records, tmp_path):
    spoiled = [
        (t, n, replace(m, data=m.data[:-1]) if (t, n) == ("/cam1/image_raw", records[-1][1]) else m)
        for t, n, m in records
    ]
    found = evaluate(write_all(tmp_path / "bag", spoiled), "--truth", SENSOR)
    assert (found["frames"], found["dropped_by_cause"]["cam1: bad frame"]) == (3, 1)
    assert found["failures"][0].startswith("bag: The bag is damaged. 1 of its images cannot be decoded.")


def test_without_a_reference_each_camera_is_left_out_in_turn(lfp, recording, tmp_path):
    lfp(
        "simulate",
        "--rig",
        recording / "rig.yaml",
        "--out",
        tmp_path / "still",
        "--frames",
        3,
        "--still",
        "--compressed",
    )
    found = lfp("evaluate", tmp_path / "still", "--out", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines()))
    assert [row["left_out"] for row in rows] == ["cam0", "cam1", "cam2"]
    assert 24 < found["views"]["psnr"] < 45
    assert 0.75 < found["views"]["ssim"] < 1
    assert found["flicker"]["frames"] == 2
    assert 0 < found["flicker"]["abs_rel"] < 0.02
    assert "depth" not in found


@pytest.mark.parametrize("sweep", [False, True])
def test_a_focal_cameras_bag_is_scored(lfp, tmp_path, sweep):
    document = focal_document(focus=(3.0, 1.2), size=[192, 144], depth_range=[0.8, 6])
    document["lens"] = {"focal_length": 0.05, "f_number": 0.5, "pixel_pitch": 2e-4}
    if sweep:
        document |= {"topic": "/sweep/image_raw", "planes": [{"focus_distance": m} for m in (1.2, 1.8, 3.5)]}
    lfp("simulate", "--rig", write_rig(tmp_path, document), "--out", tmp_path / "bag", "--frames", 2)
    found = lfp("evaluate", tmp_path / "bag", "--truth", SENSOR, "--out", tmp_path / "out")
    assert found["frames"] == 2
    assert found["depth"]["abs_rel"] < 0.08
    assert found["depth"]["coverage"] > 0.3


def test_thresholds_set_the_status_and_what_was_not_measured_fails(lfp, baseline, recording, tmp_path):
    command = (
        "evaluate",
        recording,
        "--truth",
        SENSOR,
        "--write-bag",
        "--out",
        shutil.copytree(baseline, tmp_path / "out"),
    )
    assert lfp(*command, "--max", "depth.abs_rel=0.05", "--min", "Depth.Coverage = 5e-1")["ok"]
    failures = lfp(*command, "--max", "depth.abs_rel=1e-5", "--min", "views.psnr=20")["failures"]
    assert [failure.split(",")[0][:25] for failure in failures] == [
        "run: depth.abs_rel is 0.0",
        "run: views.psnr was not m",
    ]
    with pytest.raises(SystemExit):
        lfp(*command, "--max", "absrel=1")


def test_nothing_is_overwritten_unasked(lfp, baseline, recording, tmp_path):
    assert "add --force" in lfp("evaluate", recording, "--out", baseline)
    assert "only ever read" in lfp("evaluate", recording, "--out", recording / "report")
    (tmp_path / "report.html").write_text("mine")
    assert "did not write" in lfp("evaluate", recording, "--out", tmp_path, "--force")
    assert "exists" in lfp("simulate", "--out", recording)
