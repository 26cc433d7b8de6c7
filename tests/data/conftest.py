import sys
from types import SimpleNamespace

import pytest

from forkrl.cli import main


@pytest.fixture
def forkrl(monkeypatch, capsys, tmp_path):
    """The command, run in this process from a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["forkrl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert bool(ended.value.code) == fails, (ended.value.code, out, err)
        return SimpleNamespace(out=out, err=f"{err}{ended.value.code or ''}")

    return run
