"""The public files, each pinned to one version."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from forkrl.errors import ForkrlError


@dataclass(frozen=True)
class HubFile:
    repository: str
    commit: str
    name: str
    rows: int

    def download(self) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, self.name, repo_type="dataset", revision=self.commit))

    def is_whole(self, path: Path) -> bool:
        try:
            return bool(pq.read_metadata(path).num_rows == self.rows)
        except ValueError:
            return False


@dataclass(frozen=True)
class WebFile:
    name: str
    sha256: str

    def download(self) -> Path:
        from datasets import DownloadConfig, DownloadManager

        # The digest pins the file, so a cached copy needs no network.
        manager = DownloadManager(download_config=DownloadConfig(use_etag=False), record_checksums=False)
        return Path(manager.download(self.name))

    def is_whole(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


RUBRICHUB = ("sojuL/RubricHub_v1", "3837d55971473a872e84879c88f708b8da3ec2ef")
RESEARCHQA = ("realliyifei/ResearchQA", "bf8a4cfef073ecfc0275c57acf8ca960e4dc79d6")

PINNED: dict[str, HubFile | WebFile] = {
    "rubrichub_medical": HubFile(*RUBRICHUB, "RuRL/rurbichub_v1_Medical.parquet", 29_681),
    "rubrichub_science": HubFile(*RUBRICHUB, "RuRL/rurbichub_v1_Science.parquet", 29_418),
    "researchqa": HubFile(*RESEARCHQA, "data/test-00000-of-00001.parquet", 3_750),
    "all_researchqa": HubFile(*RESEARCHQA, "data/full-00000-of-00001.parquet", 21_414),
    "healthbench": WebFile(
        "https://openaipublic.blob.core.windows.net/simple-evals/healthbench/2025-05-07-06-14-12_oss_eval.jsonl",
        "e99dd3c6372c10d6fcc5e385c5fae69d0dd40392dae56836ef9493ae324ecd2f",
    ),
}


def fetch(pinned: HubFile | WebFile, setting: str) -> Path:
    """The checked file. `setting` is the config key under which a local copy can stand in."""
    try:
        path = pinned.download()
    except ImportError:
        raise
    except Exception as error:  # The HTTP clients behind the two libraries share no base class.
        raise ForkrlError(
            f"{pinned.name} cannot be downloaded ({type(error).__name__}: {error}). "
            f"Fetch it on another machine, and give the copy as {setting}"
        ) from None
    if not pinned.is_whole(path):
        raise ForkrlError(
            f"the download of {pinned.name} is not the pinned file. Delete {path.resolve()} and try again, "
            f"or give a copy as {setting}"
        )
    return path
