"""Comparison of a backend's output tensor with the CPU's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RELATIVE_TOLERANCE = 0.02
_MAX_OUTLIER_FRACTION = 0.02
_ABSOLUTE_TOLERANCES = {"confidence": 0.1}
"""By tensor name. A probability is the most sensitive output to fp16 rounding, and may be near 0 everywhere."""
_PACKED_BITS = 24
_DIGIT_BITS, _DEFAULT_DIGIT_BITS = {"descriptors": 3}, 8
"""Of a packed tensor, by name. The default is that of RGB colours."""


def _is_packed(values: NDArray[Any]) -> bool:
    """Return whether ``values`` holds several small integers in the 24-bit significand of each float32."""
    return bool(values.dtype == np.float32 and values.max() >= 2**16 and (values == np.floor(values)).all())


def _find_outliers(
    actual: NDArray[Any], expected: NDArray[Any], max_fraction: float, tolerance: float | None = None
) -> str | None:
    tolerance = tolerance or _RELATIVE_TOLERANCE * max(float(np.abs(expected).max()), 1e-3)
    fraction = float((np.abs(actual.astype(np.float32) - expected) > tolerance).mean())
    return f"{fraction:.1%} of its values are off by more than {tolerance:.3g}" if fraction > max_fraction else None


def find_mismatch(name: str, actual: NDArray[Any], expected: NDArray[Any], fp16_graph_count: int = 1) -> str | None:
    """Describe how the tensor ``name`` differs from ``expected``, or return None if it matches.

    Rounding can move a pixel from one surface to another, and later graphs inherit that. So 2% of the values may
    differ by any amount, for each of the ``fp16_graph_count`` graphs that led to ``actual`` (and 2% for none). The
    rest must be within 2% of the largest value. In a packed tensor, that applies to each digit separately.
    """
    if not np.isfinite(actual).all():
        return "it holds NaN or infinity"
    max_fraction = _MAX_OUTLIER_FRACTION * max(fp16_graph_count, 1)
    if _is_packed(expected):
        digit_bits = _DIGIT_BITS.get(name, _DEFAULT_DIGIT_BITS)
        for shift in range(0, _PACKED_BITS, digit_bits):
            actual_digits, expected_digits = (values // 2**shift % 2**digit_bits for values in (actual, expected))
            if mismatch := _find_outliers(actual_digits, expected_digits, max_fraction):
                return f"in packed digit {shift // digit_bits}, {mismatch}"
    return _find_outliers(actual, expected, max_fraction, _ABSOLUTE_TOLERANCES.get(name))
