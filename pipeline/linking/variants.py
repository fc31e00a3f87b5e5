"""What a dictionary's synonyms teach about its words: which are forms of one, and which replace each other.

A *family* is the forms of one word, like "hypoplasia" and "hypoplastic". A name's *key* is the sum of a hash
for each of its words or families, so their order does not count.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pipeline.arrays.compiled import kernel
from pipeline.arrays.hashing import build_table, extend_hash, find
from pipeline.arrays.ragged import Rows, concatenated_ranges, range_sums, rows_of
from pipeline.linking.search import characters_of, hashes_of
from pipeline.text.plain_forms import LONGEST_SYMBOL

_SHORTEST_ROOT, _LONGEST_ENDING = 4, 6
_FEWEST_ROOTS = 2  # that must show two endings, for those to make forms of any word
_LEAST_ROOTS = 0.0007  # and their least share of all pairs shown, as many synonyms show many by chance
_LEAST_SHOWN = 0.05  # of the pairs of words with two endings, the share that some concept must have both of
# These mostly make an adjective of a noun, and count unless the dictionary speaks against them.
_USUAL_PAIRS = "a/c ic/y ia/tic se/tic m/tic on/ve ation/ed a/um /ity e/ity /al /ness /c /l c/sm a/on e/is"
_USUAL_ENDINGS = [(one, other) for one, other in (pair.split("/") for pair in _USUAL_PAIRS.split())]
_DOUBT, MOST_SUBSTITUTES = 3, 8
_FEW_SYNONYMS = 5  # a concept, on average. More show pairs of words by chance
_MOST_ALTERNATIVES = 8  # that are compared, of the words that a concept has in one place of a name
_SHORTEST_PART = 5  # letters, of a word inside another
_SHORTEST_MISTYPED, _LONGEST_MISTYPED = 7, 40
_VOWELS = frozenset("aeiouy")
_SOUND_ALIKE = {"i", "y"}, {"s", "z"}, {"c", "k"}


def hashes_for(n: int) -> np.ndarray:
    """Return a random number for each of `n` words or families, and then 0, which stands for no word."""
    return np.append(np.random.default_rng(0).integers(1 << 64, size=n, dtype=np.uint64), np.uint64(0))


def distinct(values: np.ndarray) -> np.ndarray:
    """Return the distinct values in order. `np.unique` takes many times as long."""
    values = np.sort(values)
    return np.append(values[:1], values[1:][values[1:] != values[:-1]])


def is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Return whether each key is among the `ordered` ones. `np.isin` takes many times as long."""
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys if len(ordered) else keys != keys


def count_swaps(concepts: np.ndarray, rests: np.ndarray, words: np.ndarray, base: int) -> np.ndarray:
    """Return three rows: a word, another that some concepts have with the same rest, and how many have."""
    order, found = np.argsort(rests := rests + concepts.view(np.uint64)), []
    rests, concepts, words = rests[order], concepts[order], words[order]
    for gap in range(1, _MOST_ALTERNATIVES):
        first = np.flatnonzero((rests[gap:] == rests[:-gap]) & (words[gap:] != words[:-gap]))
        one, other = np.sort([words[first], words[first + gap]], axis=0)
        found.append(np.stack([one * base + other, concepts[first]]))
    pairs, concepts = np.concatenate(found, axis=1)
    pairs, numbers = np.unique(pairs, return_inverse=True)
    counts = np.bincount(distinct(concepts * len(pairs) + numbers) % max(1, len(pairs)), minlength=len(pairs))
    ones, others = np.divmod(pairs, base)
    swaps = np.concatenate([[ones, others, counts], [others, ones, counts]], axis=1)
    return swaps[:, np.lexsort(swaps[1::-1])]


class _Bags:
    """Holds the distinct bags of words that each concept has as names."""

    def __init__(self, names: Rows, concepts: np.ndarray, n_words: int) -> None:
        self.hashes = hashes_for(n_words)
        hashes = self.hashes.view(np.int64)[names.values]
        keys = range_sums(hashes, names.offsets[:-1], names.offsets[1:]).view(np.uint64)
        self._own_keys, kept = np.unique(keys + concepts.view(np.uint64), return_index=True)
        self.keys, self.concepts, self.names = keys[kept], concepts[kept], names.take(kept)
        self._slots, self.rows = build_table(self.keys), rows_of(self.names.offsets)
        self._by_word = Rows.grouped(self.names.values, self.rows, n_words + 1)
        self.uses = distinct(self.concepts[self.rows] * n_words + self.names.values)
        self.n_concepts = np.bincount(self.uses % n_words, minlength=n_words)

    def contrasts(self, ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pair and the two concepts, for any two names that differ only in a pair of words."""
        n_names = np.append(np.diff(self._by_word.offsets)[:-1], len(self.rows) + 1)
        is_rarer = n_names[ones] <= n_names[others]
        ones, others = np.where(is_rarer, ones, others), np.where(is_rarer, others, ones)
        offsets, bags = self._by_word.take(ones)
        swapped = self.keys[bags] + (self.hashes[others] - self.hashes[ones])[pairs := rows_of(offsets)]
        its = _found(self._slots, self.keys, swapped)
        own = np.flatnonzero(its >= 0)
        own = own[~is_among(swapped[own] + self.concepts[bags[own]].view(np.uint64), self._own_keys)]
        concepts = self.concepts[np.stack([bags[own], its[own]])]
        return pairs[own], np.where(is_rarer[pairs[own]], concepts, concepts[::-1])


@kernel
def _found(slots: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the place of each `wanted` key among `keys`, or -1. `slots` is `build_table(keys)`."""
    return np.array([find(slots, keys, key) for key in wanted], np.int64)


@kernel
def are_kinds_of(parents: Rows, concepts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether each concept has the other as an ancestor."""
    is_kind, last_seen = np.zeros(len(concepts), np.bool_), np.zeros(len(parents.offsets), np.int32)
    for row in range(len(concepts) if len(parents.values) else 0):
        waiting = [np.int64(concepts[row])]
        for own in waiting:  # which grows meanwhile
            for parent in parents.values[parents.offsets[own] : parents.offsets[own + 1]]:
                if last_seen[parent] <= row:
                    last_seen[parent] = row + 1
                    waiting.append(np.int64(parent))
        is_kind[row] = last_seen[others[row]] > row
    return is_kind


def _equal_pairs(keys: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each place in `keys` with each place in `ordered` that has the same key."""
    places = np.argsort(keys)  # as searching in order is several times as quick
    places = places[is_among(keys[places], ordered)]
    firsts, stops = (ordered.searchsorted(keys[places], side) for side in ("left", "right"))
    return np.repeat(places, stops - firsts), concatenated_ranges(firsts, stops - firsts)


class _Cuts(NamedTuple):
    """Holds ways to cut words into a root and an ending, which are hashes, in the order of their roots."""

    words: np.ndarray
    roots: np.ndarray
    endings: np.ndarray

    @classmethod
    def of(cls, words: Rows, endings: np.ndarray) -> "_Cuts":
        """Return the cuts that leave one of `endings`."""
        lengths = np.diff(words.offsets)
        counts = np.clip(lengths - _SHORTEST_ROOT + 1, 0, _LONGEST_ENDING + 1)
        owners = np.repeat(np.arange(len(counts)), counts)
        cuts = concatenated_ranges(words.offsets[1:] - counts + 1, counts)
        own = _hashes(words.values, cuts, words.offsets[owners + 1])
        kept = np.flatnonzero(is_among(own, np.sort(endings)))
        roots = _hashes(words.values, words.offsets[owners[kept]], cuts[kept])
        order = np.argsort(roots)
        return cls(owners[kept][order], roots[order], own[kept][order])

    def forms(self, known: "_Cuts", endings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each of these words with each `known` one that differs from it by a pair of `endings`."""
        own, its = _equal_pairs(self.roots, known.roots)
        is_form = is_among(self.endings[own] ^ known.endings[its], np.sort(endings[::2] ^ endings[1::2]))
        return self.words[own[is_form]], known.words[its[is_form]]


@kernel
def _hashes(
    letters: np.ndarray, starts: np.ndarray, stops: np.ndarray, holes: np.ndarray | None = None
) -> np.ndarray:
    """Return the hash of the letters from each start to its stop, without any that is at its hole."""
    hashes = np.zeros(len(starts), np.uint64)
    for row in range(len(starts)):
        for place in range(starts[row], stops[row]):
            if holes is None or place != holes[row]:
                hashes[row] = extend_hash(hashes[row], letters[place])
    return hashes


def _with_one_left_out(words: Rows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the long words among `rows`, each with its hash and that without each letter from the third."""
    lengths = np.diff(words.offsets)
    rows = rows[(lengths[rows] >= _SHORTEST_MISTYPED) & (lengths[rows] < _LONGEST_MISTYPED)]
    owners = np.repeat(rows, lengths[rows] - 1)
    holes = concatenated_ranges(words.offsets[rows] + 2, lengths[rows] - 1)
    return owners, _hashes(words.values, words.offsets[owners], words.offsets[owners + 1], holes)


@kernel
def _n_common(words: Rows, pairs: np.ndarray) -> np.ndarray:
    """Return for each pair of words the number of letters that they start with alike."""
    counts, (offsets, letters) = np.zeros(len(pairs), np.int64), words
    for row, (one, other) in enumerate(pairs):
        a, b = offsets[one], offsets[other]
        while a < offsets[one + 1] and b < offsets[other + 1] and letters[a] == letters[b]:
            a, b = a + 1, b + 1
        counts[row] = a - offsets[one]
    return counts


def _differences(words: Rows, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each pair of words the hashes of the endings that they differ in, and if those are short."""
    n_common = _n_common(words, pairs)
    cuts, stops = words.offsets[pairs] + n_common[:, None], words.offsets[pairs + 1]
    endings = _hashes(words.values, cuts.ravel(), stops.ravel()).reshape(-1, 2)
    return endings, 2 * (stops - cuts).max(axis=1) < n_common + 2


def _shown_pairs(bags: _Bags, words: Sequence[str]) -> np.ndarray:
    """Return the pairs of words that start alike and are in the names of one concept, as sorted numbers."""
    order = np.array(sorted(range(n := len(words)), key=words.__getitem__))
    starts = hashes_of(characters_of([word[:_SHORTEST_ROOT] for word in words]))
    concepts, used = np.divmod(bags.uses, n)
    concepts, ranks = np.divmod(np.sort(concepts * n + np.argsort(order)[used]), n)
    groups, pairs = concepts.view(np.uint64) + starts[used := order[ranks]], []
    for gap in (1, 2, 3):
        first = np.flatnonzero(groups[gap:] == groups[:-gap])
        one, other = np.sort([used[first], used[first + gap]], axis=0)
        pairs.append(one * n + other)
    return distinct(np.concatenate(pairs))


def learn_families(words: Sequence[str], names: Rows, concepts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each word's family, its number of concepts, and the pairs of endings that make forms.

    A family has the number of its commonest word. The endings are hashes, with each pair in two places.
    """
    bags, letters, n = _Bags(names, concepts, len(words)), characters_of(words), len(words)
    offsets, own = characters_of([ending for pair in _USUAL_ENDINGS for ending in pair])
    usual, shown = _hashes(own, offsets[:-1], offsets[1:]).reshape(-1, 2), _shown_pairs(bags, words)
    endings, is_close = _differences(letters, np.column_stack(np.divmod(shown, n)))
    _, firsts, counts = np.unique(endings[:, 0] ^ endings[:, 1], return_index=True, return_counts=True)
    fewest = max(_FEWEST_ROOTS, _LEAST_ROOTS * len(shown))
    tried = np.append(usual, endings[firsts[counts >= fewest]])
    ones, others = (cuts := _Cuts.of(letters, tried)).forms(cuts, tried)
    numbers = distinct(np.append(shown[is_close], (ones * n + others)[ones < others]))
    pairs, is_shown = np.column_stack(np.divmod(numbers, n)), is_among(numbers, shown)

    # Two endings make forms if concepts have both more often than they tell two concepts apart.
    endings, is_close = _differences(letters, pairs)
    has_contrast = np.bincount(bags.contrasts(*pairs.T)[0], minlength=len(pairs)) > 0
    endings, is_apart = np.concatenate([usual, endings]), has_contrast & ~is_shown
    _, firsts, kinds = np.unique(endings[:, 0] ^ endings[:, 1], return_index=True, return_inverse=True)
    kinds, is_usual = kinds[len(usual) :], firsts < len(usual)
    n_pairs, n_shown, n_apart = (np.bincount(kinds, w, len(firsts)) for w in (None, is_shown, is_apart))
    makes_forms = n_shown >= np.maximum(2 * n_apart, np.maximum(_LEAST_SHOWN * n_pairs, fewest) * ~is_usual)
    is_kept = (makes_forms[kinds] & ~is_apart) | (is_close & is_shown & ~has_contrast)

    # Each word joins its commonest form, so that no chain of rare words ties two common ones.
    ranks = np.argsort(order := np.argsort(-bags.n_concepts, kind="stable"))
    joined, heads = ranks[pairs[is_kept]], np.arange(n)
    np.minimum.at(heads, joined.max(axis=1), joined.min(axis=1))
    while (heads != heads[heads]).any():
        heads = heads[heads]
    return order[heads[ranks]].astype(np.int32), bags.n_concepts, endings[firsts[makes_forms]].ravel()


def _endings_of(one: str, other: str) -> tuple[str, str]:
    """Return what is left of two words after their common start."""
    n_common = 0
    while n_common < len(one) and one[n_common] == other[n_common : n_common + 1]:
        n_common += 1
    return one[n_common:], other[n_common:]


def is_usual_form(one: str, other: str) -> bool:
    """Return whether two plain words differ as "ataxia" and "ataxic" do, and not as "acid" and "acidosis"."""
    return _endings_of(min(one, other), max(one, other)) in _USUAL_ENDINGS


class KnownWords:
    """Finds the word of a dictionary that another word is, or is a form or a misspelling of."""

    def __init__(
        self, words: list[str], n_concepts: np.ndarray, endings: np.ndarray, symbols: np.ndarray
    ) -> None:
        """Take a dictionary's plain `words`, what `learn_families` gave for them, and those in capitals."""
        # The plain word of "EGGS" keeps its S, as only a dictionary shows that it is no symbol like KRAS.
        short = {number for number, word in enumerate(words) if 2 < len(word) < LONGEST_SYMBOL}
        plurals = {f"{words[n]}s": n for n in short.difference(symbols.tolist()) if words[n][-1] not in "siu"}
        self.words, self.numbers = words, plurals | {word: number for number, word in enumerate(words)}
        self._n_concepts, self._endings = n_concepts, endings
        self._starts = {word[:_SHORTEST_PART] for word in words}
        self._cuts = _Cuts.of(letters := characters_of(words), endings)
        owners, hashes = _with_one_left_out(letters, np.flatnonzero(list(map(str.isalpha, words))))
        order = np.argsort(hashes)
        self._near_hashes, self._near_words = hashes[order], owners[order].astype(np.int32)

    def _is_typing_error(self, typed: str, meant: str) -> bool:
        """Return whether one letter was added, left out or changed, or two were swapped, inside a word.

        A change at the end makes another word, as in "chloride" and "chlorite", unless it sounds the same.
        Nor is "diethylamine" an error for "dimethylamine", as "ethyl" starts words too.
        """
        one, other = _endings_of(typed, meant)
        if len(one) >= _SHORTEST_PART and one[:_SHORTEST_PART] in self._starts:
            return False
        if len(one) != len(other):
            return bool(one[1:] == other != "" or other[1:] == one != "")
        if one[1:] == other[1:]:
            letters = {one[:1], other[:1]}
            return letters in _SOUND_ALIKE or len(one) > (5 if letters <= _VOWELS else 3)
        return one[2:] == other[2:] and one[:2] == other[1::-1]

    def find(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the known word that each stands for or -1, whether as a form, and whether by an error."""
        found = np.fromiter(map(self.numbers.get, words, repeat(-1)), np.int32, len(words))
        unknown = np.flatnonzero(found < 0)
        letters = characters_of(typed := [words[place] for place in unknown.tolist()])
        rows, forms = _Cuts.of(letters, self._endings).forms(self._cuts, self._endings)
        is_form, is_mistyped = np.zeros((2, len(words)), bool)
        is_form[unknown[rows]] = True
        owners, hashes = _with_one_left_out(letters, np.flatnonzero(~is_form[unknown]))
        own, its = _equal_pairs(hashes, self._near_hashes)
        pairs = zip(owners[own].tolist(), self._near_words[its].tolist(), strict=True)
        is_error = np.array([self._is_typing_error(typed[row], self.words[n]) for row, n in pairs], bool)
        is_mistyped[unknown[owners[own[is_error]]]] = True
        rows, meant = (
            np.append(rows, owners[own[is_error]]),
            np.append(forms, self._near_words[its[is_error]]),
        )
        commonest_last = np.lexsort((meant, self._n_concepts[meant]))
        found[unknown[rows[commonest_last]]] = meant[commonest_last]
        return found, is_form, is_mistyped


class Substitutes(NamedTuple):
    """Holds, for each family, those that the synonyms of concepts have in its place."""

    families: Rows  # the strongest first
    costs: np.ndarray  # for each of those: minus the logarithm of the chance that it keeps the concept


def _logits(
    n_both: np.ndarray, n_own: np.ndarray, n_other: np.ndarray, n_against: np.ndarray | int
) -> np.ndarray:
    """Return the logit that one word may stand for another, given the numbers of concepts that show each."""
    return (
        1.3
        + 1.4 * np.log(n_both)
        - 0.45 * np.log(n_own)
        - 0.15 * np.log(n_other)
        - 2.5 * np.log1p(n_against / n_both)
    )


def learn_substitutes(
    names: Rows, concepts: np.ndarray, is_word: np.ndarray, parents: Rows
) -> tuple[Substitutes, np.ndarray]:
    """Return the substitutes that names of families show, among the families that are ordinary words.

    Two are substitutes if names that differ only in them are mostly of one concept, like "renal cyst" and
    "kidney cyst". "Dominant" and "recessive" are not.

    Also return how readily each family is left out, from 0 to 1.
    """
    bags, nothing = _Bags(names, concepts, len(is_word)), len(is_word)
    is_compared = is_word[bags.names.values] & (np.diff(bags.names.offsets) > 1)[bags.rows]
    rows, words = bags.rows[is_compared], bags.names.values[is_compared]
    swaps = count_swaps(
        np.append(bags.concepts[rows], bags.concepts),
        np.append(bags.keys[rows] - bags.hashes[words], bags.keys),
        np.append(words, np.full(len(bags.keys), nothing)),
        nothing + 1,
    )
    ones, others, counts = swaps[:, (swaps[0] < swaps[1]) & ((swaps[1] < nothing) | (swaps[2] > 1))]
    n_uses = np.append(bags.n_concepts, 1)
    of_rarer, of_commoner = np.sort([n_uses[ones], n_uses[others]], axis=0)
    is_likely = _logits(counts, of_rarer, of_commoner, 0) > 0
    ones, others, counts = (own[is_likely | (others == nothing)] for own in (ones, others, counts))
    pairs, (firsts, seconds) = bags.contrasts(ones, others)
    agreement = counts / (counts + np.bincount(pairs, minlength=len(ones)))
    is_optional = (others == nothing) & (agreement > 0.5)
    optional = np.bincount(ones, is_optional * agreement**2 * counts / (n_uses[ones] + _DOUBT), nothing)
    # That a "septal defect" is a kind of "septal abnormality" does not speak against reading it as one.
    n_against = [
        np.bincount(pairs, ~are_kinds_of(parents, *own), len(ones))
        for own in ((firsts, seconds), (seconds, firsts))
    ]
    ones, others = np.append(ones, others), np.append(others, ones)
    logits = _logits(np.tile(counts, 2), n_uses[ones], n_uses[others], np.concatenate(n_against))
    logits -= np.log(max(1, len(bags.keys) / (_FEW_SYNONYMS * len(distinct(bags.concepts)) + 1)))
    kept = np.flatnonzero((logits > 0) & (np.maximum(ones, others) < nothing))
    kept = kept[np.lexsort((-logits[kept], ones[kept]))]
    kept = kept[np.arange(len(kept)) - np.searchsorted(ones[kept], ones[kept]) < MOST_SUBSTITUTES]
    families = Rows.grouped(ones[kept], others[kept].astype(np.int32), nothing)
    return Substitutes(families, np.log1p(np.exp(-logits[kept])).astype(np.float32)), optional
