"""Random draws for compiled code. They use Numba's per-thread generator, which is independent of NumPy's."""

import math

import numpy as np

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.records import Shape
from lf_perception.simulation.procedural.vectors import Rotation, Vector, make_rotation

QUARTER_TURN = math.pi / 2
_SOLIDS = (Shape.BOX, Shape.ELLIPSOID, Shape.CYLINDER, Shape.CONE)


@host_function
def uniform(low: float, high: float) -> float:
    """Draw uniformly from ``low`` to ``high``."""
    return low + (high - low) * np.random.random()  # noqa: NPY002


@host_function
def log_uniform(low: float, high: float) -> float:
    """Draw from ``low`` to ``high`` with a uniform logarithm."""
    return low * math.exp(uniform(0.0, math.log(high / low)))


@host_function
def bernoulli(probability: float) -> bool:
    """Return True with ``probability``."""
    return uniform(0.0, 1.0) < probability


@host_function
def normal(sigma: float) -> float:
    """Draw from a nearly normal distribution with zero mean, bounded by 3 ``sigma``."""
    return sigma * (uniform(-1.0, 1.0) + uniform(-1.0, 1.0) + uniform(-1.0, 1.0))


@host_function
def sample_sign() -> float:
    """Return -1 or 1."""
    return 1.0 if bernoulli(0.5) else -1.0


@host_function
def sample_count(low: float, high: float) -> int:
    """Draw an integer that is at least ``low`` and less than ``high``."""
    return int(uniform(low, high))


@host_function
def sample_normal_vector(sigma: float) -> Vector:
    """Draw three independent values from ``normal``."""
    return normal(sigma), normal(sigma), normal(sigma)


@host_function
def sample_size(low: float, high: float) -> Vector:
    """Draw three independent values from ``log_uniform``."""
    return log_uniform(low, high), log_uniform(low, high), log_uniform(low, high)


@host_function
def sample_distance(near_m: float, far_m: float) -> float:
    """Draw a distance that is uniform either in its inverse or in its logarithm."""
    return 1.0 / uniform(1.0 / far_m, 1.0 / near_m) if bernoulli(0.5) else log_uniform(near_m, far_m)


@host_function
def sample_angle() -> float:
    """Draw an angle uniformly, in radians."""
    return uniform(0.0, 2.0 * math.pi)


@host_function
def sample_rotation() -> Rotation:
    """Draw an arbitrary or an upright orientation."""
    if bernoulli(0.55):
        return make_rotation(sample_angle(), sample_angle(), sample_angle())
    return make_rotation(sample_angle() * bernoulli(0.67), QUARTER_TURN, 0.0)


@host_function
def sample_solid() -> Shape:
    """Draw any shape but a card."""
    return _SOLIDS[sample_count(0.0, 4.0)]
