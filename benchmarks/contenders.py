"""What `benchmarks.accuracy` trains and scores on a test split, and what is tried on dev for each first."""

from dataclasses import dataclass, field, replace
from typing import Any

from trainer.settings.presets import PRESETS
from trainer.settings.schema import Settings

Changes = dict[str, Any]  # of settings


@dataclass(frozen=True)
class Trials:
    """One epoch on a `share` of the training documents, for each of `options`. The best on dev is taken."""

    options: tuple[Changes, ...]
    share: float


@dataclass(frozen=True)
class Contender:
    name: str
    label: str
    preset: str
    changes: Changes = field(default_factory=dict)
    dataset: str = "genia"
    n_seeds: int = 1
    trials: Trials | None = None
    share: float = 1  # of the training documents
    merges_dev: bool = False  # into train

    def settings(self, seed: int, option: Changes) -> Settings:
        return replace(PRESETS[self.preset], seed=seed, **self.changes | option)


def _rates(*encoder_rates: float) -> Trials:
    return Trials(
        tuple({"encoder_learning_rate": rate, "learning_rate": 2e-3} for rate in encoder_rates), 1 / 3
    )


_DEFAULT = PRESETS["cpu"]
_SAME_BUDGET = {"encoder": _DEFAULT.encoder, "batch_pieces": _DEFAULT.batch_pieces, "epochs": 3}
_GRID = 5e-5, 1.5e-4, 4.5e-4  # where the best is at an end, the next one beyond is added

_LARGE: Changes = {"adversarial_step": 0}  # as `train` has it for a corpus of GENIA's size
DEFAULT = Contender("default", "a bare `train`", "quick", _LARGE, n_seeds=3)
# What `--settings-from` takes from `DEFAULT`'s seed 0.
_CHOSEN_ON_DEV: Changes = {"epochs": 4, "threshold": 0.45, "tune_on_dev": False}
WITH_DEV = Contender(
    "with-dev",
    "a bare `train`, repeated with dev",
    "quick",
    _LARGE | _CHOSEN_ON_DEV,
    n_seeds=2,
    merges_dev=True,
)
FAST = Contender("fast", "`fast`", "fast", n_seeds=3)
_MOLECULAR, _CLINICAL = "runs/accuracy/molecular.txt", "runs/accuracy/clinical.txt"
N_RAW_ABSTRACTS = {_MOLECULAR: 5898, _CLINICAL: 1000}  # the first ones of the file with that name
_TEACHING: Changes = {"teacher": "runs/accuracy/default-0", "unlabelled": _MOLECULAR}
TAUGHT = Contender("fast-taught", "`fast`, taught with raw text", "fast", _TEACHING)
# These three are no runs of `train`.
ENSEMBLES = (
    Contender("ensemble", "an ensemble", ""),
    Contender("ensemble-with-dev", "an ensemble that has seen dev", ""),
)
MEMBERS = {
    "ensemble": ("default-0", "default-1", "default-2", "fast-taught-0"),
    "ensemble-with-dev": ("default-0", "with-dev-0", "with-dev-1", "fast-taught-0"),
}
SPANCAT = Contender("spancat", "spaCy's `spancat`", "")
PAPERS = [
    Contender("spert", "`spert`", "spert", _SAME_BUDGET, trials=_rates(*_GRID, 1.35e-3)),
    Contender("paper", "`paper`", "paper", _SAME_BUDGET, trials=_rates(*_GRID)),
]
_PLAIN_TRAINING: Changes = {"adversarial_step": 0, "guess_weight": 0}
OTHER_CORPORA = [
    Contender(f"{prefix}-{dataset}", f"{name}, {label}", preset, changes, dataset, n_seeds)
    for dataset, name in (("litbank", "LitBank"), ("ncbi", "NCBI"), ("scierc", "SciERC"))
    for prefix, label, preset, changes, n_seeds in (
        ("default", DEFAULT.label, "cpu", {}, 1),
        ("fast", FAST.label, "fast", {}, 3),
        ("accurate", "`accurate`", "accurate", _PLAIN_TRAINING, 1),
    )
    if (prefix, dataset) != ("accurate", "litbank")
]
_SMALL_BATCHES: Changes = {"batch_pieces": 160}
_FEW_TEACHING: Changes = {"teacher": "runs/accuracy/few-default-0", "unlabelled": _CLINICAL}
FEW_LABELS = [  # a bare `train` takes `quick` here, with small batches unless there is raw text
    Contender(f"few-{name}", label, preset, changes, "ncbi-linking", share=0.1)
    for name, label, preset, changes in (
        ("default", DEFAULT.label, "quick", _SMALL_BATCHES),
        ("default-taught", "the same, taught by itself with raw text", "quick", _FEW_TEACHING),
        ("fast", FAST.label, "fast", _SMALL_BATCHES),
        ("fast-taught", TAUGHT.label, "fast", _FEW_TEACHING),
    )
]

# One rate for all weights, as in the paper. NCBI's epochs make about as many steps as SciERC's.
_GNNER = {"encoder": _DEFAULT.encoder, "encoder_learning_rate": 1.5e-4, "learning_rate": 1.5e-4}
WITH_RELU: dict[str, Changes] = {  # as these models were fine-tuned; GNNer's own have none
    "gnner-baseline": {"span_units": 128, "head_units": 256},
    "gnner-conv": {"conv_relu": True},
}
GNNER = [
    Contender(
        f"{dataset}-{model}",
        f"{name}, `{model}`",
        model,
        _GNNER | WITH_RELU.get(model, {}) | {"epochs": epochs},
        dataset,
        n_seeds,
    )
    for dataset, name, epochs, n_seeds, models in (
        ("scierc", "SciERC", 20, 3, ("gnner-baseline", "gnner-conv", "gnner-at")),
        ("ncbi", "NCBI", 7, 1, ("gnner-baseline", "gnner-conv")),
    )
    for model in models
]

CONTENDERS = {
    own.name: own for own in (*PAPERS, DEFAULT, WITH_DEV, FAST, TAUGHT, *OTHER_CORPORA, *FEW_LABELS, *GNNER)
}
