#!/usr/bin/env bash
# Builds .venv for the demo and the tests, with a CPU build of torch where PyTorch's index is in reach.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -x .venv/bin/python ]] || "${PYTHON:-python$(<.python-version)}" -m venv .venv
[[ -x .venv/bin/uv ]] || .venv/bin/python -m pip install --quiet uv
install=(.venv/bin/uv pip install -q --python .venv --compile-bytecode -c envs/cpu.txt -e ".[pipeline,dev]")

if ! "${install[@]}" --torch-backend cpu; then
  echo "PyTorch's CPU builds are out of reach, so the default build is installed." >&2
  "${install[@]}"
fi
