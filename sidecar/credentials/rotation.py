"""Files that may be replaced, or go bad, while the sidecar runs."""

import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Generic, NamedTuple, TypeVar

from sidecar.errors import EXHAUSTION, SettingError
from sidecar.parsing.text import quote
from sidecar.process.single_flight import SingleFlightThread

log = logging.getLogger("sidecar")

MAX_BYTES = 4 * 1024 * 1024

PATIENCE = 0.1
"""How long a use waits for its files to be read again. It fits in the cache's grace."""

HUNG = 5.0
"""Files that take this long to read count as unusable."""

T = TypeVar("T")


class FileError(SettingError):
    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(f"{setting}: {problem}")
        self.setting = setting


class File(NamedTuple):
    setting: str
    path: str
    data: bytes = b""
    if_missing: str = ""
    """Said in place of a path that leads nowhere, where that "path" may be a secret."""
    max_bytes: int = MAX_BYTES

    def error(self, problem: str) -> FileError:
        return FileError(self.setting, f"{quote(self.path, 1000)} {problem}")


class _Reading(NamedTuple):
    files: Mapping[str, File]
    problems: Mapping[str, str]


class Rotating(Generic[T]):
    """A value built from files, and built anew when their content changes.

    A bad set leaves the last good value in use. Content is compared rather than times, which
    holds for a Secret's symlink swap and for two writes within one clock tick. When a set is bad,
    `vet` judges each file alone, so that every bad one is named. It and `build` raise FileError.
    """

    def __init__(
        self,
        files: Iterable[File],
        build: Callable[[Mapping[str, File]], T],
        vet: Callable[[File], object] = lambda _: None,
    ) -> None:
        self._files, self._build, self._vet = list(files), build, vet
        self.settings = [file.setting for file in self._files]
        self.value: T | None = None
        self.problems: Mapping[str, str] = {}
        """What is wrong with the files as they are now, by setting."""
        self._judged: _Reading | None = None
        """The content that was judged last, which is not judged again."""
        self._judged_problems: Mapping[str, str] = {}
        self._judging = False
        """The files have been read. What takes time now is the CPU, and not their volume."""
        self._follow_aside = SingleFlightThread(self._follow)

    def current(self) -> T:
        """The last good value. Only once there is one."""
        assert self.value is not None
        return self.value

    def why_unusable(self) -> str:
        return next(iter(self.problems.values()), "the files have not been read yet")

    async def load(self) -> None:
        """Read the files for the first time, and wait however long their value takes to build."""
        await self.refresh(HUNG, quiet=True)
        if self._judging:
            with suppress(OSError):
                self.problems = await self._follow_aside()

    async def refresh(self, patience: float = PATIENCE, *, quiet: bool = False) -> None:
        """Read the files again, but go on without them after `patience` seconds."""
        if not self._files and self.value is not None:
            return
        try:
            problems = await self._follow_aside(patience=patience)
        except TimeoutError:
            if self._judging or self._follow_aside.age() < HUNG:
                return
            hung = "gives no answer; is its volume hung?"
            problems = {each.setting: str(each.error(hung)) for each in self._files}
        except OSError:
            return  # out of descriptors or threads, which says nothing of the files
        if problems and problems != self.problems and not quiet:
            then = "waiting for it" if self.value is None else "the last good files stay in use"
            log.warning("%s; %s", "; ".join(problems.values()), then)
        self.problems = problems

    def _follow(self) -> Mapping[str, str]:
        """What is wrong with the files. Raises only when the sidecar is out of some resource."""
        try:
            reading = self._read()
            if reading != self._judged:
                self._judging = True
                problems = self._judge(reading)
                if self._judged is not None and not problems:
                    log.info("reloaded %s", ", ".join(self.settings))
                self._judged, self._judged_problems = reading, problems
        except Exception as error:
            if isinstance(error, OSError) and error.errno in EXHAUSTION:
                raise
            # Only its type is said, since its message may quote a secret.
            surprise = f"cannot be used: an unexpected {type(error).__name__}"
            return {each.setting: str(each.error(surprise)) for each in self._files}
        finally:
            self._judging = False
        return self._judged_problems

    def _judge(self, reading: _Reading) -> Mapping[str, str]:
        """Put the files in use, or say what is wrong with them."""
        together: dict[str, str] = {}
        if not reading.problems:
            with _noting(together):
                self.value = self._build(reading.files)
                return {}
        alone = dict(reading.problems)
        for file in reading.files.values():
            with _noting(alone):
                self._vet(file)
        return alone or together

    def _read(self) -> _Reading:
        files: dict[str, File] = {}
        problems: dict[str, str] = {}
        for file in self._files:
            with _noting(problems):
                files[file.setting] = read_file(file)
        return _Reading(files, problems)


@contextmanager
def _noting(problems: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        problems[error.setting] = str(error)


def read_file(file: File) -> File:
    if file.if_missing and not os.path.exists(file.path):
        raise FileError(file.setting, file.if_missing)
    try:
        status = os.stat(file.path)
        if not stat.S_ISREG(status.st_mode):  # a pipe can be read only once
            raise file.error("is not a regular file")
        with open(file.path, "rb") as stream:
            # Every run reads its files, and a buffer for the largest allowed is costly to make.
            data = stream.read(min(status.st_size, file.max_bytes) + 1)
            if len(data) > status.st_size:  # it has grown, or it does not state its size
                data += stream.read(file.max_bytes + 1 - len(data))
    except PermissionError:
        user = f"user {os.geteuid()}, group {os.getegid()}"
        raise file.error(f"cannot be read: permission denied for {user}") from None
    except OSError as error:
        if error.errno in EXHAUSTION:
            raise
        raise file.error(f"cannot be read: {str(error.strerror).lower()}") from None
    if len(data) > file.max_bytes:
        kib = file.max_bytes // 1024
        limit = f"{kib} KiB" if kib < 1024 else f"{kib // 1024} MiB"
        raise file.error(f"is larger than {limit}; is it the right file?")
    return file._replace(data=data)
