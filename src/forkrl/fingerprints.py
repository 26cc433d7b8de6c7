"""Short digests that tell whether the inputs of some work have changed."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def fingerprint(*values: object) -> str:
    text = json.dumps(to_jsonable_python(values), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
