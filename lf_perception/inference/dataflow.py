"""Which earlier calls produced a call's inputs, and copies of such a chain of calls on other memory."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lf_perception.inference.contract import Buffer, Call

Step = Call | Buffer
"""A run of a graph, or the upload of a buffer."""


def _get_end_address(buffer: Buffer) -> int:
    return buffer.address + buffer.host.nbytes


def _overlaps(first: Buffer, second: Buffer) -> bool:
    return first.address < _get_end_address(second) and second.address < _get_end_address(first)


def _contains(outer: Buffer, inner: Buffer) -> bool:
    return outer.address <= inner.address and _get_end_address(inner) <= _get_end_address(outer)


def _find_writers(buffer: Buffer, history: Sequence[Step]) -> set[int]:
    """Return the indices of the steps whose results are still in ``buffer`` at the end of ``history``."""
    writers: set[int] = set()
    overwritten: list[Buffer] = []
    for index, step in reversed(list(enumerate(history))):
        for written in step.outputs.values() if isinstance(step, Call) else [step]:
            if _overlaps(written, buffer) and not any(_contains(later, written) for later in overwritten):
                writers.add(index)
                overwritten.append(written)
                if _contains(written, buffer):
                    return writers
    return writers


def trace_dependencies(call: Call, history: Sequence[Step]) -> list[Call]:
    """Return the calls of ``history`` (oldest first) that lead from uploaded data to ``call``, and then ``call``."""
    steps, required_indices, chain = [*history, call], {len(history)}, []
    for index, step in reversed(list(enumerate(steps))):
        if index in required_indices and isinstance(step, Call):
            chain.append(step)
            for buffer in step.inputs.values():
                required_indices |= _find_writers(buffer, steps[:index])
    return chain[::-1]


def copy_calls(calls: Sequence[Call], copy_buffer: Callable[[Buffer], Buffer]) -> list[Call]:
    """Return ``calls`` on new memory. Buffers that overlap in the original overlap in the same way in the copy.

    ``copy_buffer`` receives the used range of each allocation as a vector of bytes, and returns its copy.
    """
    buffers_by_owner = defaultdict(list)
    for call in calls:
        for buffer in (*call.inputs.values(), *call.outputs.values()):
            buffers_by_owner[id(buffer.owner)].append(buffer)
    copies = {}
    for buffers in buffers_by_owner.values():
        start, end = min(buffer.address for buffer in buffers), max(map(_get_end_address, buffers))
        block = copy_buffer(Buffer(np.empty(end - start, np.uint8), start, buffers[0].owner))
        for buffer in buffers:
            offset = buffer.address - start
            host = block.host[offset : offset + buffer.host.nbytes].view(buffer.host.dtype).reshape(buffer.host.shape)
            copies[buffer] = Buffer(host, block.address + offset, block.owner)

    def get_copies(buffers: Mapping[str, Buffer]) -> dict[str, Buffer]:
        return {name: copies[buffer] for name, buffer in buffers.items()}

    return [Call(call.graph, get_copies(call.inputs), get_copies(call.outputs)) for call in calls]
