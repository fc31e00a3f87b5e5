"""Reading what `benchmarks.accuracy` has recorded."""

import json
from typing import Any

from benchmarks.contenders import Contender, Rates
from benchmarks.measuring import RESULTS


def result_of(name: str) -> dict[str, Any] | None:
    path = RESULTS / "accuracy" / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def trial_name(contender: Contender, rates: Rates) -> str:
    return f"trials/{contender.name}-{rates.encoder:g}-{rates.rest:g}"


def trial_scores(contender: Contender) -> dict[Rates, float | None]:
    """The dev F1 at each pair of rates."""
    tried = contender.trials.rates if contender.trials else ()
    results = {rates: result_of(trial_name(contender, rates)) for rates in tried}
    return {rates: result["dev"]["f1"] if result else None for rates, result in results.items()}


def best_rates(contender: Contender) -> Rates | None:
    """None without trials, or until all of them have run."""
    scores = trial_scores(contender)
    return (
        max(scores, key=lambda rates: scores[rates] or 0) if scores and None not in scores.values() else None
    )
