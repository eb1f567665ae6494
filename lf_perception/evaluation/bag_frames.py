"""A bag's sets of images, each with its reference depth, as a stream."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from lf_perception.bags.reader import Bag
from lf_perception.errors import InputError
from lf_perception.evaluation.reference import Reference
from lf_perception.evaluation.request import Request
from lf_perception.geometry.rig import Rig
from lf_perception.imaging.encodings import stamp_ns
from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.pipeline.monitor import Verdict

_WAITING_SETS = 16
"""How many sets the reference may lag behind in the recording."""


@dataclass(frozen=True)
class BagFrame:
    """One set."""

    images: FrameSet
    rig: Rig
    """As the camera_infos described it at that moment."""
    time_s: float
    """From the first image's recording."""

    @property
    def stamp_ns(self) -> int:
        """Of the lead camera, if the set has it."""
        return stamp_ns(self.images.get(self.rig.lead, next(iter(self.images.values()))))


class BagFrames:
    """Feeds the nodes' own intake."""

    def __init__(self, bag: Bag, rig: Rig, request: Request) -> None:
        self._bag, self._request = bag, request
        self.intake = intake = Intake(
            bag.resolved(rig, request.namespace), round(request.sync_tolerance_ms * 1e6), request.input_bits
        )
        bag.require(intake.image_topics)
        self.reference = Reference(bag, request) if request.truth else None
        for topic in intake.info_topics:  # So that a camera_info that comes late costs no frames.
            if info := bag.first(topic):
                intake.add(topic, info)
        self._check_calibrated()
        self._health = Health(intake)

    def _check_calibrated(self) -> None:
        if self.intake.conflict:
            raise InputError(self.intake.conflict)
        for account in self.intake.accounts:
            if account.camera.pinhole is None:
                lack = f"{self._bag.path} has no {account.camera.info_topic}, so the rig file must give intrinsics."
                raise InputError(account.bad_info or lack)

    def _sets(self) -> Iterator[BagFrame | None]:
        """None after each reference message."""
        request, intake, reference, first_ns, count = self._request, self.intake, self.reference, None, 0
        topics = {*intake.image_topics, *intake.info_topics, *([reference.topic] if reference else [])}
        for topic, time_ns, message in self._bag.messages(topics):
            if first_ns is None and topic in intake.image_topics:
                first_ns = time_ns
            time_s = 0.0 if first_ns is None else (time_ns - first_ns) / 1e9
            if time_s > request.start + request.duration + 1:
                return
            if reference and topic == reference.topic:
                reference.add(message)
                yield None
            elif time_s < request.start:
                if topic in intake.info_topics:
                    intake.add(topic, message)
                    self._health.report(1, Verdict())  # So that the skipped images do not seem lost.
            elif time_s < request.start + request.duration and (images := intake.add(topic, message)):
                self._check_calibrated()
                if count % request.every == 0:
                    yield BagFrame(images, intake.rig, time_s)
                count += 1

    def __iter__(self) -> Iterator[BagFrame]:
        """A set is held back until the reference has reached its moment."""
        waiting: deque[BagFrame] = deque()
        for frame in self._sets():
            waiting.extend([frame] if frame else [])
            while waiting and (
                not self.reference or self.reference.has_passed(waiting[0].stamp_ns) or len(waiting) > _WAITING_SETS
            ):
                yield waiting.popleft()
        yield from waiting

    def dropped(self) -> Counter[str]:
        """Images that reached no set, by camera and cause."""
        drops = Counter[str]()
        for account, feed in zip(self.intake.accounts, self.intake.synchronizer.feeds, strict=True):
            counts = {"bad frame": account.bad_frames, "stale image": account.stale_frames}
            causes = feed.dropped + Counter(counts | {"unmatched": len(feed.waiting)})
            drops.update({f"{account.camera.name}: {cause}": count for cause, count in causes.items()})
        return drops

    def problems(self, seconds: float) -> list[str]:
        """What the node's diagnostics would say of the whole bag."""
        findings = self._health.report(seconds or 1, Verdict())
        return [f"{name}: {finding.message}" for name, finding in findings.items() if finding.level]
