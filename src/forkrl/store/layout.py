"""Where everything lies in a study's results folder."""

from dataclasses import dataclass
from pathlib import Path

BASE = "base"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def snapshot(self) -> Path:
        """The checked config, as the jobs read it."""
        return self.root / "study.json"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def spending(self) -> Path:
        return self.root / "spending"

    @property
    def usage(self) -> Path:
        """A folder for each job's requests. They were paid for, so no rerun replaces them."""
        return self.root / "usage"

    @property
    def models(self) -> Path:
        """The revision that each model name stood for when it was downloaded."""
        return self.root / "models"

    @property
    def selection(self) -> Path:
        return self.root / "selection"

    @property
    def sampled(self) -> Path:
        return self.selection / "responses"

    def judged(self, grader: str) -> Path:
        return self.selection / "graders" / grader

    @property
    def selected(self) -> Path:
        """`{"grader": name}`, the winner of selection."""
        return self.selection / "selected.json"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def figures(self) -> Path:
        return self.root / "figures"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def retired(self) -> Path:
        return self.root / "retired"

    def data(self, dataset: str) -> Path:
        return self.root / "data" / dataset

    def prepared(self, dataset: str, what: str) -> Path:
        """`what` is a reward's need, `types` (of test prompts) or `offline` (the standard run's answers)."""
        return self.root / "prepared" / dataset / what

    def run(self, run: str) -> Path:
        return self.root / "runs" / run

    def manifest(self, run: str) -> Path:
        return self.run(run) / "manifest.json"

    def training(self, run: str) -> Path:
        return self.run(run) / "training"

    def checkpoints(self, run: str) -> Path:
        return self.run(run) / "checkpoints"

    def model(self, run: str, step: int) -> Path:
        """An evaluated step's weights or adapter. The last step's folder appears once the run is whole."""
        return self.run(run) / "models" / f"step-{step}"

    def rollouts(self, run: str, dataset: str) -> Path:
        """Holds a folder `step-N` for each evaluated step."""
        return self.run(run) / "rollouts" / dataset

    def evaluation(self, run: str, dataset: str, grader: str) -> Path:
        return self.run(run) / "evaluation" / dataset / grader

    def summary(self, run: str) -> Path:
        return self.run(run) / "summary.md"

    def removal(self, dataset: str) -> Path:
        return self.root / "removal" / dataset

    @property
    def audit(self) -> Path:
        return self.root / "audit"

    def log(self, name: str) -> Path:
        return self.root / "logs" / f"{name}.log"
