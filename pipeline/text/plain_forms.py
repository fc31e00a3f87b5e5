"""When two words or names are equal, in steps from exact to loose.

`uniform` ignores how a text was typeset, and `fold` case and accents too. `plain_forms` gives all the steps
for a name. A linker's folder stores their hashes, so a change here needs a new version of its format.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import regex

from pipeline.text.characters import without_invisible

_STANDS_FOR = {
    "'": "‘’‚‛′‵´ʹʻʼ׳",
    '"': "“”„‟″‶ʺ״",
    "-": "‐‑‒–−⁃﹣־",
    " ": "\xa0\u2002\u2003\u2007\u2008\u2009\u200a\u202f",
    "\u0627": "\u0622\u0623\u0625\u0671",  # alef, with madda, hamza or wasla
    "\u0648": "\u0624",  # waw, with hamza
    "\u064a": "\u0626\u0649\u06cc",  # yeh: with hamza, without dots, and Persian
    "\u0643": "\u06a9",  # kaf, and the Persian one
    "\u0647": "\u0629\u06c0\u06c1",  # heh: teh marbuta, with hamza, and the Urdu one
    "\u05d5\u05d5": "\u05f0",  # the three Hebrew ligatures
    "\u05d5\u05d9": "\u05f1",
    "\u05d9\u05d9": "\u05f2",
    **{str(digit): chr(0x660 + digit) + chr(0x6F0 + digit) for digit in range(10)},  # Arabic and Persian
}
_PLAIN_CHARACTERS = {ord(variant): plain for plain, variants in _STANDS_FOR.items() for variant in variants}
# Ligatures, the shapes that a letter takes by its place in a word, and full and half widths.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdf9\ufe70-\ufefc\uff01-\uffee]+")
_OPTIONAL_MARKS = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"  # Hebrew points and accents
    "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed\u08d3-\u08ff"  # Arabic
    "\u034f\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # these only choose among the glyphs of one character
)
# In Cyrillic only the marks of stress and the dots of ё are optional: й, ї and ѓ are letters of their own.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}])[\u0300-\u036f]+|(?<=[аеиоуыэюяіє]\u0308?)[\u0300\u0301]|(?<=е)\u0308"
)
_WITHOUT_STROKES = str.maketrans("øłđħı", "oldhi")

# C++ is not C, nor CD4- CD4, nor 3' 3, nor >3 3. A hyphen that joins nothing to what is before is a minus.
_SIGN = r"""[+#]+|-(?=\s*(?:$|[)/]))|(?<=[\d/])-(?=\s)|(?<=\d)['"]+|\([RSEZrsez]\)(?=-)"""
_SIGN += r"|(?<!-)[<>≤≥]=?(?= ?\d)"
_WORD = regex.compile(rf"([\p{{L}}\p{{M}}]+|\p{{N}}+|[\p{{So}}±]|{_SIGN})(?=(\d?))")
_ASCII_WORD = re.compile(rf"([A-Za-z]+|[0-9]+|{_SIGN})(?=(\d?))")
_GREEK_LETTER = regex.compile(r"(?<!\p{Greek})[α-ωΑ-Ω](?!\p{Greek})")
_POSSESSIVE = re.compile(r"'[sS]\b")
_NEGATION = re.compile(r"\b[Nn]on ?[- ] ?(?=[^\W\d])")
_SPACES = re.compile(r"(?<!\d) | (?!\d)")  # but for one that parts two numbers
_NUMERALS = "i ii iii iv v vi vii viii ix - xi xii xiii xiv xv xvi xvii xviii xix"  # x is a letter
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth"
_NUMBERS = {w: str(n) for ws in (_NUMERALS, _ORDINALS) for n, w in enumerate(ws.split(), 1) if w != "-"}
_SUBTYPE = re.compile("(i{1,3}|iv)([a-d])")
# As in "glasses", "boxes", "peaches" but not "headaches", "viruses" and "cats".
_PLURAL = re.compile(r"(?:(?<=ss|sh)|(?<=..x)|(?<=ch)(?<![^eo]ach)|(?<=..[nrt]us))es$|(?<=[^siu])s$")
_WITH_S = """ache auntie avalanche beanie birdie bookie brasserie brioche brownie budgie calorie cliche collie
    cookie creche freebie genie goalie hippie hoodie junkie kilocalorie magpie movie necktie niche patisserie
    pie pixie prairie quiche rookie selfie smoothie sortie tie tranche veggie zombie"""
_WITH_ES = """alias atlas avocado bias buffalo bus canvas cargo chili chilli domino echo embargo gas hero iris
    lens mango mosquito potato tomato tornado torpedo veto volcano"""
_WITH_VES = "bookshelf calf dwarf elf half hoof leaf loaf scarf sheaf shelf thief wharf wolf"
_IRREGULAR = """child/children child/childrens foot/feet goose/geese knife/knives louse/lice midwife/midwives
    mouse/mice tooth/teeth wife/wives woman/women woman/womens"""
_SINGULARS = {  # of the plurals that the rules would get wrong
    **{f"{word}s": word for word in _WITH_S.split()},
    **{f"{word}es": word for word in _WITH_ES.split()},
    **{f"{word[:-1]}ves": word for word in _WITH_VES.split()},
    **{plural: word for word, plural in (pair.split("/") for pair in _IRREGULAR.split())},
}
_AMERICAN = {"ae": "e", "oe": "e", "sulph": "sulf", "our": "or", "re": "er"}
_BRITISH = re.compile("ae|oe(?!$)|sulph|our$|re$(?<=centre|goitre|heatre)|re$(?<=fibre|metre|litre|titre)")
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu omicron pi rho sigma tau"
GREEK_NAMES = f"{_GREEK} upsilon phi chi psi omega".split()
LETTERS = frozenset([*"abcdefghijklmnopqrstuvwxyz", *GREEK_NAMES])
LONGEST_SYMBOL = 5  # letters, of a word in capitals that is no ordinary word


def uniform(text: str) -> str:
    """Return the text in NFC with plain apostrophes, quotes and hyphens, and nothing invisible. Case stays.

    Arabic, Hebrew and Persian lose their optional marks, and each letter and digit has one form.
    """
    if text.isascii():
        return text
    text = _PRESENTATION_FORMS.sub(lambda run: unicodedata.normalize("NFKC", run[0]).replace(" ", ""), text)
    text = unicodedata.normalize("NFC", without_invisible(text))
    return _OPTIONAL_MARKS.sub("", text).translate(_PLAIN_CHARACTERS)


def fold(text: str) -> str:
    """Return the `uniform` text in lower case, without Latin and Greek accents, and with ² as 2."""
    if text.isascii():
        return text.lower()
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", uniform(text)).casefold())
    return uniform(text.translate(_WITHOUT_STROKES))


class PlainForms(NamedTuple):
    """Holds a name in steps from exact to loose. Two names are as equal as the first step that they share."""

    exact: str
    cased: str  # `uniform`, without spaces, as a corpus of words has lost those
    folded: str  # also without case, accents and punctuation
    ordered: str  # its plain words, joined: "Tumours of Type II" gives "tumortype2"
    words: tuple[str, ...]  # its distinct plain words, whose order does not count at this step
    marks: str  # its words from the first number or sign to the last, and any "non". Other marks, other thing


@lru_cache(1 << 17)
def _plain(written: str, next_digit: str) -> tuple[str, tuple[str, ...]]:
    """Return a word folded, and as plain words: a numeral in digits, or else singular and in US spelling."""
    word = folded = fold(written)
    if word in _NUMBERS:
        return folded, (_NUMBERS[word],)
    if subtype := _SUBTYPE.fullmatch(word):
        return folded, (_NUMBERS[subtype[1]], subtype[2])
    if next_digit or (written.isupper() and len(word) <= LONGEST_SYMBOL and word[-1:] == "s"):
        return folded, (word,)  # KRAS is not several KRA
    if len(word) > 2 and written[:-1].isupper() and written[-1] == "s":
        return folded[:-1], (word[:-1],)
    if len(word := _SINGULARS.get(word, word)) > 3 and word[-1] == "s":
        word = word[:-3] + "y" if word.endswith("ies") else _PLURAL.sub("", word)
    if len(word) > 4:
        word = _BRITISH.sub(lambda found: _AMERICAN[found[0]], word)
    return folded, () if word in ("", "of", "the") else (word,)


def _letter_name(letter: re.Match[str]) -> str:
    """Return a Greek letter as a word of its own: β as " beta "."""
    return f" {unicodedata.name(letter[0]).split()[-1].lower().replace('lamda', 'lambda')} "


def _plain_parts(text: str) -> list[tuple[str, tuple[str, ...]]]:
    """Return `_plain` of each word of a `uniform` text."""
    if "'" in text:
        text = _POSSESSIVE.sub("", text)
    if " " in text and text.isupper():  # so its capitals mark no symbol
        text = text.lower()
    if "on" in text:
        text = _NEGATION.sub("non", text)
    if text.isascii():
        found = _ASCII_WORD.findall(text)
    else:
        found = _WORD.findall(_GREEK_LETTER.sub(_letter_name, unicodedata.normalize("NFKC", text)))
    return list(starmap(_plain, found))


def plain_forms(name: str) -> PlainForms:
    """Return the forms of a name. One that has no plain word, like "??" or "The", is its own word."""
    plain = _plain_parts(tidy := " ".join(uniform(name).split()))
    words = [word for _, own in plain for word in own] or fold(tidy).split()
    folded, distinct = " ".join([word for word, _ in plain] or words), tuple(dict.fromkeys(words))
    if (ordered := "".join(words)).isalpha() and "non" not in ordered:
        return PlainForms(name, tidy.replace(" ", ""), folded.replace(" ", ""), ordered, distinct, "")
    places = [
        place
        for place, (before, word) in enumerate(zip(["", *words], words, strict=False))
        if not word[0].isalpha() or (word in LETTERS and before.isdigit())
    ]
    marks = (words[places[0] : places[-1] + 1] if places else []) + ["non" for w in words if w[:3] == "non"]
    cased, folded, ordered = (_SPACES.sub("", spaced) for spaced in (tidy, folded, " ".join(words)))
    return PlainForms(name, cased, folded, ordered, distinct, " ".join(marks))


def plain_words(word: str) -> Sequence[str]:
    """Return the plain words of one `uniform` word, with any repeats: "H2O2" has four."""
    if word.isascii() and word.isalpha():
        lower = word.lower()
        may_change = len(word) < 5 or lower[-1] == "s" or lower in _NUMBERS or lower in _SINGULARS
        if may_change or _BRITISH.search(lower):
            return _plain(word, "")[1] or (lower,)
        return (lower,)
    return [plain for _, own in _plain_parts(word) for plain in own] or fold(word).split()
