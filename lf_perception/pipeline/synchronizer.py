"""Gathering one frame from each camera by its stamp. It knows nothing of ROS, so bags use it too."""

import statistics
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
REPEATED_STAMP = "repeated stamp"
_QUEUE = 16
_PATIENCE_NS, _PATIENCE_FRAMES = 500_000_000, 8


@dataclass
class Feed(Generic[T]):
    """One camera's waiting frames and its counts."""

    waiting: deque[tuple[int, T]] = field(default_factory=deque)
    received: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    last_stamp_ns: int = 0
    is_stamp_stuck: bool = False
    """Whether its last two frames had the same stamp."""
    offset_ns: int = 0
    """From the middle one of the cameras' stamps, in the last set or the nearest miss."""
    stalled_since_ns: int = 0
    """The stamp of its first frame after the last set."""


class Synchronizer(Generic[T]):
    """Emits a set as soon as its last frame arrives. No frame is used twice.

    Frames wait in order of arrival, whatever their stamps. So one late frame only goes unmatched,
    and the clock has jumped back only when a whole set is older than the one before.

    After half a second and eight frames without a set, it carries on with the cameras that still
    match, if there are two. Another rejoins with its first frame that would have matched. With
    ``whole``, it never carries on.

    A set's stamps span at most ``tolerance_ns``, and at most so many frame ``periods``.
    """

    def __init__(self, cameras: int, tolerance_ns: int, periods: float = 0.45, whole: bool = False) -> None:
        self.feeds: list[Feed[T]] = [Feed() for _ in range(cameras)]
        self.expected = set(range(cameras))
        self.sets = self.jumps = 0
        self.patience_ns = _PATIENCE_NS
        """How long to wait for the next set. It may be raised while cameras are still being discovered."""
        self._tolerance_ns, self._periods, self._whole = tolerance_ns, periods, whole
        self._intervals_ns: deque[int] = deque(maxlen=15)
        self._emitted_ns: deque[int] = deque(maxlen=_QUEUE)

    @property
    def period_ns(self) -> float:
        """Between a camera's frames, lately."""
        return statistics.median(list(self._intervals_ns) or [1e18])

    @property
    def tolerance_ns(self) -> float:
        """How far apart a set's stamps may be now."""
        return min(self._tolerance_ns, self._periods * self.period_ns)

    def _nearest(self, cameras: Iterable[int], stamp_ns: int) -> dict[int, tuple[int, int]]:
        """The stamp and queue place of each camera's frame that is nearest in time."""
        queues = {camera: list(enumerate(self.feeds[camera].waiting)) for camera in sorted(cameras)}
        return {
            camera: min(
                ((stamp, place) for place, (stamp, _) in reversed(queue)), key=lambda frame: abs(frame[0] - stamp_ns)
            )
            for camera, queue in queues.items()
            if queue
        }

    def _review(self, camera: int, stamp_ns: int) -> None:
        """Decide whom to wait for."""
        feed, tolerance_ns = self.feeds[camera], self.tolerance_ns
        if camera not in self.expected and self._emitted_ns:
            offset_ns = min((stamp_ns - stamp for stamp in self._emitted_ns), key=abs)
            feed.offset_ns = min(offset_ns, offset_ns - round(self.period_ns), key=abs)
            if abs(offset_ns) <= tolerance_ns:
                self.expected.add(camera)
        feed.stalled_since_ns = min(feed.stalled_since_ns or stamp_ns, stamp_ns)
        if len(feed.waiting) >= _PATIENCE_FRAMES and stamp_ns - feed.stalled_since_ns >= self.patience_ns:
            earlier_ns = feed.waiting[-2][0]  # Its partners have had time to arrive.
            stamps = {c: stamp for c, (stamp, _) in self._nearest(range(len(self.feeds)), earlier_ns).items()}
            matching = max(
                ({c for c in stamps if 0 <= stamps[c] - first <= tolerance_ns} for first in stamps.values()),
                key=lambda group: (camera in group, len(group)),
            )
            if len(matching) >= 2:
                self.expected = matching

    def _accept_stamp(self, feed: Feed[T], stamp_ns: int) -> bool:
        """Record the stamp of a new frame, and return whether it identifies an instant."""
        if 0 < feed.last_stamp_ns < stamp_ns:
            self._intervals_ns.append(stamp_ns - feed.last_stamp_ns)
        was_stuck, feed.is_stamp_stuck = feed.is_stamp_stuck, 0 < stamp_ns == feed.last_stamp_ns
        feed.last_stamp_ns = stamp_ns
        if stamp_ns == 0:
            feed.dropped["zero stamp"] += 1
            return False
        # After a loss, even the first frame with a repeated stamp may be a later one than its partners.
        if feed.is_stamp_stuck and feed.waiting and feed.waiting[-1][0] == stamp_ns:
            feed.waiting.pop()
            feed.dropped[REPEATED_STAMP] += 1
        if was_stuck or feed.is_stamp_stuck:
            feed.dropped[REPEATED_STAMP] += 1
            return False
        return True

    def add(self, camera: int, stamp_ns: int, frame: T) -> dict[int, T] | None:
        """The set that this frame completes, if any, by camera."""
        feed = self.feeds[camera]
        feed.received += 1
        if not self._accept_stamp(feed, stamp_ns):
            return None
        if len(feed.waiting) == _QUEUE:
            feed.waiting.popleft()
            feed.dropped["unmatched"] += 1
        feed.waiting.append((stamp_ns, frame))
        if not self._whole:
            self._review(camera, stamp_ns)
        if camera not in self.expected or not all(self.feeds[other].waiting for other in self.expected):
            return None

        nearest = self._nearest(self.expected, stamp_ns)
        stamps = [stamp for stamp, _ in nearest.values()]
        middle_ns = statistics.median_low(stamps)
        for other, (stamp, _) in nearest.items():
            self.feeds[other].offset_ns = stamp - middle_ns
        if max(stamps) - min(stamps) > (tolerance_ns := self.tolerance_ns):
            return None
        for other, frame_at in self._nearest(set(range(len(self.feeds))) - self.expected, middle_ns).items():
            if max(*stamps, frame_at[0]) - min(*stamps, frame_at[0]) <= tolerance_ns:
                nearest[other], self.feeds[other].offset_ns = frame_at, frame_at[0] - middle_ns
                stamps.append(frame_at[0])
                self.expected.add(other)
        return self._emit(nearest, middle_ns)

    def _emit(self, nearest: dict[int, tuple[int, int]], middle_ns: int) -> dict[int, T]:
        self.sets, self.patience_ns = self.sets + 1, _PATIENCE_NS
        if self._emitted_ns and middle_ns < self._emitted_ns[-1]:
            self.jumps += 1
            self._emitted_ns.clear()
        self._emitted_ns.append(middle_ns)
        for feed in self.feeds:
            feed.stalled_since_ns = 0
        for camera, (_, place) in nearest.items():
            for _ in range(place):
                self.feeds[camera].waiting.popleft()
                self.feeds[camera].dropped["unmatched"] += 1
        return {camera: self.feeds[camera].waiting.popleft()[1] for camera in sorted(nearest)}
