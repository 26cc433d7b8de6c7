"""Public data that lies beside the checkout, and is never copied into it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_file(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path
