"""What the matcher finds, and the named features that give each match its probability."""

from typing import NamedTuple

import numpy as np

from pipeline.arrays.ragged import concatenated_ranges
from pipeline.text.spans import NO_SPANS, Spans

# What each feature adds to the logit, in the words that `explain` shows. They follow the fit to the dev
# splits, `python -m benchmarks.matching fit`, but are set by hand where those say little or speak of MEDIC.
WEIGHTS = {
    "a name": 1.9,
    "one word": -0.5,
    "few letters": -0.8,
    "three letters, with no capital to show": -2.0,
    "only small words and numbers": -4.0,
    "a participle": -2.4,
    "the last word of many names": -3.6,
    "a word that names do without": -1.6,
    "joined to the word before": -2.4,
    "joined to the word after": -0.9,
    "its number goes on": -4.0,
    "another form of a word": -0.5,
    "another form of its only word": -1.7,
    "not the usual adjective or noun": -2.8,
    "it modifies a common last word": -1.1,
    "a substitute": -1.3,
    "a second substitute": -1.6,
    "how rare the substitute is": -1.1,
    "it replaces the only long word": -3.2,
    "a typing error": -1.2,
    "too short for a typing error": -4.0,
    "another order": -0.1,
    '"a" is an article here': -4.0,
    'it ends in "of" and a number': -3.5,
    'with no "of"': -0.3,
    "its two words changed places": -1.0,
    'with "in"': -1.4,
    "it ends in a modifier": -2.5,
    "it starts as many names end": -1.5,
    "it ends as few names do": -1.6,
    "one side of a slash": -1.2,
    "without its brackets": -0.8,
    "without its last word": -3.8,
    "the rest is a proper name": 2.4,
    "the rest has a number": 2.6,
    "without the marks at its edge": -1.2,
    "a short form inside": -0.5,
    "an extra adjective": -1.1,
    "a coordination": -0.8,
    "its members have several words": -0.7,
    "its words are shuffled": -1.0,
    "the other member is no name": -1.3,
    "the first part is a name by itself": -1.4,
    "a symbol": -3.1,
    "of two letters": -1.8,
    "of four characters or more": -0.9,
    "the dictionary spells it out": 1.8,
    "the dictionary names concepts so": 3.0,
    "its concept is in the document": 0.8,
    "it has that concept's initials": 1.8,
    "placed like initials": -3.0,
    "other capitals": -5.0,
    "no capital, unlike the other names": -4.0,
    "a common word that starts a sentence": -3.0,
    "inside a name that is no kind of it": -3.4,
    "with the words before it": -3.5,
    "how many concepts have those side by side": 1.4,
    "the nearest is an adjective": 0.9,
    "they are a phrase of other names": 0.6,
    "they modify a single word": 1.0,
    "it ends names, and is listed with some": 0.3,
    "the document defines a short form for it": 0.8,
    "it only ends in the name": -1.4,
    "it only ends as many names do": -2.6,
    "how common that ending is": 0.4,
    "a short form": 0.0,
}
COLUMNS = {feature: column for column, feature in enumerate(WEIGHTS)}
THRESHOLD = 0.3  # the least probability of a mention by default, which is best for F1 on the dev splits
Features = dict[str, np.ndarray | float]  # some features, by their names


class NameMatches(NamedTuple):
    """Holds a set of spans, each with the name that it matches best. Nested and doubtful ones are kept."""

    spans: Spans
    probabilities: np.ndarray  # that the span is a mention
    concepts: np.ndarray  # rows of the lexicon's; -1 for a phrase that has no name's meaning
    names: np.ndarray  # rows of the lexicon's, or -1 likewise
    n_concepts: np.ndarray  # that have that very name
    features: np.ndarray  # (n_spans, len(WEIGHTS)); those that are not 0 are its steps
    sources: Spans  # for a short form its long form, and else the span itself

    def take(self, rows: np.ndarray) -> "NameMatches":
        """Return the matches at `rows`, which are numbers or a mask."""
        return NameMatches._make(own.take(rows) if isinstance(own, Spans) else own[rows] for own in self)

    def has(self, feature: str) -> np.ndarray:
        """Return whether each match has one of the features in `WEIGHTS`."""
        return self.features[:, COLUMNS[feature]] != 0

    def adding(self, columns: Features) -> "NameMatches":
        """Return the matches with more features, which were 0. Their table is changed in place."""
        for feature, values in columns.items():
            self.features[:, COLUMNS[feature]] = values
        return self._replace(probabilities=probabilities_of(self.features))

    def best_of_each_span(self, ties: np.ndarray | None = None) -> "NameMatches":
        """Return the likeliest match of each span, as a set. Of two as likely, the lower in `ties` stays."""
        keys = self.spans.keys
        order = np.lexsort((keys if ties is None else ties, -self.probabilities, keys))
        return self.take(order[np.diff(keys[order], prepend=-1) > 0])

    def nested(self, is_outer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of each match that `is_outer`, once with the row of each other match inside it."""
        starts, ends, outer = self.spans.starts, self.spans.ends, np.flatnonzero(is_outer)
        firsts, stops = starts.searchsorted(starts[outer]), starts.searchsorted(ends[outer])
        outer, inner = np.repeat(outer, stops - firsts), concatenated_ranges(firsts, stops - firsts)
        is_inside = (inner != outer) & (ends[inner] <= ends[outer])
        return outer[is_inside], inner[is_inside]

    def longest(self, threshold: float) -> "NameMatches":
        """Return the outermost matches. One must reach `threshold`, and half of any inside it, to count."""
        outer, inner = self.nested(self.probabilities >= threshold)
        is_kept = np.ones(len(self.names), bool)
        is_kept[outer[2 * self.probabilities[outer] < self.probabilities[inner]]] = False
        is_kept[inner[is_kept[outer]]] = False
        return self.take(is_kept)


def feature_table(n_matches: int, columns: Features) -> np.ndarray:
    """Return the `features` of some matches, given the columns that are not 0."""
    features = np.zeros((len(WEIGHTS), n_matches), np.float32)
    for feature, values in columns.items():
        features[COLUMNS[feature]] = values
    return features.T


def probabilities_of(features: np.ndarray) -> np.ndarray:
    """Return the probability of each row of features. It is summed in order, so no other row changes it."""
    logits = np.zeros(len(features), np.float32)
    for column, weight in zip(features.T, WEIGHTS.values(), strict=True):
        logits += weight * column
    return 0.5 + 0.5 * np.tanh(logits / 2)


_NONE, _NO_FEATURES = np.zeros(0, np.int64), feature_table(0, {})
NO_MATCHES = NameMatches(
    NO_SPANS, probabilities_of(_NO_FEATURES), _NONE, _NONE, _NONE, _NO_FEATURES, NO_SPANS
)
