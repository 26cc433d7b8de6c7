import os
import subprocess

import pytest
from support.shared import ROOT


@pytest.mark.parametrize("sign", ["SLURM_CONF", "sbatch"])
def test_a_machine_with_its_own_slurm_is_refused(sign, tmp_path):
    own = tmp_path / sign
    own.touch(mode=0o755)
    environment = {"SLURM_CONF": str(own)} if sign == "SLURM_CONF" else {"PATH": f"{tmp_path}:{os.defpath}"}
    script = [ROOT / "scripts/slurm-cluster.sh", "start"]
    refused = subprocess.run(script, env=os.environ | environment, capture_output=True, text=True)
    assert refused.returncode == 1 and f"already has a SLURM set-up ({own})" in refused.stderr
