"""Built engines on disk, safe against damage, stale keys and two processes at once."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lf_perception.errors import BackendError

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    """``LFP_CACHE``, or else the user's cache folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("LFP_CACHE") or user_cache / "lf_perception").expanduser()


@dataclass(frozen=True)
class Entry:
    """The place of one engine."""

    path: Path

    @classmethod
    def of(cls, key: str, kind: str = "engine") -> "Entry":
        """``key`` must name everything that the engine depends on."""
        return cls(cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.{kind}")

    def read(self) -> bytes | None:
        """The engine, or None if it is absent or damaged. A read-only cache will do."""
        stored = self.path.read_bytes() if os.access(self.path, os.R_OK) else b""
        digest, engine = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return engine if hashlib.sha256(engine).digest() == digest else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other builders of this engine waiting. Fails at once if the result could not be stored."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = self.path.with_suffix(".lock").open("w")
        except OSError as error:
            raise BackendError(
                f"Engines cannot be stored in {self.path.parent} ({error.strerror}). "
                "Set LFP_CACHE to a writable folder."
            ) from error
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def write(self, engine: bytes) -> None:
        """Store it whole or not at all. Call it while ``locked``."""
        partial = self.path.with_suffix(".partial")
        partial.write_bytes(hashlib.sha256(engine).digest() + engine)
        partial.replace(self.path)

    def remove(self) -> None:
        """Delete the engine, if it exists and the cache is writable."""
        with suppress(OSError):
            self.path.unlink()
