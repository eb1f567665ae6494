"""Dense light fields and metric depth from sparse camera arrays and focal stacks."""

from lf_perception.errors import BackendError, InputError, LfpError
from lf_perception.pipeline.array import ArrayReconstructor, Result
from lf_perception.pipeline.focal import FocalReconstructor, FocalResult

__version__ = "0.1.0"
__all__ = [
    "ArrayReconstructor",
    "BackendError",
    "FocalReconstructor",
    "FocalResult",
    "InputError",
    "LfpError",
    "Result",
]
