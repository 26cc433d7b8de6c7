"""Telling finished work from work that must be done again."""

from pathlib import Path

from forkrl.fingerprints import fingerprint
from forkrl.store.files import write_text


class Work:
    """A folder of tables, and a stamp of the inputs that they were made from."""

    def __init__(self, folder: Path, *inputs: object) -> None:
        self.folder = folder
        self._stamp = folder / "inputs.txt"
        self._fingerprint = fingerprint(*inputs)

    @property
    def is_finished(self) -> bool:
        return self._stamp.exists() and self._stamp.read_text() == self._fingerprint

    def begin(self) -> None:
        self._stamp.unlink(missing_ok=True)

    def finish(self) -> None:
        write_text(self._stamp, self._fingerprint)
