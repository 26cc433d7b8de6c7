"""The command that adds a missing extra to this installation."""

import json
import shlex
from importlib.metadata import distribution
from urllib.parse import unquote, urlsplit

PIPELINE_MODULES = (
    "accelerate", "datasets", "huggingface_hub", "matplotlib", "peft", "safetensors", "snakemake",
    "tokenizers", "torch", "transformers", "trl",
)  # fmt: skip
EXTRA_OF_MODULE = {**dict.fromkeys(PIPELINE_MODULES, "pipeline"), "vllm": "gpu"}


def missing_extra(module: str | None) -> str | None:
    """What to tell a user who lacks `module`, or None if no extra provides it."""
    if (extra := EXTRA_OF_MODULE.get((module or "").partition(".")[0])) is None:
        return None
    return f"this needs {module}, which comes with the `{extra}` extra. Install it: {install_command(extra)}"


def install_command(extra: str) -> str:
    """forkrl is on no package index, so the command names the place that it was installed from."""
    installed = distribution("forkrl")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    installer = ["uv", "pip"] if (installed.read_text("INSTALLER") or "").strip() == "uv" else ["pip"]
    if origin.get("dir_info", {}).get("editable"):
        wanted = ["-e", f"{unquote(urlsplit(origin['url']).path)}[{extra}]"]
    elif vcs := origin.get("vcs_info"):
        wanted = [f"forkrl[{extra}] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    else:
        wanted = [f"forkrl[{extra}] @ {origin.get('url', '<its wheel or git URL>')}"]
    return shlex.join([*installer, "install", *wanted])
