"""The command that adds a missing extra to this installation."""

import json
import shlex
from importlib.metadata import distribution

PIPELINE_MODULES = (
    "accelerate", "datasets", "huggingface_hub", "matplotlib", "peft", "safetensors", "snakemake",
    "tokenizers", "torch", "transformers", "trl",
)  # fmt: skip
EXTRA_OF_MODULE = {**dict.fromkeys(PIPELINE_MODULES, "pipeline"), "vllm": "gpu"}


def missing_extra(module: str | None) -> str | None:
    """What to tell a user who lacks `module`, or None if no extra provides it."""
    if (extra := EXTRA_OF_MODULE.get(module or "")) is None:
        return None
    return f"this needs {module}, which comes with the `{extra}` extra. Install it: {install_command(extra)}"


def install_command(extra: str) -> str:
    """forkrl is on no package index, so the command names the place that it was installed from."""
    installed = distribution("forkrl")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    requirement = f"forkrl[{extra}]"
    if vcs := origin.get("vcs_info"):
        requirement += f" @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    elif origin:
        requirement += f" @ {origin['url']}"
    installer = ["uv", "pip"] if (installed.read_text("INSTALLER") or "").strip() == "uv" else ["pip"]
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return shlex.join([*installer, "install", *editable, requirement])
