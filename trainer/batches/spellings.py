"""What a model reads of a word beside its pieces: its shape, hashed character n-grams, bytes or fixed vector.

Saved models depend on these very shapes and hashes, so a change here needs a new setting.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Generic, NamedTuple

import numpy as np

from pipeline.arrays.compiled import kernel
from pipeline.arrays.hashing import extend_hash
from pipeline.arrays.ragged import concatenated_ranges, offsets_of
from pipeline.graph.pieces import PieceSplitter
from pipeline.text.spans import Array
from pipeline.text.words import Words, code_points
from trainer.settings.schema import Settings

# Of a longer word, this many are read at each end.
_EDGE_BYTES, _EDGE_CHARACTERS = 12, 20
N_SHAPES = 2**6 * 4


@lru_cache(1 << 16)
def word_shape(word: str) -> int:
    """Return a word's shape class, below `N_SHAPES`.

    It codes the length, and whether capitals, small letters and digits occur first and after that.
    """
    kinds = [
        any(map(test, part))
        for part in (word[:1], word[1:])
        for test in (str.isupper, str.islower, str.isdigit)
    ]
    return 4 * sum(kind << place for place, kind in enumerate(kinds)) + min(len(word[1:]), 3)


def _shapes(words: list[str]) -> np.ndarray:
    """Return the shape class of each word."""
    return np.fromiter(map(word_shape, words), np.int64, len(words))


def shapes_of(words: Words) -> np.ndarray:
    """Return the shape class of each word."""
    return words.vocabulary.once(_shapes)[words.ids]


def _of_distinct_words(words: Words, values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the values and lengths of the vocabulary's rows that `words` uses, and each word's row."""
    distinct, places = np.unique(words.ids, return_inverse=True)
    lengths = offsets[distinct + 1] - offsets[distinct]
    return values[concatenated_ranges(offsets[distinct], lengths)], lengths, places


class Spellings(NamedTuple, Generic[Array]):
    """The shape and fixed vector of each word of a batch, and the bytes of each distinct one."""

    shapes: Array  # (n_words,)
    vector_rows: Array  # (n_words,) 0 for a word that has no vector
    bytes: Array  # (n_bytes in all,) of UTF-8, so that none is unknown
    n_bytes: np.ndarray  # (n_distinct,)
    places: Array  # (n_words,) each word among the distinct ones


def _bytes(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes that are read of all `words`, and where each word's start."""
    spelled = [word.encode() or b" " for word in words]
    spelled = [b if len(b) <= 2 * _EDGE_BYTES else b[:_EDGE_BYTES] + b[-_EDGE_BYTES:] for b in spelled]
    return np.frombuffer(b"".join(spelled), np.uint8).astype(np.int64), offsets_of(map(len, spelled))


class Speller:
    """Makes `Spellings`. `vocabulary` lists the words that have a fixed vector."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.vocabulary = vocabulary
        self._rows = {word: row for row, word in enumerate(vocabulary, start=1)}

    def _vector_rows(self, words: list[str]) -> np.ndarray:
        """Return the row of each word's fixed vector, or else of that of its lower case, or else 0."""
        return np.array([self._rows.get(word) or self._rows.get(word.lower(), 0) for word in words], np.int64)

    def __call__(self, words: Words) -> Spellings:
        """Return the spellings of `words`."""
        once = words.vocabulary.once
        rows = once(self._vector_rows)[words.ids]
        return Spellings(shapes_of(words), rows, *_of_distinct_words(words, *once(_bytes)))


class HashedSpellings(NamedTuple, Generic[Array]):
    """The grams and pieces of each distinct word of a batch, and each word's shape and spacing."""

    rows: Array  # (n_grams,) in the encoder's table
    offsets: Array  # (n_distinct + 1,) where each distinct word's rows start
    places: Array  # (n_words,) each word among the distinct ones
    shapes: Array  # (n_words,)
    spacing: Array  # (n_words,)
    n_sentences: int
    pieces: tuple[Array, Array] | None  # as `rows` and `offsets` are, in the table of pretrained vectors
    is_unseen: Array | None = None  # (n_words,) in training: whether a word stands in for a new one


@kernel
def _hash_characters(characters: np.ndarray, first: int, stop: int, kind: int) -> np.uint64:
    """Return the hash of `characters[first:stop]`, which differs for each `kind` of gram."""
    state = extend_hash(np.uint64(0), kind)
    for place in range(first, stop):
        state = extend_hash(state, characters[place])
    return state


@kernel
def _hash_grams(characters: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of each word's grams, and where each word's hashes start.

    `characters` holds each word twice, from `starts`: as it is, and then in lower case between two spaces.
    Its grams are both of those, the first and last 3 characters of the second, and all its 3- and 4-grams.
    """
    hashes = np.empty(2 * len(characters) + 2 * len(starts), np.uint64)
    offsets, count = np.zeros(len(starts) // 2 + 1, np.int64), 0
    for word in range(len(offsets) - 1):
        cased, first, stop = starts[2 * word], starts[2 * word + 1], starts[2 * word + 2]
        hashes[count] = _hash_characters(characters, cased, first, 0)
        hashes[count + 1] = _hash_characters(characters, first, stop, 1)
        hashes[count + 2] = _hash_characters(characters, first, min(first + 3, stop), 2)
        hashes[count + 3] = _hash_characters(characters, max(first, stop - 3), stop, 2)
        count += 4
        for length in range(3, 5):
            for place in range(first, stop - length + 1):
                hashes[count] = _hash_characters(characters, place, place + length, length)
                count += 1
        offsets[word + 1] = count
    return hashes[:count], offsets


def _clipped(words: list[str]) -> list[str]:
    """Return `words`, of a very long one only its two ends."""
    edge = _EDGE_CHARACTERS
    return [word if len(word) <= 2 * edge else word[:edge] + word[-edge:] for word in words]


class SpellingHasher:
    """The `EncoderInputMaker` of the spelling encoder. One with piece vectors needs their tokenizer."""

    def __init__(self, settings: Settings, tokenizer_json: str | None = None) -> None:
        self.piece_splitter = PieceSplitter(tokenizer_json, unknown_id=0) if tokenizer_json else None
        self._n_rows, self._reads_spacing = settings.spelling_rows, settings.spacing

    def count_pieces(self, words: Words) -> np.ndarray:
        """Return the number of words in each sentence, as this encoder gives a word one step."""
        return words.n_words

    def gram_rows(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of all words' grams in the encoder's table, and where each word's rows start."""
        forms = [form for word in _clipped(words) for form in (word, f" {word.lower()} ")]
        hashes, offsets = _hash_grams(code_points("".join(forms)), offsets_of(map(len, forms)))
        return (hashes % np.uint64(self._n_rows)).astype(np.int64), offsets

    def piece_rows(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of all words' pieces among the pretrained vectors, and where each word's start."""
        assert self.piece_splitter
        spaced = [f" {word}" for word in _clipped(words)]  # as RoBERTa's pieces mark a word's start so
        return self.piece_splitter.split([spaced])[:2]

    def spacing(self, words: Words) -> np.ndarray:
        """Return each word's class of spacing, which is always "not known" if the model reads none."""
        return words.spacing if self._reads_spacing else np.zeros_like(words.ids)

    def __call__(self, words: Words) -> HashedSpellings[np.ndarray]:
        """Return the hashed grams, pieces, shapes and spacing of `words`."""
        rows, lengths, places = _of_distinct_words(words, *words.vocabulary.once(self.gram_rows))
        grams, pieces = (rows, offsets_of(lengths), places), None
        if self.piece_splitter:
            rows, lengths, _ = _of_distinct_words(words, *words.vocabulary.once(self.piece_rows))
            pieces = rows, offsets_of(lengths)
        return HashedSpellings(*grams, shapes_of(words), self.spacing(words), len(words.n_words), pieces)
