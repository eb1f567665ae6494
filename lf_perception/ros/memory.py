"""Returning a closed pipeline's memory to the operating system."""

import ctypes
import gc


def release_memory() -> None:
    """Free unreachable pipelines now.

    A pipeline has reference cycles and few Python objects, so the collector would leave its networks, buffers and
    threads alive for many lifecycle cycles. glibc then keeps the freed pages unless it is trimmed.
    """
    gc.collect()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
