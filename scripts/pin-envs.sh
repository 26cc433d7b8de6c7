#!/usr/bin/env bash
# Pins envs/cpu.txt and envs/gpu.txt again, for Linux on x86-64 and Python 3.11.
# Arguments go to `uv pip compile`: --upgrade takes the newest releases.
set -euo pipefail
cd "$(dirname "$0")/.."
compile=(uv pip compile pyproject.toml --quiet --no-header --no-annotate
    --python-version 3.11 --python-platform x86_64-manylinux_2_34 "$@")

"${compile[@]}" --extra gpu --output-file envs/gpu.txt
# A CPU build of torch comes from PyTorch's own index, or from a folder of wheels.
[[ -z ${PIP_FIND_LINKS:-} ]] && source=(--torch-backend cpu) || source=(--find-links "$PIP_FIND_LINKS")
"${compile[@]}" --extra pipeline --output-file envs/cpu.txt "${source[@]}"
