import numpy as np
import pytest

import lf_perception as lfp

GOOD = {"positions": [(0, 0), (1, 0)], "size": (40, 30), "disparity_range": (0, 8)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"positions": []}, "positions must be a list of one or more"),
        ({"positions": [(0, 0, 0), (1, 0, 0)]}, r"\(x, y\) pairs, not an array of shape \(2, 3\)"),
        ({"positions": [(0, 0), (1,)]}, "positions must be"),
        ({"positions": [(0, 0), (np.nan, 0)]}, "NaN"),
        ({"positions": [(0, 0), (1, 0), (0, 0)]}, "positions 0 and 2 are the same"),
        ({"positions": [(i, 0) for i in range(17)]}, "17 entries, and the limit is 16"),
        ({"positions": [(0, 0), (600, 0)]}, "4800 px of parallax.*check the units"),
        ({"size": (40.5, 30)}, "whole numbers"),
        ({"size": 40}, "whole numbers"),
        ({"size": (0, 30)}, "positive"),
        ({"size": (50_000, 50_000)}, "at most"),
        ({"size": (4096, 3072), "positions": [(0, 0), (60, 0), (0, 60)]}, "GB, and the limit is"),
        ({"disparity_range": (8, 0)}, "low below high"),
        ({"disparity_range": (0, np.inf)}, "infinity"),
        ({"disparity_range": 8}, "disparity_range must be two numbers"),
        ({"targets": (0.5, 0)}, "targets must be a list"),
        ({"targets": [(1e6, 0)]}, "same unit"),
        ({"targets": np.zeros((2000, 2))}, "limit is 1089"),
        ({"targets": np.zeros((1000, 2)), "size": (1920, 1080)}, "GiB"),
        ({"reference": 0}, "reference must be two numbers"),
        ({"preset": "best"}, "neither epinet nor fast nor fast_multiview nor paper nor quality"),
        ({"preset": None}, "preset must be"),
        ({"backend": "gpu"}, "backend must be one of auto, cpu, cpu-fp32, cuda, cuda-fp32, tensorrt"),
    ],
)
def test_a_bad_argument_is_named(change, words):
    with pytest.raises(lfp.InputError, match=words):
        lfp.ArrayReconstructor(**GOOD | change)


@pytest.fixture(scope="module")
def array():
    return lfp.ArrayReconstructor(**GOOD)


@pytest.mark.parametrize(
    ("views", "words"),
    [
        (np.zeros((3, 30, 40, 3), np.uint8), r"\(2, 30, 40, 3\).*not \(3, 30, 40, 3\)"),
        (np.zeros((2, 40, 30, 3), np.uint8), r"size is \(width, height\)"),
        (np.zeros((2, 30, 40, 4), np.uint8), r"not \(2, 30, 40, 4\)"),
        (np.zeros((2, 30, 40, 3), np.float32), "uint8, not float32"),
        ([np.zeros((30, 40), np.uint8), np.zeros((15, 20), np.uint8)], r"shapes \[\(15, 20\), \(30, 40\)\]"),
        (None, "not NoneType"),
    ],
)
def test_bad_views_are_named(array, views, words):
    with pytest.raises(lfp.InputError, match=words):
        array(views)
