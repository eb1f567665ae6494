"""For each camera, what is wrong and how to fix it."""

from collections import Counter
from collections.abc import Iterator

from lf_perception.pipeline.findings import Finding, Level
from lf_perception.pipeline.intake import Intake
from lf_perception.pipeline.monitor import Verdict
from lf_perception.pipeline.synchronizer import REPEATED_STAMP

_PROFILE = "Start the camera's driver with the DDS profile config/fastdds.xml."


class Health:
    """Each report covers the time since the one before. Drivers have ``startup_timeout_s`` to send a first image."""

    def __init__(self, intake: Intake, startup_timeout_s: float = 0.0) -> None:
        self._intake, self._startup_remaining_s = intake, startup_timeout_s
        self._totals: Counter[object] = Counter()
        self._rise: Counter[object] = Counter()
        self._silent: Counter[int] = Counter()

    @property
    def is_starting(self) -> bool:
        """Whether no camera has sent an image yet, and the startup timeout has not expired."""
        return self._startup_remaining_s > 0 and not any(account.images for account in self._intake.accounts)

    def _arrival(self, index: int) -> Iterator[Finding]:
        account, rise = self._intake.accounts[index], self._rise
        images, topic = rise[index, "images"], account.camera.topic
        if rise[index, "infos"] > 1.25 * images + 3:
            yield Finding(
                Level.WARN if images else Level.ERROR,
                f"Images on {topic} are lost in transport, though camera_info arrives. {_PROFILE}",
            )
        if self.is_starting:
            yield Finding(
                Level.WARN,
                f"Waiting for the first image on {topic}. If its driver has started, check the topic in the rig file.",
            )
        elif self._silent[index] >= 2 or not account.images:
            yield Finding(
                Level.ERROR,
                f"No images on {topic}. Check the camera's cable and driver, and the topic in the rig file.",
            )
        if problem := account.conflict or account.bad_info:
            yield Finding(Level.ERROR, problem)
        if account.camera.pinhole is None and not self.is_starting:
            yield Finding(
                Level.ERROR,
                f"Waiting for {account.camera.info_topic}, as the rig file gives no intrinsics. Publish it, "
                "or run 'lfp calibrate'.",
            )
        if rise[index, "bad"]:
            yield Finding(Level.ERROR, f"Frames are dropped: {account.bad_frame}.")
        if rise[index, "stale"]:
            yield Finding(
                Level.ERROR,
                f"The camera is frozen: {topic} repeats an old image with new stamps, so it is left out. "
                "Restart its driver, and check its cable and USB bandwidth.",
            )
        if images + 2 < 0.85 * max(rise[other, "images"] for other in range(len(self._intake.accounts))):
            yield Finding(
                Level.WARN,
                f"{topic} has fewer frames than the others. Check its cable, USB bandwidth and exposure time. "
                f"{_PROFILE}",
            )

    def _timing(self, index: int) -> Iterator[Finding]:
        synchronizer, topic = self._intake.synchronizer, self._intake.accounts[index].camera.topic
        feed, tolerance_ns = synchronizer.feeds[index], synchronizer.tolerance_ns
        if feed.received and feed.last_stamp_ns == 0:
            yield Finding(
                Level.ERROR, f"Images on {topic} have stamp 0. Have the driver stamp them when they are taken."
            )
        if repeated_count := self._rise[index, "repeated"]:
            yield Finding(
                Level.ERROR if repeated_count > self._rise[index, "images"] / 2 else Level.WARN,
                f"Stamps on {topic} do not advance, so its frames are dropped. Have the driver stamp each image "
                "when it is taken. With use_sim_time, publish /clock faster than the frame rate.",
            )
        if not tolerance_ns:
            if self._rise[index, "images"] > 2 and not self._rise["sets"]:
                yield Finding(Level.ERROR, "No sweep is whole. Each needs a frame for every plane, all with one stamp.")
        elif abs(feed.offset_ns) > tolerance_ns and self._rise[index, "images"]:
            yield Finding(
                Level.ERROR,
                "Its stamps do not match the others': see offset_ms. Synchronize the cameras and their clocks, "
                "or raise sync_tolerance_ms.",
            )
        elif tolerance_ns / 2 < abs(feed.offset_ns) <= tolerance_ns < synchronizer.period_ns / 2:
            yield Finding(
                Level.WARN,
                "Its stamps are near the tolerance: see offset_ms. If that grows, "
                "its clock drifts and frames will pair wrongly. Synchronize the clocks.",
            )

    def _camera(self, index: int, seconds: float, verdict: Verdict) -> Finding:
        account, feed = self._intake.accounts[index], self._intake.synchronizer.feeds[index]
        self._silent[index] = 0 if self._rise[index, "images"] else self._silent[index] + 1
        findings = [*self._arrival(index), *self._timing(index), verdict.findings.get(index, Finding())]
        if account.covered:
            findings.append(
                Finding(
                    Level.ERROR,
                    "It sees nothing where the others do. Uncover or clean the lens, or correct its exposure.",
                )
            )
        dropped = feed.dropped + Counter({"bad frame": account.bad_frames, "stale image": account.stale_frames})
        values = {
            "received": account.images,
            "rate_hz": round(self._rise[index, "images"] / seconds, 1),
            "offset_ms": round(feed.offset_ns / 1e6, 2),
        }
        worst = max(findings, key=lambda finding: finding.level)
        return Finding(
            worst.level, worst.message, values | {f"dropped: {reason}": count for reason, count in dropped.items()}
        )

    def report(self, seconds: float, verdict: Verdict) -> dict[str, Finding]:
        """By camera name, over the last ``seconds``."""
        self._startup_remaining_s -= seconds
        accounts, totals = self._intake.accounts, Counter[object]({"sets": self._intake.synchronizer.sets})
        for index, account in enumerate(accounts):
            counts = {
                "images": account.images,
                "infos": account.infos,
                "bad": account.bad_frames,
                "stale": account.stale_frames,
                "repeated": self._intake.synchronizer.feeds[index].dropped[REPEATED_STAMP],
            }
            totals.update({(index, name): count for name, count in counts.items()})
        self._rise, self._totals = totals - self._totals, totals
        return {account.camera.name: self._camera(index, seconds, verdict) for index, account in enumerate(accounts)}
