"""Words → *tokens*, which is how the matcher reads both a text and a dictionary's names.

A token is a plain word. "CD4" has two, and "of", "the", "in" and punctuation only make a *gap* between two.
"""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import chain, count
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pipeline.arrays.compiled import kernel
from pipeline.arrays.ragged import Rows, offsets_of
from pipeline.text.plain_forms import plain_words, uniform
from pipeline.text.words import Words

# What parts a token from the one before. Of several, the last in this order counts.
JOINED, SPACE, OF, IN, COMMA, MARK, START = range(7)
LOWER, TITLE, CAPITALS = range(3)  # the shapes of words
_GAPS = {"-": JOINED, "'": JOINED, "of": OF, "the": OF, "in": IN, ",": COMMA, "/": COMMA}
# The roles of some words.
OPENING, CLOSING, PAUSE, PREPOSITION, SLASH, POINT, _HYPHEN, _APOSTROPHE, _S = range(1, 10)
_ROLES = {"(": OPENING, "[": OPENING, ")": CLOSING, "]": CLOSING, ",": PAUSE, ";": PAUSE, "-": _HYPHEN}
_ROLES |= {"'": _APOSTROPHE, "s": _S, "/": SLASH, ".": POINT} | dict.fromkeys(
    ("of", "in", "for", "on", "with"), PREPOSITION
)
# These make "stenosis", "nevus" and "adenomata" equal to what their other number gives.
_ENDING = re.compile(r"(?<=...[oye]s)is$|(?<=..oma)ta$|(?<=..[^o])us$")
_OTHER_ENDINGS = {"is": "e", "us": "i", "ta": ""}
_LETTERS_OF_A_SIGN = 3  # that a character of a script with no case counts for


class Tokens(NamedTuple):
    """Holds an entry for each token of some words."""

    ids: np.ndarray  # of its plain word
    words: np.ndarray  # the number of its word
    shapes: np.ndarray
    gaps: np.ndarray
    n_letters: np.ndarray  # of its word, if it is that word's first token


class _Spellings(NamedTuple):
    """Holds what the matcher needs of each distinct word."""

    plain: Rows  # the numbers of its plain words
    gaps: np.ndarray  # that it makes, if it has no plain word
    shapes: np.ndarray
    n_letters: np.ndarray
    roles: np.ndarray


@lru_cache(1 << 17)
def spelling_of(word: str) -> tuple[tuple[str, ...], bytes]:
    """Return a word's plain words, and a byte each for its gap, shape, number of letters and role."""
    lower = (word := uniform(word)).lower()
    role = _ROLES.get(lower, 0)
    if lower in _GAPS or not (word.isalnum() or word in ("+", "#") or any(map(str.isalnum, word))):
        return (), bytes((_GAPS.get(lower, MARK), LOWER, 0, role))
    shape = LOWER if word == lower else TITLE if word[1:].islower() else CAPITALS
    plain: list[str] = []
    for part in plain_words(word[:-1] if word.endswith("ae") and len(word) > 5 else word):
        if part.endswith(("is", "us", "ta")):
            part = _ENDING.sub(lambda ending: _OTHER_ENDINGS[ending[0]], part)
        plain += ["non", part[3:]] if part.startswith("non") and len(part) > 6 else [part] * (part != "in")
    n_letters = len(word) if word.isalpha() else sum(map(str.isalpha, word))
    n_letters *= _LETTERS_OF_A_SIGN if lower == word.upper() else 1
    return tuple(plain), bytes((SPACE if plain else MARK, shape, min(n_letters, 100), role))


def _spellings(words: list[str]) -> tuple[_Spellings, list[str]]:
    """Return the spellings of distinct words, and the plain words that those number. The first is a minus."""
    spellings, numbers = list(map(spelling_of, words)), defaultdict(count(1).__next__, {"-": 0})
    plain = list(map(itemgetter(0), spellings))
    ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(plain)), np.int32)
    columns = np.frombuffer(b"".join(map(itemgetter(1), spellings)), np.int8).reshape(-1, 4).T.copy()
    return _Spellings(Rows(offsets_of(map(len, plain)), ids), *columns), list(numbers)


def roles_of(words: Words) -> np.ndarray:
    """Return the role of each of `words`, like `OPENING`, or 0."""
    return words.vocabulary.once(_spellings)[0].roles[words.ids]


def shapes_of(words: Words) -> np.ndarray:
    """Return the shape of each of `words`."""
    return words.vocabulary.once(_spellings)[0].shapes[words.ids]


@kernel
def _tokens(
    spellings: _Spellings, ids: np.ndarray, touches: np.ndarray, offsets: np.ndarray, has_text: np.ndarray
) -> Tokens:
    """Return the tokens of the words `ids`, whose sentences start at `offsets`."""
    (firsts, plain), word_gaps, word_shapes, word_letters, roles = spellings
    room = 0
    for word in ids:
        room += max(1, firsts[word + 1] - firsts[word])
    own, owners, n = np.zeros(room, np.int32), np.empty(room, np.int64), 0
    shapes, gaps, n_letters = np.zeros(room, np.int8), np.zeros(room, np.int8), np.zeros(room, np.int8)
    for sentence, is_raw in enumerate(has_text):
        first, stop, gap = offsets[sentence], offsets[sentence + 1], START
        for place in range(first, stop):
            word, is_touching, is_inner = ids[place], is_raw and touches[place], place + 1 < stop
            gap = max(gap, word_gaps[word] if word_gaps[word] > SPACE else JOINED if is_touching else SPACE)
            n_tokens = firsts[word + 1] - firsts[word]
            if roles[word] == _HYPHEN and is_inner and roles[ids[place + 1]] == CLOSING:  # as in (-)-menthol
                owners[n], gaps[n], gap, n = place, gap, JOINED, n + 1
            elif roles[word] == _HYPHEN and is_raw and not (is_touching or (is_inner and touches[place + 1])):
                gap = max(gap, MARK)  # a dash
            elif roles[word] == _S and place > first and roles[ids[place - 1]] == _APOSTROPHE:
                n_tokens *= is_raw and not is_touching
            for token in range(n_tokens):
                own[n], owners[n], shapes[n] = plain[firsts[word] + token], place, word_shapes[word]
                gaps[n], n_letters[n], gap, n = gap, word_letters[word] * (token == 0), JOINED, n + 1
    return Tokens(own[:n], owners[:n], shapes[:n], gaps[:n], n_letters[:n])


def tokens_of(words: Words) -> tuple[Tokens, list[str]]:
    """Return the tokens of `words`, and the distinct plain words that they number."""
    spellings, plain = words.vocabulary.once(_spellings)
    ids = words.ids.astype(np.int64, copy=False)
    return _tokens(spellings, ids, words.touches, words.sentence_offsets, words.has_text), plain
