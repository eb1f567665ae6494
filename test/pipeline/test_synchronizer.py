import pytest
from hypothesis import given
from hypothesis import strategies as st

from lf_perception.pipeline.synchronizer import Synchronizer

MS = 10**6


def feed(synchronizer, arrivals):
    sets = (synchronizer.add(camera, stamp_ms * MS, stamp_ms) for camera, stamp_ms in arrivals)
    return [list(stamps.values()) for stamps in sets if stamps]


def in_step(*stamps_ms):
    return [(camera, stamp) for stamp in stamps_ms for camera in range(3)]


@given(st.randoms(use_true_random=False), st.integers(1, 9))
def test_every_complete_set_comes_out_whatever_the_arrival_order(random, cameras):
    queues = [
        [100 + 33 * frame + random.randint(0, 4) for frame in range(12) if random.random() > 0.1]
        for _ in range(cameras)
    ]
    complete = set.intersection(*({(stamp - 100) // 33 for stamp in queue} for queue in queues))
    order = [camera for camera, queue in enumerate(queues) for _ in queue]
    random.shuffle(order)
    synchronizer = Synchronizer(cameras, 10 * MS)
    sets = feed(synchronizer, [(camera, queues[camera].pop(0)) for camera in order])
    assert [{(stamp - 100) // 33 for stamp in stamps} for stamps in sets] == [{frame} for frame in sorted(complete)]
    assert all(f.received == len(sets) + len(f.waiting) + f.dropped.total() for f in synchronizer.feeds)


def test_a_jump_back_is_counted_and_the_first_new_set_comes_out():
    synchronizer = Synchronizer(3, 10 * MS)
    sets = feed(synchronizer, [*in_step(500, 533), (0, 566), *in_step(100, 133)])
    assert [stamps[0] for stamps in sets] == [500, 533, 100, 133]
    assert synchronizer.jumps == 1
    assert not any(f.waiting for f in synchronizer.feeds)


def test_one_late_frame_is_not_a_jump():
    synchronizer = Synchronizer(3, 10 * MS)
    assert len(feed(synchronizer, [*in_step(500), (0, 533), (1, 100), (1, 533), (2, 533)])) == 2
    assert synchronizer.jumps == 0
    assert synchronizer.feeds[1].dropped == {"unmatched": 1}


def test_zero_stamps_never_match():
    synchronizer = Synchronizer(3, 10 * MS)
    assert not feed(synchronizer, in_step(0, 0))
    assert synchronizer.feeds[2].dropped == {"zero stamp": 2}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_others_carry_on_without_a_silent_camera_and_it_rejoins(order):
    synchronizer = Synchronizer(3, 10 * MS)
    arrivals = [
        (camera, 33 * frame) for frame in range(1, 200) for camera in order if camera < 2 or not 10 < frame <= 160
    ]
    sizes = {stamps[0] // 33: len(stamps) for stamps in feed(synchronizer, arrivals)}
    assert all(sizes[frame] == 2 for frame in range(28, 161))
    assert all(sizes[frame] == 3 for frame in (*range(1, 11), *range(162, 200)))


def test_one_camera_alone_makes_no_set_and_costs_bounded_memory():
    synchronizer = Synchronizer(3, 10 * MS)
    assert not feed(synchronizer, [(0, 33 * frame) for frame in range(1, 500)])
    assert len(synchronizer.feeds[0].waiting) == 16


def test_dropped_frames_are_counted_and_no_old_one_stands_in():
    synchronizer = Synchronizer(3, 10 * MS)
    sets = feed(
        synchronizer,
        [(camera, 33 * frame) for frame in range(1, 62) for camera in range(3) if camera != 1 or frame % 3],
    )
    assert sets == [[33 * frame] * 3 for frame in range(1, 62) if frame % 3]
    assert synchronizer.feeds[0].dropped == {"unmatched": 20}


def test_free_running_cameras_pair_under_a_wide_tolerance():
    arrivals = [(camera, 100 + 33 * frame + 8 * camera) for frame in range(40) for camera in range(4)]
    assert len(feed(Synchronizer(4, 30 * MS, periods=0.9), arrivals)) == 40


def test_fast_cameras_do_not_pair_with_a_neighbouring_frame():
    assert feed(Synchronizer(3, 10 * MS), [*in_step(5, 10), (0, 15), (1, 15), (2, 20)]) == [[5] * 3, [10] * 3]


def test_an_offset_clock_is_measured():
    synchronizer = Synchronizer(2, 10 * MS)
    assert not feed(synchronizer, [(0, 100), (1, 114), (0, 133), (1, 147)])
    assert synchronizer.feeds[1].offset_ns == 14 * MS
