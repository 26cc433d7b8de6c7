"""From a grader's name in a study to a grader that is ready to answer."""

import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from forkrl.config.identity import training_grader
from forkrl.config.study import Study
from forkrl.grading.base import Grader
from forkrl.grading.settings import ChatGraderSettings, NliGraderSettings
from forkrl.models import local_model
from forkrl.serving import Server
from forkrl.store.rows import Tables

__all__ = ["build_grader", "open_grader", "serve_grader", "training_grader"]


@contextmanager
def serve_grader(
    study: Study, name: str, *, log: Path, devices: Sequence[str] | None = None
) -> Iterator[Server | None]:
    """Start the grader's servers, if it has any, and wait for them."""
    settings = study.graders[name]
    if not (isinstance(settings, ChatGraderSettings) and settings.is_served):
        yield None
        return
    path = local_model(study, settings.model, settings.revision)
    with Server(settings, path, study.vllm, log, devices) as server:
        server.wait_ready()
        yield server


def build_grader(study: Study, name: str, *, urls: list[str] | None = None, cache: bool = True) -> Grader:
    settings, layout = study.graders[name], study.layout
    if isinstance(settings, NliGraderSettings):
        from forkrl.grading.nli import NliGrader

        return NliGrader.from_settings(
            name, settings, path=local_model(study, settings.model, settings.revision)
        )
    from forkrl.grading.chat import ChatGrader
    from forkrl.grading.spending import SpendingCap

    limit = None if settings.is_served else study.spending_cap
    cap = SpendingCap(layout.spending, limit) if limit else None
    return ChatGrader.from_settings(
        name, settings, base_url=urls, cache=layout.cache if cache else None, cap=cap
    )


@asynccontextmanager
async def open_grader(
    study: Study, name: str, *, log: Path, stage: str | None = None, run: str | None = None
) -> AsyncIterator[Grader]:
    """Served, built and probed. Whatever usage the caller does not take is stored, even after an error."""
    with serve_grader(study, name, log=log) as server:
        grader = build_grader(study, name, urls=server.urls if server else None)
        try:
            async with grader:
                await grader.probe()
                yield grader
        except Exception:
            if server:
                server.check()
            raise
        finally:
            if usage := grader.take_usage():
                tables = Tables()
                tables.add_usage(usage, stage or log.stem, run)
                tables.write(study.layout.usage / uuid.uuid4().hex[:12])
