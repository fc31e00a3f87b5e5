"""Finds a dictionary's names in text, with no training: `Words` in, and `NameMatches` out.

The search gives *hits*. Each gets named features, which say how it differs from its name and how often such a
name is meant, and those give its probability. Then a document's short forms take over from their long forms.
"""

from functools import lru_cache

import numpy as np

from pipeline.arrays.hashing import build_table
from pipeline.arrays.ragged import range_sums
from pipeline.linking.abbreviations import initials_of
from pipeline.linking.defined_forms import (
    COMMON_ENDING,
    spelled,
    with_defined_forms,
    with_list_members,
    with_modifiers,
)
from pipeline.linking.lexicon import Lexicon
from pipeline.linking.matches import (
    NO_MATCHES,
    THRESHOLD,
    WEIGHTS,
    Features,
    NameMatches,
    feature_table,
    probabilities_of,
)
from pipeline.linking.name_list import (
    ALTERNATIVE,
    LONGEST_COMMON_WORD,
    UNQUALIFIED,
    VERY_COMMON_ENDING,
    WITHOUT_LAST,
    NameList,
)
from pipeline.linking.name_search import ADJECTIVE, FORM, NUMBER, SMALL, Text, read_text, search
from pipeline.linking.tokens import (
    CAPITALS,
    COMMA,
    IN,
    JOINED,
    LOWER,
    MARK,
    OF,
    POINT,
    SPACE,
    START,
    TITLE,
    roles_of,
    spelling_of,
    tokens_of,
)
from pipeline.linking.variants import KnownWords, are_kinds_of, is_usual_form
from pipeline.text.plain_forms import LONGEST_SYMBOL, fold
from pipeline.text.spans import Spans
from pipeline.text.splitter import WordSplitter
from pipeline.text.words import Words

_LEAST_PROBABILITY = 0.02  # of a match that is returned
_SHORTEST_MISTYPED = 10  # letters
_NAMES_TRIED, _CACHED_NAMES = 50, 1 << 14
_ARTICLES = frozenset({"a", "an"})
_FUNCTION_WORDS = frozenset(
    "about after again along also among both each even ever here just least many more most much never none "  # noqa: SIM905
    "once only other over same since some still such than that then there they this under very well were "
    "what when where while will with".split()
)
_SPLITTER = WordSplitter()


class _Hits:
    """Holds the hits of a text, and gives the features that need nothing else."""

    def __init__(self, names: NameList, slots: np.ndarray, text: Text, plain: list[str]) -> None:
        self.found, self.steps = hits, steps = search(names.table, slots, text)
        self.firsts, self.stops, self.names = hits["first"], steps["last"] + 1, hits["name"]
        self.text, self.facts, self.words = text, names.names[self.names], names.words
        self.n_letters = self.sums(text.tokens.n_letters)
        first_tokens = names.table.offsets[self.names]
        self.first_words = names.table.words[first_tokens]  # of the names, as are the next three
        self.first_shapes = names.table.shapes[first_tokens]
        self.is_one = names.table.offsets[self.names + 1] - first_tokens == 1  # token long
        self.is_symbol = self.facts["is_symbol"]
        self.is_word = self.is_one & ~self.is_symbol & (self.stops - self.firsts == 1)  # in the text too
        self.is_passing = steps["passed_stop"] > 0  # over some tokens, as a coordination does
        self.has_other_words = hits["n_forms"] + steps["n_substitutes"] > 0
        self.is_changed = self.has_other_words | hits["is_reordered"]
        self.has_of, self.has_in = (self.sums(text.tokens.gaps == gap, 1) > 0 for gap in (OF, IN))
        self.is_shuffled = hits["is_reordered"] & ~self.has_of & ~self.has_in
        self.first_plain = list(map(plain.__getitem__, text.tokens.ids[self.firsts].tolist()))
        self.is_lower = (text.tokens.shapes[self.firsts] == LOWER) & np.fromiter(
            map(str.islower, self.first_plain), bool
        )
        self.next_gaps = np.append(text.tokens.gaps, START)[self.stops]

    def sums(self, values: np.ndarray, skipped: int = 0) -> np.ndarray:
        """Return the sum of `values` over each hit's tokens, but for the first few that are `skipped`."""
        return range_sums(values, self.firsts + skipped, self.stops)

    def of_words(self) -> Features:
        """Return the features that say how often a name of one word is meant."""
        tokens, is_word, facts = self.text.tokens, self.is_word, self.words[self.first_words]
        is_common = is_word & ~((tokens.shapes == TITLE) & (tokens.gaps < START))[self.firsts]
        is_participle = is_common & np.array([word[-2:] == "ed" for word in self.first_plain], bool)
        is_small = (tokens.shapes == LOWER) & ((tokens.n_letters <= 2) | (self.text.flags & SMALL > 0))
        n_tokens = self.stops - self.firsts
        n_words = tokens.words[self.stops - 1] + 1 - tokens.words[self.firsts]
        # Two words that merely touch, as all do in Chinese, are not joined.
        is_joined = (np.diff(tokens.words, prepend=0) > 1) | (tokens.n_letters == 0)
        is_joined = np.append(is_joined & (tokens.gaps == JOINED), False)
        return {
            "a name": 1,
            "one word": is_word,
            "few letters": is_common * np.maximum(0, 5 - self.n_letters),
            "three letters, with no capital to show": is_common
            & (self.n_letters <= 3)
            & (self.first_shapes != LOWER),
            "only small words and numbers": (self.sums(is_small) == n_tokens)
            & (n_tokens <= np.minimum(n_words, 2)),
            "a participle": is_participle,
            "the last word of many names": is_word
            * np.log(np.maximum(facts["ending"] / VERY_COMMON_ENDING, 1)),
            "a word that names do without": is_word * facts["optional"],
            "joined to the word before": is_joined[self.firsts],
            "joined to the word after": is_joined[self.stops],
        }

    def ends_inside_number(self, words: Words) -> np.ndarray:
        """Return whether each hit is like the "Section 12" of "Section 12.5"."""
        tokens, lasts = self.text.tokens, self.stops - 1
        nexts, is_number = np.minimum(self.stops, len(tokens.ids) - 1), tokens.n_letters == 0
        is_cut = is_number[lasts] & (tokens.gaps[lasts] == SPACE) & is_number[nexts]
        places = tokens.words[nexts]
        is_cut &= (places == tokens.words[lasts] + 2) & words.touches[places] & words.touches[places - 1]
        return is_cut & (roles_of(words)[places - 1] == POINT)

    def is_emphasized(self) -> np.ndarray:
        """Return whether each hit is like the "MILK" of "CONTAINS MILK" or "flour, MILK", and so no symbol.

        It is an ordinary name, which has a long word in capitals beside it, or another such name in its list.
        """
        tokens, is_name = self.text.tokens, ~self.is_symbol & ~self.is_changed & (self.n_letters > 2)
        is_loud = np.append((tokens.shapes == CAPITALS) & (tokens.n_letters > LONGEST_SYMBOL), False)
        gaps = tokens.gaps[self.firsts]
        is_beside = is_loud[self.firsts - 1] & (gaps == SPACE)
        is_beside |= is_loud[self.stops] & (self.next_gaps == SPACE)
        is_listed = (gaps == COMMA) & np.isin(self.firsts, self.stops[is_name])
        is_listed |= (self.next_gaps == COMMA) & np.isin(self.stops, self.firsts[is_name])
        return is_name & (is_beside | is_listed)

    def of_other_words(self, plain: list[str], known: list[str]) -> Features:
        """Return the features of forms, substitutes and errors, given the plain words of text and names."""
        text, found, steps, lasts = self.text, self.found, self.steps, self.stops - 1
        is_unusual = (found["last_word"] >= 0) & ~found["is_reordered"]
        pairs = zip(
            text.tokens.ids[lasts[is_unusual]].tolist(), found["last_word"][is_unusual].tolist(), strict=True
        )
        forms = [(plain[own], known[its]) for own, its in pairs]
        # A name of one word is a noun, so "brain" is not the noun of the drug Brainal.
        is_stem = (
            np.array([its in (f"{own}al", f"{own}l") for own, its in forms], bool) & self.is_one[is_unusual]
        )
        is_unusual[is_unusual] = is_stem | np.array([not is_usual_form(*pair) for pair in forms], bool)
        following = self.words["ending"][text.words.take(self.stops, mode="clip")] * (self.next_gaps == SPACE)
        # A plain pair is an adjective and a common last word, like "ocular defects".
        is_plain_pair = (text.flags[self.firsts] & ADJECTIVE > 0) & (lasts == self.firsts + 1)
        is_plain_pair &= self.words["ending"][text.words[lasts]] >= COMMON_ENDING
        n_long = self.sums((text.tokens.n_letters > 2) & (text.flags & SMALL == 0))
        return {
            "another form of a word": found["n_forms"] * ~self.is_one,
            "another form of its only word": found["n_forms"] * self.is_one,
            "not the usual adjective or noun": is_unusual,
            "it modifies a common last word": (found["last_word"] >= 0) & (following >= COMMON_ENDING),
            "a substitute": steps["n_substitutes"] > 0,
            "a second substitute": (steps["n_substitutes"] > 1) & ~is_plain_pair,
            "how rare the substitute is": steps["substitute_cost"],
            "it replaces the only long word": (steps["n_substitutes"] > 0) & (n_long < 2),
            "a typing error": steps["n_typos"],
            "too short for a typing error": steps["n_typos"] * (self.n_letters < _SHORTEST_MISTYPED),
        }

    def of_order(self, plain: list[str]) -> Features:
        """Return the features of hits that have their words in another order, or are only part of a name."""
        text, lasts, has_gap, part = self.text, self.stops - 1, self.facts["has_gap"], self.facts["part"]
        first, last = self.words[text.words[self.firsts]], self.words[text.words[lasts]]
        ends_badly = np.where(
            text.flags[lasts] & FORM, text.flags[lasts] & ADJECTIVE > 0, last["only_modifies"]
        )
        lacks_head = self.has_other_words & (last["ending"] == 0) & ~first["only_modifies"]
        lacks_head &= text.flags[self.firsts] & ADJECTIVE == 0
        is_cut, is_number = part == WITHOUT_LAST, text.flags & NUMBER > 0
        gaps, is_reordered = text.tokens.gaps, self.found["is_reordered"]
        # Neither "a hepatitis outbreak" nor "hepatitis and had a rash" is about Hepatitis A.
        is_article = np.fromiter(map(_ARTICLES.__contains__, plain), bool)[text.tokens.ids]
        is_article &= (
            ((text.tokens.shapes == LOWER) | (gaps == START))
            & (gaps != JOINED)
            & (np.roll(gaps, -1) != JOINED)
        )
        has_article = self.sums(is_article) > range_sums(
            is_article, self.steps["passed_first"], self.steps["passed_stop"]
        )
        # "Sodium valproate" is valproate sodium, but "chocolate milk" is no milk chocolate.
        is_swapped = self.is_shuffled & ~has_gap & ~self.has_other_words & (lasts == self.firsts + 1)
        return {
            "another order": is_reordered,
            "its two words changed places": is_swapped,
            '"a" is an article here': (is_reordered | self.is_passing) & has_article,
            'it ends in "of" and a number': is_number[lasts] & (gaps[lasts] == OF) & ~self.is_one & ~has_gap,
            'with no "of"': self.is_shuffled & ~has_gap,
            'with "in"': self.has_in & ~has_gap,
            "it ends in a modifier": self.is_changed & ~self.is_one & ends_badly,
            "it starts as many names end": self.is_shuffled & (first["ending"] >= 2 * COMMON_ENDING),
            "it ends as few names do": self.is_shuffled & lacks_head,
            "one side of a slash": part == ALTERNATIVE,
            "without its brackets": part == UNQUALIFIED,
            "without its last word": is_cut,
            "the rest is a proper name": is_cut & ~self.is_changed & (text.tokens.shapes[lasts] == TITLE),
            "the rest has a number": is_cut & (self.sums(is_number) > 0) & ~is_number[lasts],
        }

    def of_passing(self) -> Features:
        """Return the features of the hits that pass over some tokens."""
        firsts, stops, gaps = self.steps["passed_first"], self.steps["passed_stop"], self.text.tokens.gaps
        is_extra = self.is_passing & (self.text.resumes[firsts] == stops) & (gaps[firsts] != COMMA)
        is_listing, is_whole = self.is_passing & ~is_extra, ~self.is_passing & (self.found["n_forms"] < 2)

        def has_hit(
            among: np.ndarray, own: np.ndarray, other: np.ndarray, lows: np.ndarray, highs: np.ndarray
        ) -> np.ndarray:
            """Return for each hit whether one `among` some has its `own` edge, and the `other` in a range."""
            keys = np.sort((own << 32 | other)[among])
            return is_listing & (keys.searchsorted(own << 32 | lows) < keys.searchsorted(own << 32 | highs))

        # In "palmar and plantar pits", "plantar pits" is a name too, and "palmar" is none.
        has_other = has_hit(is_whole, self.stops, self.firsts, firsts, stops)
        has_other |= has_hit(is_whole, self.firsts, self.stops, firsts + 1, stops)
        n_more = np.maximum(range_sums((gaps >= SPACE) & (gaps <= IN), firsts, stops) - 2, 0)
        return {
            "a short form inside": is_extra & (gaps[firsts] == MARK),
            "an extra adjective": is_extra & (gaps[firsts] != MARK),
            "a coordination": is_listing,
            "its members have several words": is_listing * n_more,
            "its words are shuffled": is_listing & self.is_shuffled,
            "the other member is no name": is_listing & ~has_other,
            "the first part is a name by itself": has_hit(
                is_whole & ~self.is_changed, self.firsts, self.stops, firsts, firsts + 1
            ),
        }


class Matcher:
    """Finds the spans of a text that mean a name of a lexicon's dictionary. Threads may share it."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self._names = lexicon, (names := lexicon.name_list)
        plain, self._slots = names.spellings.tobytes().decode().split("\n"), build_table(names.table.keys)
        symbols = names.table.words[names.table.shapes == CAPITALS]
        self._known = KnownWords(plain, names.words["n_concepts"], names.endings, symbols)
        # Whether its main names have capitals, and whether most concepts have a symbol, as with genes.
        lengths = np.fromiter(map(len, plain), np.int32)[names.table.words]
        is_main = np.repeat(names.names["is_main"], np.diff(names.table.offsets)) & (lengths > 3)
        self._has_capitals = np.mean(np.append(names.table.shapes[is_main], TITLE) == LOWER) < 0.02
        self._is_proper = lexicon.has_proper_names
        concepts, is_symbol = names.names["concept"], names.names["is_symbol"]
        n_with_symbol, n_all = (np.count_nonzero(np.bincount(own)) for own in (concepts[is_symbol], concepts))
        self._has_symbols = 2 * n_with_symbol > n_all
        self._edges_of = lru_cache(_CACHED_NAMES)(self._edges)
        self._is_spelled_out = lru_cache(_CACHED_NAMES)(self._has_initials)

    def _name(self, name: int) -> str:
        """Return a name of the table as the dictionary writes it."""
        return str(self.lexicon.names["name"][self._names.names["row"][name]].as_py())

    def _edges(self, name: int) -> tuple[list[str], list[str]]:
        """Return a name's words before its first token and after its last, folded."""
        own, facts = list(map(fold, _SPLITTER.words_of(self._name(name)))), self._names.names[name]
        return own[: facts["n_before"]], own[len(own) - facts["n_after"] :]

    def _has_initials(self, name: int) -> bool:
        """Return whether a symbol is the initials of another name of its concept, but for an inner one."""
        forms, concept = self.lexicon.arrays.names, self._names.names["concept"][name]
        first, stop = forms.form_names[forms.concept_forms[concept : concept + 2]]
        symbol, others = self._name(name), self.lexicon.names["name"][first : min(stop, first + _NAMES_TRIED)]
        return any(
            symbol.upper() in (own, *(own[:n] + own[n + 1 :] for n in range(1, len(own) - 1)))
            for own in map(initials_of, others.to_pylist())
        )

    def _spelled_out(self, hits: _Hits, is_asked: np.ndarray) -> np.ndarray:
        """Return `_has_initials` for the hits that it `is_asked` of, and False for the others."""
        is_spelled_out = is_asked.copy()
        is_spelled_out[is_asked] = list(map(self._is_spelled_out, hits.names[is_asked].tolist()))
        return is_spelled_out

    def _spans(self, words: Words, hits: _Hits) -> tuple[Spans, np.ndarray]:
        """Return the hits' spans with what their names have around their tokens, and where that is lacking.

        Those are the "The" of "The Hague", and the ")" of "poly(ethylene glycol)".
        """
        starts, ends = hits.text.tokens.words[hits.firsts], hits.text.tokens.words[hits.stops - 1] + 1
        lacks, vocabulary = np.zeros(len(starts), bool), words.vocabulary.words
        for row in np.flatnonzero(hits.facts["n_before"] + hits.facts["n_after"]).tolist():
            (before, after), sentence = self._edges_of(hits.names[row].item()), words.sentences[starts[row]]
            first, stop = words.sentence_offsets[sentence : sentence + 2]
            around = (
                words.ids[max(first, starts[row] - len(before)) : starts[row]],
                words.ids[ends[row] : min(stop, ends[row] + len(after))],
            )
            found_before, found_after = ([fold(vocabulary[word]) for word in own] for own in around)
            starts[row] -= len(before) * (found_before == before)
            ends[row] += len(after) * (found_after == after)
            lacks[row] = (found_before, found_after) != (before, after)
        return Spans(starts, ends - starts), lacks

    def _of_symbols(self, hits: _Hits) -> Features:
        """Return the features of names like "AS", and of short words that the text writes as such."""
        tokens, found, is_symbol = hits.text.tokens, hits.found, hits.is_symbol
        is_long = is_symbol & ((hits.n_letters > 3) | ~hits.is_one)
        gaps, shapes = tokens.gaps[hits.firsts], tokens.shapes[hits.firsts]
        differs = (
            found["lacks_capital"] | hits.is_changed | hits.is_passing | ((shapes == TITLE) & (gaps == START))
        )
        is_short = is_symbol | (hits.is_word & (hits.n_letters <= 4))
        has_other_capitals = (found["has_other_capitals"] & is_short) | (is_symbol & differs)
        is_code = (hits.n_letters > 2) & (hits.sums(hits.text.flags & NUMBER > 0) > 0) & ~hits.is_passing
        is_code &= ~hits.is_changed & (tokens.words[hits.firsts] == tokens.words[hits.stops - 1])
        has_other_capitals &= ~is_code  # "Brca1" is no word
        if not self._is_proper:  # where "CLEARANCE SALE" would be a town
            has_other_capitals &= ~hits.is_emphasized()
        follows_name = (gaps == SPACE) & (tokens.shapes[hits.firsts - 1] == TITLE) & (shapes == CAPITALS)
        return {
            "a symbol": is_symbol,
            "of two letters": (is_symbol & ~is_long) * np.maximum(0, 3 - hits.n_letters),
            "of four characters or more": is_long,
            "the dictionary spells it out": self._spelled_out(hits, is_long & ~has_other_capitals),
            "the dictionary names concepts so": (is_symbol & hits.facts["is_main"])
            | (is_long & self._has_symbols),
            "placed like initials": is_symbol & ~is_long & follows_name & (hits.next_gaps >= COMMA),
            "other capitals": has_other_capitals,
        }

    def _of_documents(self, hits: _Hits, documents: np.ndarray, is_sure: np.ndarray) -> Features:
        """Return the features that come from a document's other hits, of which some are sure."""
        is_sure, pairs = is_sure & ~hits.is_symbol, documents << 32 | hits.facts["concept"]
        is_named = hits.is_symbol & np.isin(pairs, pairs[is_sure])
        columns: Features = {"its concept is in the document": is_named}
        columns["it has that concept's initials"] = self._spelled_out(hits, is_named)
        columns["a common word that starts a sentence"] = self._is_common_start(hits, documents)
        if self._has_capitals:
            columns["no capital, unlike the other names"] = self._lacks_capital(hits, documents, is_sure)
        return columns

    def _is_common_start(self, hits: _Hits, documents: np.ndarray) -> np.ndarray:
        """Return whether each hit is like the "Most" that starts a sentence or a quotation.

        It is a function word or, among proper names, a word that its document also has in lower case.
        """
        tokens, pairs = hits.text.tokens, documents << 32 | hits.text.tokens.ids[hits.firsts]
        is_common = np.fromiter(map(_FUNCTION_WORDS.__contains__, hits.first_plain), bool)
        is_common |= np.isin(pairs, pairs[hits.is_word & hits.is_lower & self._is_proper])
        return is_common & hits.is_word & ((tokens.gaps >= MARK) & (tokens.shapes == TITLE))[hits.firsts]

    def _lacks_capital(self, hits: _Hits, documents: np.ndarray, is_sure: np.ndarray) -> np.ndarray:
        """Return whether each hit is like "nice" for Nice, in a document that gives names their capitals."""
        lacks = hits.found["lacks_capital"] | (hits.is_lower & self._is_proper & ~hits.facts["is_main"])
        # Among places a long word, like "superior", is common too, and so shows nothing of its document.
        may_be_common = hits.is_word & (self._is_proper | (hits.n_letters <= LONGEST_COMMON_WORD))
        keeps = ~lacks & (hits.text.tokens.gaps[hits.firsts] < START) & ~hits.found["has_other_capitals"]
        votes = np.bincount(documents, is_sure * (keeps - 2.0 * (lacks & ~may_be_common)))[documents]
        return lacks & may_be_common & (votes + self._is_proper > 0)

    def _of_nesting(self, found: NameMatches) -> Features:
        """Return whether each match lies only in names that are not its kin, like "cold" in "cold sore"."""
        outer, inner = found.nested((found.probabilities >= 0.5) & ~found.has("a coordination"))
        concepts, parents = (found.concepts[outer], found.concepts[inner]), self._names.parents
        is_kin = are_kinds_of(parents, *concepts) | are_kinds_of(parents, *concepts[::-1])
        # An ontology may lack the step from "acute myeloid leukemia" to "myeloid leukemia".
        is_head = (found.spans.ends[outer] == found.spans.ends[inner]) & (found.spans.widths[inner] > 1)
        is_kin |= is_head & (concepts[0] != concepts[1]) & ~found.has("joined to the word before")[inner]
        n_outer, n_kin = (np.bincount(inner, own, len(found.names)) for own in (None, is_kin))
        return {"inside a name that is no kind of it": (n_outer > 0) & (n_kin == 0)}

    def match(self, words: Words) -> NameMatches:
        """Return the matches in `words`. Those of one document do not depend on the other documents."""
        tokens, plain = tokens_of(words)
        if not len(tokens.ids):
            return NO_MATCHES
        hits = _Hits(self._names, self._slots, text := read_text(words, tokens, plain, self._known), plain)
        spans, lacks_edge = self._spans(words, hits)
        columns = hits.of_words() | hits.of_other_words(plain, self._known.words) | hits.of_order(plain)
        columns |= hits.of_passing() | self._of_symbols(hits) | {"without the marks at its edge": lacks_edge}
        columns["its number goes on"] = hits.ends_inside_number(words)
        features = feature_table(len(lacks_edge), columns)
        concepts, rows, n_concepts = (
            hits.facts[key].astype(np.int64) for key in ("concept", "row", "n_concepts")
        )
        found = NameMatches(spans, probabilities_of(features), concepts, rows, n_concepts, features, spans)
        documents = words.documents[words.sentences[spans.starts]]
        found = found.adding(self._of_documents(hits, documents, found.probabilities > THRESHOLD))
        found = found.best_of_each_span(hits.found["distance"])
        ending_shares = np.zeros(len(words.ids))
        is_known = (text.words >= 0) & (text.flags & ~ADJECTIVE == 0)
        ending_shares[tokens.words] = self._names.words["ending"][text.words] * is_known
        if len(self._names.parents.values):  # then matches nest, so a wider phrase would only repeat one
            found = found.adding(self._of_nesting(found))
        else:
            found = with_modifiers(self._names, text, found, keeps_concept=not self._is_proper)
            found = with_list_members(text, found, ending_shares)
        found = with_defined_forms(words, found, ending_shares)
        return found.take(found.probabilities >= _LEAST_PROBABILITY)

    def steps(self, words: Words, matches: NameMatches, row: int) -> list[str]:
        """Return a phrase for each step from a match's words to its name, with what it adds to the logit."""
        features = zip(WEIGHTS.items(), matches.features[row].tolist(), strict=True)
        steps = [f"{feature} ({weight * value:+.1f})" for (feature, weight), value in features if value]
        steps = [step for step in steps if not step.endswith("(-0.0)")]
        if matches.names[row] < 0:
            return steps
        first, width = (own[row] for own in matches.sources)
        texts = (
            spelled(words, first, first + width)[0],
            self.lexicon.names["name"][matches.names[row]].as_py(),
        )
        own, its = ({spelling_of(word)[0]: word for word in _SPLITTER.words_of(text)} for text in texts)
        added, lacking = (
            [a[plain] for plain in a if plain and plain not in b] for a, b in ((own, its), (its, own))
        )
        return [f'"{" ".join(added)}" for "{" ".join(lacking)}"'] * bool(added and lacking) + steps
