"""How far an F1 could move on another sample of the same size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer.scoring.scores import Labels

_RESAMPLES = 2000
_FEWEST_DOCUMENTS = 10


def _units(docs: Sequence[str | None]) -> np.ndarray:
    """What is drawn: documents, as their sentences share their entities; or sentences if those are few."""
    keys = [position if doc is None else doc for position, doc in enumerate(docs)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < _FEWEST_DOCUMENTS:
        return np.arange(len(docs))
    return np.array([numbers[key] for key in keys])


def unit_counts(gold: Labels, predicted: Labels, docs: Sequence[str | None]) -> tuple[np.ndarray, np.ndarray]:
    """For each unit that is drawn: its right mentions, and its gold and predicted ones together."""
    pairs = [(set(wanted), set(found)) for wanted, found in zip(gold, predicted, strict=True)]
    units = _units(docs)
    right = np.bincount(units, [len(wanted & found) for wanted, found in pairs])
    total = np.bincount(units, [len(wanted) + len(found) for wanted, found in pairs])
    return right.astype(int), total.astype(int)


def resample(right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The F1 of each draw. The draws depend only on the number of units, so two systems' are paired."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(total), size=len(total)) for _ in range(_RESAMPLES))
    return np.array([200 * right[drawn].sum() / max(1, total[drawn].sum()) for drawn in draws])


def resampled_f1(gold: Labels, predicted: Labels, docs: Sequence[str | None]) -> np.ndarray:
    return resample(*unit_counts(gold, predicted, docs)) if docs else np.zeros(_RESAMPLES)


def interval(values: np.ndarray) -> list[float]:
    """The middle 95%."""
    return np.percentile(values, [2.5, 97.5]).tolist()


def paired(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Of the second's F1 less the first's. `p` is two-sided."""
    gains = second - first
    n_against = min(np.count_nonzero(gains <= 0), np.count_nonzero(gains >= 0))
    return {"f1_interval": interval(gains), "p": min(1.0, 2 * (int(n_against) + 1) / (len(gains) + 1))}
