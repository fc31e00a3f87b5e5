"""What `benchmarks.accuracy` trains and scores on a test split, and the learning rates tried for each."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from trainer.presets import PRESETS
from trainer.settings import Settings


class Rates(NamedTuple):
    encoder: float
    rest: float


@dataclass(frozen=True)
class Trials:
    """Short runs, scored on dev. The contender then trains at the rates of the best."""

    rates: tuple[Rates, ...]
    epochs: int
    share: float  # of the training documents


@dataclass(frozen=True)
class Contender:
    name: str
    label: str
    preset: str
    changes: dict[str, Any] = field(default_factory=dict)
    dataset: str = "genia"
    n_seeds: int = 1
    trials: Trials | None = None

    def settings(self, seed: int, rates: Rates | None = None) -> Settings:
        settings = replace(PRESETS[self.preset], seed=seed, **self.changes)
        if rates:
            return replace(settings, encoder_learning_rate=rates.encoder, learning_rate=rates.rest)
        return settings


_DEFAULT = PRESETS["cpu"]
_SAME_BUDGET = {"encoder": _DEFAULT.encoder, "batch_pieces": _DEFAULT.batch_pieces, "epochs": 3}
_GENIA_TRIALS = Trials(tuple(Rates(rate, 2e-3) for rate in (5e-5, 1.5e-4, 4.5e-4)), epochs=1, share=1 / 3)

GENIA = [
    Contender("spert", "`spert`", "spert", _SAME_BUDGET, trials=_GENIA_TRIALS),
    Contender("paper", "`paper`", "paper", _SAME_BUDGET, trials=_GENIA_TRIALS),
    Contender("no-graph", "`cpu --graph none`", "cpu", {"graph": "none"}, n_seeds=3, trials=_GENIA_TRIALS),
    Contender("cpu", "`cpu`, the default", "cpu", n_seeds=3, trials=_GENIA_TRIALS),
]
OTHERS = [
    Contender("quick", "`quick`", "quick"),
    Contender("litbank", "LitBank", "cpu", dataset="litbank"),
]
CONTENDERS = {contender.name: contender for contender in (*GENIA, *OTHERS)}
