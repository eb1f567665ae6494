"""How much memory this process has needed."""

from pathlib import Path


def peak_memory_mb() -> int:
    """Resident, since it began. ``getrusage`` would also count the peak of the process that started it."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024
