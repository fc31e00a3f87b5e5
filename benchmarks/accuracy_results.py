"""Reading what `benchmarks.accuracy` has recorded."""

import json
from typing import Any

from benchmarks.contenders import Changes, Contender
from benchmarks.measuring import RESULTS

Result = dict[str, Any]
HEADLINE = ("precision", "recall", "f1")


def result_of(name: str) -> Result | None:
    path = RESULTS / "accuracy" / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def runs_of(contender: Contender) -> list[Result]:
    return list(filter(None, (result_of(f"{contender.name}-{seed}") for seed in range(contender.n_seeds))))


def trial_name(contender: Contender, option: Changes) -> str:
    return "-".join(
        [f"trials/{contender.name}", *(str(value).rpartition("/")[2] for value in option.values())]
    )


def trial_scores(contender: Contender) -> list[tuple[Changes, float]]:
    """The dev F1 of each option that has been tried."""
    options = contender.trials.options if contender.trials else ()
    return [
        (own, result["dev"]["f1"]) for own in options if (result := result_of(trial_name(contender, own)))
    ]


def best_option(contender: Contender) -> Changes | None:
    """None until all trials have run."""
    if not contender.trials:
        return {}
    scores = trial_scores(contender)
    return max(scores, key=lambda pair: pair[1])[0] if len(scores) == len(contender.trials.options) else None
