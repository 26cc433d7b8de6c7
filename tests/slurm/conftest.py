import os
import subprocess

import pytest
from support.shared import ROOT


@pytest.fixture(scope="session")
def cluster():
    script = [*(["sudo"] if os.geteuid() else []), ROOT / "scripts/slurm-cluster.sh"]
    subprocess.run([*script, "start"], check=True)
    yield
    subprocess.run([*script, "stop"], check=True)
