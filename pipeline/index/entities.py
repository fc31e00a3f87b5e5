"""Turns training mentions and a dictionary's names into entities, the graph's nodes, and writes them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.arrays.hashing import number_runs
from pipeline.arrays.ragged import offsets_of
from pipeline.disk import parquet
from pipeline.disk.npz import save_arrays
from pipeline.graph.exact import hash_texts
from pipeline.graph.grams import Grams, collect_grams
from pipeline.graph.pieces import PieceSplitter
from pipeline.graph.similarity import Similarity
from pipeline.index.matrices import csr_header
from pipeline.index.sentence_table import ARROW_TYPES, EXAMPLES, Example
from pipeline.linking.concepts import Concept
from pipeline.messages.logs import log
from pipeline.text.plain_forms import plain_forms
from pipeline.text.segments import SentenceTable
from pipeline.text.sentence import text_and_offsets
from pipeline.text.splitter import WordSplitter
from pipeline.text.words import words_of_lists

FEWEST_DOCUMENTS = 10
BLOCK_SENTENCES = 10  # about one GENIA abstract
Key = tuple[tuple[str, ...], str]  # an entity's words and type
_MOST_NAMES = 250_000  # a model holds vectors for each, and computes them anew in every epoch
_LONGEST_ACRONYM = 4  # inside a name that is all in capitals


@dataclass(slots=True)
class MentionCounts:
    """Holds one entity's mentions per document, an example of it, and whether a term list has it."""

    by_document: Counter[int] = field(default_factory=Counter)  # document number → mentions
    example: Example | None = None
    listed: bool = False  # in a user's term list
    in_dictionary: bool = False
    written: str | None = None  # as its term list or dictionary has it

    @property
    def as_written(self) -> str | None:
        """The entity as its example writes it, or else as its term list or dictionary does."""
        return self.example.mention if self.example else self.written


def number_documents(docs: Sequence[str | None]) -> np.ndarray:
    """Return the document number of each sentence, counted from 0, given the names of their documents.

    Blocks of consecutive sentences stand in where a sentence names none, or where so few are named that
    hiding one would hide much of the graph.
    """
    enough = len(set(docs) - {None}) >= FEWEST_DOCUMENTS
    block = max(1, min(BLOCK_SENTENCES, len(docs) // FEWEST_DOCUMENTS))
    keys = [doc if enough and doc is not None else i // block for i, doc in enumerate(docs)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys], dtype=np.int32)


def _example(sentences: SentenceTable, number: int, first_word: int, stop_word: int) -> Example:
    """Return a mention with its context in the sentence that has this `number`, cut with "…"."""
    text, start, end = (
        sentences.texts[number],
        sentences.offsets.item(first_word, 0),
        sentences.offsets.item(stop_word - 1, 1),
    )
    if text is None:
        (text, offsets), base = text_and_offsets(sentences[number]), sentences.words.sentence_offsets[number]
        start, end = offsets[first_word - base][0], offsets[stop_word - base - 1][1]
    return Example.around(text, start, end, sentences.docs[number])


def count_mentions(sentences: SentenceTable, documents: np.ndarray) -> dict[Key, MentionCounts]:
    """Return each entity's mentions per document and its first example, given each sentence's document."""
    words, mentions = sentences.words, sentences.mentions
    starts, ends, types = mentions.starts, mentions.spans.ends, words_of_lists([mentions.types.tolist()]).ids
    numbers = np.searchsorted(words.sentence_offsets, starts, "right") - 1
    codes = number_runs(words.ids, starts, ends)[0] << 32 | types
    _, firsts, entities = np.unique(codes, return_index=True, return_inverse=True)
    pairs, counts = np.unique(entities << 32 | documents[numbers], return_counts=True)
    bounds = np.searchsorted(pairs >> 32, np.arange(len(firsts) + 1))
    counted = zip((pairs & 0xFFFFFFFF).tolist(), counts.tolist(), strict=True)
    spelled = words.stretches(numbers[firsts], starts[firsts], mentions.widths[firsts]).as_lists()
    return {
        (tuple(own), mentions.types[first]): MentionCounts(
            Counter(dict(islice(counted, n))), _example(sentences, numbers[first], starts[first], ends[first])
        )
        for own, first, n in zip(spelled, firsts.tolist(), np.diff(bounds).tolist(), strict=True)
    }


@dataclass(frozen=True, kw_only=True)
class Entities:
    """Holds the entities by id. Ids break ties of weight, and go by weighted gram count, words, then type."""

    words: list[tuple[str, ...]]
    types: list[str]
    mention_counts: list[MentionCounts]
    grams: Grams
    self_weights: np.ndarray
    piece_hashes: np.ndarray
    lower_hashes: np.ndarray  # of the pieces in lower case, for a dictionary's names; else 0

    @property
    def texts(self) -> list[str]:
        """Return each entity's words joined by spaces."""
        return [" ".join(words) for words in self.words]

    def write(self, folder: Path, n_documents: int, splitter: PieceSplitter) -> dict[str, Any]:
        """Write the entities' tables, matrices and tokenizer, and return their counts for the manifest."""
        n_entities, by_document = len(self.words), [entity.by_document for entity in self.mention_counts]
        (folder / "tokenizer.json").write_text(splitter.tokenizer_json, encoding="utf-8")
        table = {
            "entity_id": np.arange(n_entities, dtype=np.int32),
            "text": self.texts,
            "type": pa.array(self.types).dictionary_encode(),
            "mentions": [counts.total() for counts in by_document],
            "documents": [len(counts) for counts in by_document],
            "listed": [entity.listed for entity in self.mention_counts],
            "tokens": self.words,
            "in_dictionary": [entity.in_dictionary for entity in self.mention_counts],
            "written": pa.array([entity.as_written for entity in self.mention_counts], pa.string()),
        }
        parquet.write_table(pa.table(table), folder / "entities.parquet")
        examples = [entity.example for entity in self.mention_counts]
        cells = {"entity_id": table["entity_id"], "entity_text": table["text"], "entity_type": table["type"]}
        for name, type_ in ARROW_TYPES.items():
            cells[name] = pa.array([example and getattr(example, name) for example in examples], type_)
        parquet.write_table(pa.table(cells), folder / EXAMPLES)
        grams = {
            "indptr": self.grams.offsets,
            "indices": self.grams.columns,
            "data": np.ones(len(self.grams.columns), dtype=np.float32),
            "gram_hashes": self.grams.hashes,
            "gram_orders": self.grams.orders,
            "self_weights": self.self_weights,
            "piece_hashes": self.piece_hashes,
        } | ({"lower_hashes": self.lower_hashes} if self.lower_hashes.any() else {})
        save_arrays(folder / "entity_grams.npz", csr_header(n_entities, len(self.grams.hashes)) | grams)
        pairs = [pair for counts in by_document for pair in sorted(counts.items())]
        documents, mentions = np.array(pairs, np.int32).reshape(-1, 2).T
        matrix = {"indptr": offsets_of(map(len, by_document)), "indices": documents, "data": mentions}
        save_arrays(folder / "entity_documents.npz", csr_header(n_entities, n_documents) | matrix)
        return {"entities": n_entities, "grams": len(self.grams.hashes), "documents": n_documents}


def _lower_hashes(
    keys: Sequence[Key], counts: Mapping[Key, MentionCounts], splitter: PieceSplitter
) -> np.ndarray:
    """Return the hash of each dictionary name's pieces in lower case, and 0 for other entities.

    An acronym gets 0 too, as WAS is not "was".
    """
    hashes = np.zeros(len(keys), np.uint64)
    is_acronym = [len(words) == 1 and words[0].isupper() for words, _ in keys]
    if chosen := [i for i, key in enumerate(keys) if counts[key].in_dictionary and not is_acronym[i]]:
        hashes[chosen] = hash_texts(splitter.split([list(map(str.lower, keys[i][0])) for i in chosen]))
    return hashes


def number_entities(
    mention_counts: Mapping[Key, MentionCounts], splitter: PieceSplitter, similarity: Similarity
) -> Entities:
    """Return the entities in the order of their new ids, with their grams, self-weights and hashes."""
    keys = sorted(mention_counts)
    pieces = splitter.split([words for words, _ in keys])
    grams = collect_grams(pieces, len(similarity.alpha))
    points = np.add.reduceat(similarity.order_points[grams.orders - 1][grams.columns], grams.offsets[:-1])
    order = np.argsort(points, kind="stable")
    keys = [keys[i] for i in order]
    return Entities(
        words=[words for words, _ in keys],
        types=[type_ for _, type_ in keys],
        mention_counts=[mention_counts[key] for key in keys],
        grams=grams.take(order),
        self_weights=points[order] / similarity.unit_points,
        piece_hashes=hash_texts(pieces)[order],
        lower_hashes=_lower_hashes(keys, mention_counts, splitter),
    )


def _running_names(concept: Concept) -> Iterator[str]:
    """Yield a concept's names, without one like "Cancer, Breast" if it also has "Breast Cancer"."""
    words = {name: frozenset(plain_forms(name).words) for name in concept.names}
    straight = {own for name, own in words.items() if ", " not in name}
    return (name for name, own in words.items() if ", " not in name or own not in straight)


def _usual_case(words: Collection[str], splitter: PieceSplitter) -> dict[str, str]:
    """Return each capitalised word as running text would have it: in the case that takes the fewest pieces.

    Dictionaries write "Huntington Disease", and texts "Huntington disease".
    """
    words = [word for word in words if word.isalpha() and (word.istitle() or word.isupper())]
    lower, title = (
        np.diff(splitter.split([list(map(case, words))]).word_offsets) for case in (str.lower, str.title)
    )
    return {
        word: word.title() if is_proper else word.lower()
        for word, is_proper in zip(words, title < lower, strict=True)
        if not word.isupper() or len(word) > _LONGEST_ACRONYM
    }


def add_names(
    entities: dict[Key, MentionCounts],
    dictionary: Sequence[Concept],
    word_splitter: WordSplitter,
    piece_splitter: PieceSplitter,
    max_width: int,
) -> None:
    """Add the names of the concepts whose type an entity has, marked `in_dictionary`, and log what is not."""
    types = {type_ for _, type_ in entities}
    if others := [concept for concept in dictionary if concept.type not in types]:
        found = ", ".join(sorted({concept.type for concept in others if concept.type})[:5])
        has = f"another type ({found})" if found else "no type"
        mend = "Rename or merge types with --types OLD=NEW." if found else "Give --dictionary-type."
        log.warning(
            f"{len(others):,} concepts have {has}, and the corpus has {', '.join(sorted(types))}. So they "
            f"serve linking and not tagging. {mend}"
        )
    names = [(name, c.type) for c in dictionary if c.type in types for name in _running_names(c)]
    if len(names) > _MOST_NAMES:
        log.warning(
            f"{len(names):,} names are over the {_MOST_NAMES:,} that a tagger takes, "
            "so they serve linking and not tagging."
        )
    if not 0 < len(names) <= _MOST_NAMES:
        return
    split = [(word_splitter.words_of(name), name, type_) for name, type_ in names]
    usual = _usual_case({word for words, _, _ in split for word in words}, piece_splitter)
    fitting = [own for own in split if 0 < len(own[0]) <= max_width]
    for words, name, type_ in fitting:
        is_acronym = len(words) == 1 and words[0].isupper()
        key = tuple(words if is_acronym else (usual.get(word, word) for word in words)), type_
        entities.setdefault(key, MentionCounts(written=name)).in_dictionary = True
    log.info(f"{len(fitting):,} names join the graph; {len(split) - len(fitting):,} are wider than a span.")
