"""One bag through the nodes' own pipeline, with every frame scored."""

import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.bags.reader import Bag
from lf_perception.bags.writer import BagWriter, new_bag
from lf_perception.errors import InputError
from lf_perception.evaluation.bag_frames import BagFrame, BagFrames
from lf_perception.evaluation.bands import BandAccumulator
from lf_perception.evaluation.depth_scores import SCORES, DepthTally
from lf_perception.evaluation.flicker import Flicker
from lf_perception.evaluation.obstacles import CostmapComparator, CostmapComparison
from lf_perception.evaluation.outcome import OBSTACLE_COLUMNS, Outcome, Row
from lf_perception.evaluation.request import EACH, Request
from lf_perception.evaluation.scores import view_scores
from lf_perception.evaluation.worst_frames import Scored, exhibit
from lf_perception.geometry.clouds import cloud_from_depth
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Rig, optical_frame
from lf_perception.imaging.encodings import stamp_ns
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import RigPipeline
from lf_perception.pipeline.supervisor import CheckedDepth, Supervisor
from lf_perception.pipeline.synthesizer import finished

_EXHIBITS, _FIELD_SIDE, _CLOUD_STRIDE = 3, 5, 4
Map = NDArray[np.float32]


def _record(writer: BagWriter, pipeline: RigPipeline, moment_ns: int, maps: dict[str, Map]) -> None:
    """Under the node's own topic names."""
    frame, colour, depth_m = optical_frame(pipeline.rig.name, "depth"), pipeline.colour(), maps["depth/image_rect"]
    images = maps | {"color/image_rect": colour, "depth/color": pipeline.picture(depth_m)}
    for topic, pixels in images.items():
        writer.image(f"/{topic}", moment_ns, frame, pixels)
    for prefix in sorted({topic.partition("/")[0] for topic in images}):
        writer.info(f"/{prefix}/camera_info", moment_ns, frame, pipeline.pinhole)
    writer.cloud("/points", moment_ns, frame, cloud_from_depth(depth_m, colour, pipeline.pinhole, _CLOUD_STRIDE))


class _Run:
    def __init__(self, frames: BagFrames, request: Request, writer: BagWriter | None) -> None:
        self._frames, self._request, self._writer = frames, request, writer
        self._supervisor: Supervisor | None = None
        self._tally, self._flicker, self._now_s = DepthTally(), Flicker(), 0.0
        self._comparator, self._bands = CostmapComparator(request), BandAccumulator(request.bands)
        self._worst: list[Scored] = []
        self._skipped, self._problems = Counter[str](), dict[str, str]()
        self._rows: list[Row] = []
        self._network_s = self._setup_s = 0.0
        rig = frames.intake.rig
        names, able = [camera.name for camera in rig.cameras], len(rig.cameras) >= 3 and not isinstance(rig, FocalRig)
        self._leave_out = request.leave_out or (EACH if able and not request.truth else "")
        if self._leave_out and not (able and self._leave_out in (EACH, *names)):
            raise InputError(
                f"--leave-out takes '{EACH}' or a camera of an array of three or more. This rig has {', '.join(names)}."
            )

    def _supervise(self, frame: BagFrame) -> Supervisor:
        if self._supervisor is None or self._supervisor.pipeline.rig is not frame.rig:
            start_s, pipeline = (
                time.perf_counter(),
                open_pipeline(frame.rig, replace(self._request.options, side=_FIELD_SIDE)),
            )
            self._supervisor = Supervisor(self._frames.intake, pipeline, lambda: self._now_s)
            self._supervisor.checker.monitoring = self._request.monitor
            if self._frames.reference:
                self._frames.reference.aim(pipeline.rectifier, frame.images)
            if self._writer:
                pose = {optical_frame(frame.rig.name, "depth"): pipeline.rectifier.rig_from_reference}
                self._writer.transforms(
                    "/tf_static", frame.stamp_ns, self._request.rig_frame or optical_frame(frame.rig.name), pose
                )
            self._setup_s += time.perf_counter() - start_s
        return self._supervisor

    def _truth(self, moment_ns: int, row: Row) -> Map | None:
        if not (reference := self._frames.reference) or (message := reference.nearest(moment_ns)) is None:
            return None
        try:
            truth_m = reference.depth_m(message)
        except InputError as error:
            self._skipped["reference: bad frame"] += 1
            self._problems["reference"] = f"A frame on {reference.topic} is dropped: {error}."
            return None
        row["truth_offset_ms"] = (stamp_ns(message) - moment_ns) / 1e6
        return truth_m

    def _synthesize(
        self, pipeline: RigPipeline, views: Views, row: Row
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]] | None:
        names = [camera.name for camera in pipeline.rig.cameras]
        camera = names.index(self._leave_out) if self._leave_out in names else len(self._rows) % len(names)
        if not self._leave_out or camera not in views or len(views) < 3:
            return None
        start_s = time.perf_counter()
        pipeline.hold({other: view for other, view in views.items() if other != camera})
        made = finished(pipeline.view(pipeline.rectifier.positions_m[camera]))[0]
        self._network_s += time.perf_counter() - start_s
        row |= {"left_out": names[camera]} | view_scores(made, views[camera], pipeline.rectifier.seen[camera])
        return views[camera], made

    def _record_problems(self, supervisor: Supervisor, result: CheckedDepth) -> None:
        for camera, finding in supervisor.checker.verdict.findings.items():
            self._problems[f"camera {camera}"] = f"{supervisor.pipeline.rig.cameras[camera].name}: {finding.message}"
        if problem := result.checked.problem:
            self._problems["pipeline"] = f"Depth is unknown in some frames: {problem}."
        if warning := result.skew_warning or supervisor.pipeline.warning:
            self._problems["warning"] = warning

    def _score_obstacles(self, pipeline: RigPipeline, depth_m: Map, truth_m: Map, row: Row) -> CostmapComparison:
        costmap = self._comparator.compare_frame(depth_m, truth_m, pipeline.pinhole, pipeline.rig.depth_range_m)
        self._bands.add_frame(depth_m, truth_m, costmap, pipeline.rig.depth_range_m, pipeline.baseline_px_m)
        row |= {name: count for name, count in costmap.count_errors().items() if name in OBSTACLE_COLUMNS}
        return costmap

    def _score(self, frame: BagFrame) -> None:
        supervisor, self._now_s = self._supervise(frame), frame.time_s
        pipeline, threshold, start_s = supervisor.pipeline, self._request.min_confidence, time.perf_counter()
        before_s = pipeline.network_s
        if not (loaded := supervisor.load_set(frame.images)):
            return
        result = supervisor.compute_depth(loaded, 0)
        uncut, loaded, moment_ns = result.depth, result.checked, stamp_ns(result.checked.image)
        depth_m = np.where(uncut.confidence >= threshold, uncut.depth_m, np.float32("nan"))
        network_s, latency_s = pipeline.network_s - before_s, time.perf_counter() - start_s
        self._network_s += network_s
        self._record_problems(supervisor, result)
        row: Row = {
            "frame": len(self._rows),
            "stamp": "{}.{:09}".format(*divmod(moment_ns, 10**9)),
            "time_s": frame.time_s,
        }
        row |= {"cameras": len(loaded.views), "valid": np.count_nonzero(np.isfinite(depth_m)) / depth_m.size}
        row |= {"network_ms": 1000 * network_s, "latency_ms": 1000 * latency_s}
        row |= self._flicker.measure(loaded.views[min(loaded.views)], depth_m)
        if (truth_m := self._truth(moment_ns, row)) is not None:
            tally = DepthTally.of(
                uncut.depth_m,
                uncut.confidence,
                truth_m,
                ~np.isnan(depth_m),
                frame.rig.depth_range_m,
                pipeline.baseline_px_m,
            )
            self._tally.add(tally.sums)
            row |= {name: value for name, value in tally.scores().items() if name in SCORES}
        if self._writer:
            maps = {"depth/image_rect": depth_m, "depth/confidence": uncut.confidence}
            _record(
                self._writer, pipeline, moment_ns, maps if truth_m is None else maps | {"truth/image_rect": truth_m}
            )
        costmap = None if truth_m is None else self._score_obstacles(pipeline, depth_m, truth_m, row)
        left_out = self._synthesize(pipeline, loaded.views, row)
        scored = Scored(row, pipeline, loaded.views, depth_m, truth_m, left_out, costmap)
        self._worst = sorted([*self._worst, scored], key=lambda each: each.badness, reverse=True)[:_EXHIBITS]
        self._rows.append(row)

    def outcome(self, name: str, expected: int | None) -> Outcome:
        """Score every frame. A progress bar is shown if the number ``expected`` is given."""
        start_s, request = time.perf_counter(), self._request
        for frame in tqdm(self._frames, name, expected, leave=False, unit=" frames", delay=1, disable=expected is None):
            self._score(frame)
        total_s, problems = (
            time.perf_counter() - start_s - self._setup_s,
            [*self._frames.problems(self._now_s), *self._problems.values()],
        )
        if not (self._rows and self._supervisor):
            late = f"Does it go on beyond --start {request.start:g}? " * bool(request.start)
            raise InputError(f"{name} has no usable set of images. {late}{' '.join(problems)}".strip())
        if request.truth and not any("coverage" in row for row in self._rows):
            clocks = (
                f"None is within {request.max_offset_ms:g} ms of a set: check the clocks, or raise --max-offset-ms."
            )
            raise InputError(f"No frame on {request.truth} could be used. {self._problems.get('reference', clocks)}")
        if request.truth and (unpaired := sum("coverage" not in row for row in self._rows)):
            problems.append(
                f"{unpaired} of {len(self._rows)} frames have no reference within {request.max_offset_ms:g} ms, "
                "and are not scored."
            )
        return Outcome(
            name,
            problems=problems,
            backend=self._supervisor.pipeline.backend_and_reason,
            rows=self._rows,
            dropped=dict(self._frames.dropped() + self._skipped),
            depth_sums=self._tally.sums.tolist(),
            band_depth_sums=self._bands.depth_sums,
            obstacle_counts=self._bands.obstacle_counts,
            network_s=self._network_s,
            total_s=total_s,
            exhibits=[exhibit(frame, with_field=frame is self._worst[0]) for frame in self._worst],
        )


def evaluate_bag(name: str, path: Path, rig: Rig, request: Request, output: Path | None, progress: bool) -> Outcome:
    """``output`` is a new folder for a bag of the results."""
    bag = Bag(path)
    frames = BagFrames(bag, rig, request)
    topic, sharing = next(iter(frames.intake.image_topics.items()))
    with ExitStack() as stack:
        run = _Run(frames, request, stack.enter_context(new_bag(output)) if output else None)
        outcome = run.outcome(name, bag.counts[topic] // len(sharing) // request.every if progress else None)
    return replace(outcome, damage=list(bag.damage.values()), problems=[*bag.damage.values(), *outcome.problems])
