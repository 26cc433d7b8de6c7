"""A new study folder: a copy of the workflow, its profile and the example configs."""

from collections.abc import Iterator
from pathlib import Path

from forkrl.errors import InputError
from forkrl.store.files import atomic

PARTS = ("Snakefile", "workflow", "config", "profiles", "slurm", "envs")
IGNORED = "/results/\n.snakemake/\n"


def template_folder() -> Path:
    """A wheel carries the files inside the package. An editable install reads them from its checkout."""
    package = Path(__file__).resolve().parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def init_study(folder: Path) -> list[Path]:
    """Returns the files written. If one that is already there differs, nothing is written."""
    files = {folder / name: content for name, content in _template_files()}
    if not (folder / ".gitignore").exists():
        files[folder / ".gitignore"] = IGNORED.encode()
    for parent in {parent for path in files for parent in path.parents}:
        if parent.exists() and not parent.is_dir():
            raise InputError(f"{parent} is a file, where the study needs a folder: give another folder")
    there = [path for path in files if path.exists() or path.is_symlink()]
    if differing := [path for path in there if not path.is_file() or path.read_bytes() != files[path]]:
        names = ", ".join(str(path.relative_to(folder)) for path in differing)
        raise InputError(
            f"{folder} has its own {names}. Nothing was written: move them, or give a new folder"
        )
    written = [path for path in files if path not in there]
    for path in written:
        with atomic(path) as partial:
            partial.write_bytes(files[path])
    return written


def _template_files() -> Iterator[tuple[Path, bytes]]:
    root = template_folder()
    for part in (root / name for name in PARTS):
        for path in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if not path.is_dir() and "__pycache__" not in path.relative_to(root).parts:
                yield path.relative_to(root), path.read_bytes()
