"""The built wheel, with only what the base install would bring."""

import json
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution, packages_distributions, requires
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.server import FakeServer
from support.shared import ROOT

from forkrl import extras
from forkrl.scaffold import PARTS

WITHOUT_EXTRAS = """
import sys
from importlib.machinery import PathFinder

sys.path.insert(0, sys.argv.pop(1))
absent = sys.argv.pop(1).split()

class BaseOnly(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in absent else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = BaseOnly
import forkrl.cli
assert forkrl.cli.__file__.startswith(sys.path[0])
forkrl.cli.main()
"""


def needed_by(requirements, extra=""):
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            yield canonicalize_name(requirement.name)
            for own in requirement.extras or [""]:
                yield from needed_by(requires(requirement.name), own)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder)
    return folder


@pytest.fixture(scope="module")
def base_install(site):
    base = {"forkrl", *needed_by(PathDistribution(next(site.glob("*.dist-info"))).requires)}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if not base & set(map(canonicalize_name, owners)) and module not in sys.stdlib_module_names
    ]
    assert {"torch", "datasets", "matplotlib", "snakemake", "pandas"} <= set(absent)

    def run(*arguments, cwd, fails=False):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, site, " ".join(absent), *arguments]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stderr
        return done.stdout + done.stderr

    return run


def contents(folder):
    files = (
        path for part in PARTS for path in (folder / part, *(folder / part).rglob("*")) if path.is_file()
    )
    return {path.relative_to(folder): path.read_bytes() for path in files if "__pycache__" not in path.parts}


def test_the_base_install_grades_and_queries(base_install, tmp_path):
    (tmp_path / "a.csv").write_text("prompt,criterion,points,response\nWhy?,Names salt,2,It is salt.\n")
    with FakeServer() as server:
        base_install("grade", "a.csv", "--out", "out", "--base-url", server.url, "--model", "m", cwd=tmp_path)
    assert "It is salt." in base_install("sql", "select text from units", "--results", "out", cwd=tmp_path)


def test_the_wheel_writes_the_checkouts_workflow_and_names_a_missing_extra(base_install, site, tmp_path):
    assert "forkrl[pipeline]" in base_install("init", "study", cwd=tmp_path)
    assert contents(tmp_path / "study") == contents(ROOT)
    assert (site / "forkrl/py.typed").exists()
    stage = ("stage", "data", "config/config.yaml", "--dataset", "questions")
    error = base_install(*stage, cwd=tmp_path / "study", fails=True)
    assert "`pipeline` extra" in error
    assert "Traceback" not in error


def test_init_adds_what_is_missing_and_never_replaces_a_file(forkrl):
    study = Path("my study")
    forkrl("init", study)
    assert contents(study) == contents(ROOT)
    (study / "Snakefile").unlink()
    assert "Wrote 1 file" in forkrl("init", study).out

    (study / "Snakefile").unlink()
    (study / "config/config.yaml").write_text("mine")
    assert "config/config.yaml" in forkrl("init", study, fails=True).err
    assert (study / "config/config.yaml").read_text() == "mine"
    assert not (study / "Snakefile").exists()


@pytest.mark.parametrize(
    ("origin", "installer", "command"),
    [
        (
            {"url": "https://example.org/forkrl", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "pip",
            "pip install 'forkrl[gpu] @ git+https://example.org/forkrl@abc'",
        ),
        ({"url": "file:///a.whl", "archive_info": {}}, "uv", "uv pip install 'forkrl[gpu] @ file:///a.whl'"),
        (
            {"url": "file:///my%20code", "dir_info": {"editable": True}},
            "uv",
            "uv pip install -e '/my code[gpu]'",
        ),
    ],
)
def test_an_extra_is_installed_from_where_forkrl_came(tmp_path, monkeypatch, origin, installer, command):
    (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    (tmp_path / "INSTALLER").write_text(installer)
    monkeypatch.setattr(extras, "distribution", lambda name: PathDistribution(tmp_path))
    assert extras.missing_extra("vllm").endswith(command)
    assert extras.missing_extra("a_module_of_the_users") is None
