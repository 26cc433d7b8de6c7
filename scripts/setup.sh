#!/usr/bin/env bash
# Builds .venv for the demo and the tests, with a CPU build of torch where one is at hand.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -x .venv/bin/python ]] || "${PYTHON:-python3}" -m venv .venv
[[ -x .venv/bin/uv ]] || .venv/bin/python -m pip install --quiet uv
grep -v '^torch==' envs/cpu.txt >.venv/pins.txt
install=(.venv/bin/uv pip install -q --python .venv --compile-bytecode -c .venv/pins.txt -e ".[pipeline,dev]")

tag=$(.venv/bin/python -c 'import sys; print("cp%d%d" % sys.version_info[:2])')
wheel=$(compgen -G "${PIP_FIND_LINKS:-.}/torch-*+cpu-$tag-*.whl" | tail -n 1 || true)
if [[ -n $wheel ]]; then
  "${install[@]}" "$wheel"
elif ! "${install[@]}" --torch-backend cpu; then
  echo "PyTorch's CPU builds are out of reach, so the default build is installed." >&2
  "${install[@]}"
fi
