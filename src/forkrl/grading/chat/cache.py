"""Validated answers on disk. A file an answer needs no lock, so jobs on many machines can share it."""

from pathlib import Path

from forkrl.atomic import atomic
from forkrl.errors import ForkrlError


class AnswerCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ForkrlError(f"cannot read the grader's cache in {self.folder}: {error.strerror}") from error

    def put(self, key: str, answer: str) -> None:
        try:
            # An answer is validated again when it is read, so one lost to a power cut is only asked again.
            with atomic(self._path(key), durable=False) as partial:
                partial.write_text(answer, encoding="utf-8")
        except OSError as error:
            raise ForkrlError(
                f"cannot write to the grader's cache in {self.folder}: {error.strerror}. "
                "Earlier answers are kept"
            ) from error

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key[2:]}.json"
