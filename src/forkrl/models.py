"""Models on disk. A Hub name is pinned to a commit when first downloaded, and needs no network after."""

import json
import re
from pathlib import Path

from forkrl.config.study import Study
from forkrl.errors import InputError
from forkrl.store.files import write_json

MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja", "*.tiktoken"]
OTHER_FORMATS = ["onnx/*", "openvino/*", "original/*", "metal/*", "consolidated*"]


def model_folder_name(name: str, revision: str | None) -> str:
    return re.sub(r"[^\w.@-]", "--", f"{name}@{revision}" if revision else name)


def is_folder(name: str) -> bool:
    return Path(name).is_dir()


def local_model(study: Study, name: str, revision: str | None = None) -> str:
    if is_folder(name):
        return name
    record = study.layout.models / model_folder_name(name, revision) / "model.json"
    if record.exists():
        pinned = json.loads(record.read_bytes())
        if Path(pinned["path"]).is_dir():
            return str(pinned["path"])
        revision = pinned["revision"]
    folder = _download(name, revision)
    write_json(record, {"model": name, "revision": folder.name, "path": str(folder)})
    return str(folder)


def model_revision(study: Study, name: str, revision: str | None = None) -> str | None:
    return None if is_folder(name) else Path(local_model(study, name, revision)).name


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(
            snapshot_download(
                name, revision=revision, allow_patterns=MODEL_FILES, ignore_patterns=OTHER_FORMATS
            )
        )
    except (OSError, ValueError) as error:
        raise InputError(f"the model {name} is no folder, and cannot be downloaded: {error}") from None
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"the model {name} has no safetensors weights: download it, and give its folder")
    return folder
