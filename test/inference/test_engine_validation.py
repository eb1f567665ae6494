"""The comparison of tensors, and the tracing of the calls that a new engine is validated with."""

import numpy as np
import pytest

from lf_perception.inference.contract import Call
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.dataflow import trace_dependencies
from lf_perception.inference.output_validation import find_mismatch


def pack_digits(digits, base):
    return (digits @ base ** np.arange(digits.shape[-1])).astype(np.float32)


@pytest.mark.parametrize(("name", "base", "digit_count"), [("pixels", 256, 3), ("descriptors", 8, 8)])
def test_each_digit_of_a_packed_tensor_is_compared(name, base, digit_count):
    digits = np.random.default_rng(0).integers(0, base, (1000, digit_count))
    expected = pack_digits(digits, base)
    for index in range(digit_count):
        damaged = pack_digits(digits * (np.arange(digit_count) != index), base)
        assert f"packed digit {index}" in find_mismatch(name, damaged, expected)
    assert find_mismatch(name, expected.astype(np.float64) + 2**24, expected)
    digits[:10] ^= 1  # Rounding changes a few.
    assert find_mismatch(name, pack_digits(digits, base), expected) is None


def test_each_fp16_graph_of_a_chain_may_add_two_percent_of_outliers():
    expected = np.ones(100, np.float32)
    actual = expected * (np.arange(100) >= 3)
    verdicts = [find_mismatch("disparity", actual, expected, count) is None for count in (0, 1, 2)]
    assert verdicts == [False, False, True]


def test_a_chain_holds_the_latest_writers_of_its_inputs_and_stops_at_uploads():
    raw, views, features, depth, unrelated = (CpuBackend().allocate((2, 4), np.float32) for _ in range(5))

    def make_call(name, source, destination):
        return Call(name, {"input": source}, {"output": destination})

    def trace_names(*history):
        return [call.graph for call in trace_dependencies(make_call("depth", features, depth), history)]

    rectify = make_call("rectify", raw, views.part(1))
    first, second = (make_call(f"describe_{index}", views.part(index), features.part(index)) for index in range(2))
    superseded, other = make_call("superseded", raw, features.part(0)), make_call("other", views, unrelated)
    assert trace_names(raw, rectify, superseded, first, other, second) == [
        "rectify",
        "describe_0",
        "describe_1",
        "depth",
    ]
    assert trace_names(raw, rectify, views, second) == ["describe_1", "depth"]
    assert trace_names(first, second, features) == ["depth"]
