#!/usr/bin/env bash
# Pins envs/cpu.txt and envs/gpu.txt again, for Linux on x86-64 and the Python in .python-version.
# Arguments go to `uv pip compile`: --upgrade takes the newest releases.
set -euo pipefail
cd "$(dirname "$0")/.."
compile=(uv pip compile pyproject.toml --quiet --no-header --no-annotate
    --python-version "$(<.python-version)" --python-platform x86_64-manylinux_2_34 "$@")

"${compile[@]}" --extra gpu --output-file envs/gpu.txt
"${compile[@]}" --extra pipeline --output-file envs/cpu.txt
# Only torch's CUDA build needs these, and `--torch-backend cpu` installs another.
sed -i -E '/^(cuda-|nvidia-|triton=)/d' envs/cpu.txt
