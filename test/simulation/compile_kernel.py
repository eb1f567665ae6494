"""Prints the PTX of the tracer's kernel. It needs no GPU, and runs in its own process because it patches Numba."""

from types import SimpleNamespace

import numba

from lf_perception.simulation.procedural.cuda_tracer import cuda, render_kernel
from lf_perception.simulation.procedural.records import SCENE, VIEW

COMPUTE_CAPABILITY = (9, 0)

if __name__ == "__main__":
    # Numba compiles called functions for the current device, whatever the target of the kernel.
    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=COMPUTE_CAPABILITY)
    signature = (
        numba.from_dtype(SCENE)[::1],
        numba.from_dtype(VIEW)[::1],
        numba.int32[:, ::1],
        numba.float32[:, :, :, ::1],
    )
    print(cuda.compile_ptx(render_kernel.py_func, signature, cc=COMPUTE_CAPABILITY, fastmath=True)[0])
