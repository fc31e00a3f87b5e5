"""Exact-match scores, their bootstrap intervals, the papers' breakdowns, and the tables that show them.

A mention is right if its start, end and type all are. The breakdowns are Tables 4 to 6 of Wan et al.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click
import numpy as np

from pipeline.messages.logs import print_table
from pipeline.text.sentence import AnyMention, Mention, Sentence, overlapping_pairs

LabelsBySentence = Sequence[Sequence[AnyMention]]  # for each sentence
_RESAMPLES = 2000
_FEWEST_DOCUMENTS = 10
_MOST_FREQUENT = 4
_FORMATS = {
    "mean_score": ".2f",
    "precision": ".2f",
    "recall": ".2f",
    "f1": ".2f",
    "gold": ",",
    "predicted": ",",
}
_FORMATS |= {"accuracy_at_1": ".2f", "accuracy_at_5": ".2f", "mentions": ","}
_BREAKDOWNS = {"widths": "words", "nesting": "nesting", "frequency": "in training", "calibration": "score"}
CHOSE_SETTINGS = "These sentences also chose the model's epoch and settings, which flatters its scores."


def from_counts(n_right: int, n_gold: int, n_predicted: int) -> dict[str, Any]:
    """Return precision, recall and F1 from 0 to 100, with the gold and predicted counts."""
    return {
        "precision": 100 * n_right / max(1, n_predicted),
        "recall": 100 * n_right / max(1, n_gold),
        "f1": 200 * n_right / max(1, n_gold + n_predicted),
        "gold": n_gold,
        "predicted": n_predicted,
    }


def grouped_scores(
    gold: LabelsBySentence, predicted: LabelsBySentence, group: Callable[[AnyMention], Any]
) -> dict[Any, dict[str, Any]]:
    """Return precision, recall, F1 and counts for each value that `group` gives to a mention."""
    counts: tuple[Counter[Any], ...] = Counter(), Counter(), Counter()
    for wanted, found in zip(map(set, gold), map(set, predicted), strict=True):
        for count, mentions in zip(counts, (wanted & found, wanted, found), strict=True):
            count.update(map(group, mentions))
    return {key: from_counts(*(count[key] for count in counts)) for key in sorted(counts[1] | counts[2])}


def score(gold: LabelsBySentence, predicted: LabelsBySentence) -> dict[str, Any]:
    """Return micro precision, recall and F1 from 0 to 100, and the same for each type under `types`.

    Every gold mention counts, however wide.
    """
    micro = grouped_scores(gold, predicted, lambda mention: "all").get("all", from_counts(0, 0, 0))
    return micro | {"types": grouped_scores(gold, predicted, lambda mention: mention.type)}


def calibration(judged: Iterable[tuple[float, bool]]) -> dict[str, dict[str, Any]]:
    """Return the precision in each band of scores, given each prediction's score and whether it is right."""
    bands = defaultdict(list)
    for pair in sorted(judged):
        tenth = min(int(round(10 * pair[0], 5)), 9)
        bands[f"{tenth / 10:g} to {(tenth + 1) / 10:g}"].append(pair)
    means = {band: np.mean(pairs, axis=0).tolist() for band, pairs in bands.items()}
    return {
        band: {"mean_score": mean, "precision": 100 * share, "predicted": len(bands[band])}
        for band, (mean, share) in means.items()
    }


def _resampling_units(docs: Sequence[str | None]) -> np.ndarray:
    """Return the number of the unit that each sentence is resampled with, given its document.

    A unit is a document, as its sentences share their entities; or one sentence, if documents are few.
    """
    keys = [position if doc is None else doc for position, doc in enumerate(docs)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) < _FEWEST_DOCUMENTS:
        return np.arange(len(docs))
    return np.array([numbers[key] for key in keys])


def unit_counts(
    gold: LabelsBySentence, predicted: LabelsBySentence, docs: Sequence[str | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each resampling unit, its count of right mentions and its count of gold plus predicted.

    A unit is a document, or a sentence if `docs` names few documents.
    """
    pairs = [(set(wanted), set(found)) for wanted, found in zip(gold, predicted, strict=True)]
    units = _resampling_units(docs)
    right = np.bincount(units, [len(wanted & found) for wanted, found in pairs])
    total = np.bincount(units, [len(wanted) + len(found) for wanted, found in pairs])
    return right.astype(int), total.astype(int)


def resample(right: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return the F1 of each bootstrap sample of the units, given their `unit_counts`.

    The samples depend only on the number of units, so those of two systems are paired.
    """
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(total), size=len(total)) for _ in range(_RESAMPLES))
    return np.array([200 * right[drawn].sum() / max(1, total[drawn].sum()) for drawn in draws])


def resampled_f1(
    gold: LabelsBySentence, predicted: LabelsBySentence, docs: Sequence[str | None]
) -> np.ndarray:
    """Return the F1 of each bootstrap sample of the documents, or of the sentences if those are few."""
    return resample(*unit_counts(gold, predicted, docs)) if docs else np.zeros(_RESAMPLES)


def interval(values: np.ndarray) -> list[float]:
    """Return the bounds of the middle 95% of `values`."""
    return np.percentile(values, [2.5, 97.5]).tolist()


def widened(bounds: Sequence[float], n_mentions: int) -> list[float]:
    """Return an F1's 95% interval, no nearer to 0 and 100 than the exact binomial one for `n_mentions`.

    Resampling mentions that are all right gives 100 each time, however few they are.
    """
    surest = 100 * 0.025 ** (1 / n_mentions) if n_mentions else 0.0
    return [min(bounds[0], surest), max(bounds[1], 100 - surest)]


def paired(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Return the 95% interval and two-sided p-value of `second - first`, two systems' bootstrap F1s."""
    gains = second - first
    n_against = min(np.count_nonzero(gains <= 0), np.count_nonzero(gains >= 0))
    return {"f1_interval": interval(gains), "p": min(1.0, 2 * (int(n_against) + 1) / (len(gains) + 1))}


def analyse(
    sentences: Sequence[Sentence],
    predicted: Sequence[Sequence[Mention]],
    frequencies: Mapping[tuple[tuple[str, ...], str], int],
    max_width: int,
) -> dict[str, Any]:
    """Return the scores by mention width, and the recall by nesting and by frequency in training.

    `frequencies` has the number of training mentions of each entity, keyed by its words and type.
    """
    gold = [sentence.labels for sentence in sentences]
    by_width = grouped_scores(gold, predicted, lambda m: min(m.end - m.start, max_width + 1))
    n_gold: Counter[str] = Counter()
    n_right: Counter[str] = Counter()
    for sentence, found in zip(sentences, map(set, predicted), strict=True):
        nested = {mention for pair in overlapping_pairs(sentence.labels) for mention in pair}
        for mention in sentence.labels:
            frequency = frequencies.get((tuple(sentence.words[mention.start : mention.end]), mention.type), 0)
            groups = ["nested" if mention in nested else "not nested"]
            groups += [f"<={most}" if most else "unseen" for most in range(frequency, _MOST_FREQUENT + 1)]
            n_gold.update(groups)
            n_right.update(groups if mention in found else [])

    def recalls(*groups: str) -> dict[str, Any]:
        """Return the recall and gold count of each of these groups that has a gold mention."""
        return {g: {"recall": 100 * n_right[g] / n_gold[g], "gold": n_gold[g]} for g in groups if n_gold[g]}

    return {
        "widths": {str(w) if w <= max_width else f">{max_width}": scores for w, scores in by_width.items()},
        "nesting": recalls("nested", "not nested"),
        "frequency": recalls("unseen", *(f"<={most}" for most in range(1, _MOST_FREQUENT + 1))),
    }


def _table(title: str, groups: Mapping[str, Mapping[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """Return a header and a formatted row for each group, with the figures that all the groups have."""
    keys = [key for key in _FORMATS if all(key in scores for scores in groups.values())]
    rows = [[name, *(format(scores[key], _FORMATS[key]) for key in keys)] for name, scores in groups.items()]
    return [title, *(key.replace("f1", "F1").replace("_", " ") for key in keys)], rows


def score_tables(scores: Mapping[str, Any], title: str = "type") -> list[tuple[list[str], list[list[str]]]]:
    """Return (header, rows) for the scores by type, and then for each breakdown that `scores` has."""
    breakdowns = [_table(name, scores[key]) for key, name in _BREAKDOWNS.items() if scores.get(key)]
    if linking := scores.get("linking"):
        named = {"name in training": linking["seen"], "new name": linking["unseen"], "all": linking}
        groups = {name: own for name, own in named.items() if own["mentions"]}
        breakdowns.append(_table("linking gold mentions", groups))
        breakdowns.append(_table("linking from text", {"span and concept": linking["from_text"]}))
        if bands := linking["calibration"]:
            breakdowns.append(_table("link's score", bands))
    return [_table(title, scores["types"] | {"all (micro)": scores}), *breakdowns]


def print_scores(scores: Mapping[str, Any], title: str = "type") -> None:
    """Print the score tables and F1's interval, and any second system's scores with the difference."""
    by_type, *breakdowns = score_tables(scores, "first system" if "second" in scores else title)
    print_table(*by_type)
    click.echo("95% interval of F1: {:.2f} to {:.2f}".format(*scores["f1_interval"]))
    if scores.get("chose_settings"):
        click.echo(CHOSE_SETTINGS)
    for table in breakdowns:
        click.echo()
        print_table(*table)
    if "overlaps" in scores:
        click.echo(f"\nPredicted pairs that share a word, before decoding (Num. Ov.): {scores['overlaps']:,}")
    if "second" in scores:
        click.echo()
        print_scores(scores["second"], "second system")
        gain, (low, high), p = (scores["difference"][key] for key in ("f1", "f1_interval", "p"))
        click.echo(
            f"\nSecond less first: {gain:+.2f} F1, paired 95% interval {low:+.2f} to {high:+.2f}, p = {p:.3f}"
        )
