"""Files, by the handles that the host gives out."""

import io
from dataclasses import dataclass
from typing import Any

from .failure import Failure
from .wire import host, read

# Each read is a call to the host, so reads are large.
CHUNK = 256 * 1024


@dataclass(frozen=True)
class File:
    """An argument, a file inside `read_scope`, or one that a provider fetched.

    It is valid for one call. Each read counts against `limits.read_mib`.
    """

    handle: int
    name: str
    """A path relative to the project, or the bare name of a file outside it."""
    size: int
    external: bool = False
    """Whether it lies outside the project or is a pipe."""

    def digest(self) -> str:
        """The SHA-256 of the whole file, in lower-case hex. The host computes it."""
        digest: str = read(host.digest_file, self.handle)
        return digest

    def open(self) -> io.BufferedReader:
        """A binary stream from its start, for a file too large to hold."""
        return io.BufferedReader(_Reader(self.handle), CHUNK)

    def text(self) -> str:
        """The whole file, which must be UTF-8. A byte order mark is dropped."""
        try:
            return self.open().read().decode("utf-8-sig")
        except UnicodeDecodeError:
            message = f"{self.name} is not UTF-8 text"
            raise Failure.invalid(message, "Save it as UTF-8.") from None


class _Reader(io.RawIOBase):
    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)
        chunk = read(host.read_file, self._handle, self._offset, len(target))
        target[: len(chunk)] = chunk
        self._offset += len(chunk)
        return len(chunk)
