"""The row that says what a run is."""

from forkrl.config.study import Study
from forkrl.rewards import reward_class
from forkrl.store.layout import BASE
from forkrl.store.rows import Tables


def record_run(study: Study, name: str) -> None:
    tables = Tables()
    if name == BASE:
        tables.add("runs", run=BASE, variant=BASE, reward=BASE, steps=0)
    else:
        run = study.run(name)
        settings = run.settings
        aggregation = settings.aggregation if reward_class(settings.reward).uses_precision else None
        tables.add(
            "runs", run=name, variant=run.variant, reward=settings.reward, aggregation=aggregation,
            beta=settings.beta if aggregation == "f_beta" else None, splitter=settings.units, seed=run.seed,
            trained_on=run.data, steps=run.training.steps,
        )  # fmt: skip
    tables.write(study.layout.run(name))
