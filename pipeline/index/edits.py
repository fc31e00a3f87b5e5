"""Writes changed copies of a graph: with semantic edges, or with entities added and removed.

The vectors are handed in, so that nothing here needs torch.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pipeline.arrays.compiled import map_in_threads
from pipeline.arrays.ragged import Edges
from pipeline.disk import parquet
from pipeline.disk.atomic_writes import check_vacant, locked, staged_folder
from pipeline.formats.terms import Term
from pipeline.graph.join import entity_edges
from pipeline.graph.search import build_postings
from pipeline.graph.semantic import semantic_edges_in_child
from pipeline.index.entities import (
    Key,
    MentionCounts,
    add_names,
    count_mentions,
    number_documents,
    number_entities,
)
from pipeline.index.entity_graph import SEMANTIC_EDGES, EntityGraph
from pipeline.index.manifest import GRAPH_FORMAT
from pipeline.index.matrices import writing_edges
from pipeline.index.neighbor_tables import NeighborTables, open_writer
from pipeline.index.sentence_table import EXAMPLES, write_hashes
from pipeline.index.stored import StoredIndex
from pipeline.linking.builder import build_linker, has_concepts, rebuild_linker
from pipeline.linking.concepts import Concept
from pipeline.linking.dictionaries import in_corpus_types
from pipeline.linking.folder import FOLDER, RECORD
from pipeline.linking.queries import Document, documents_of
from pipeline.messages.errors import InputError, SpangraphError
from pipeline.messages.logs import log, progress
from pipeline.messages.repairs import Repairs
from pipeline.text.characters import content_hash
from pipeline.text.segments import table_of
from pipeline.text.sentence import Sentence

Embed = Callable[[Sequence[Sequence[str]]], np.ndarray]  # the words of each entity → (n_entities, units)
_TABLE = "entity_neighbors.parquet"
_CHUNK_ENTITIES = 4096


def write_semantic_edges(
    folder: Path, words: Sequence[Sequence[str]], embed: Embed, encoder: str, n_neighbors: int
) -> tuple[Edges, dict[str, Any]]:
    """Embed each entity's words and write the edges to its nearest; return them and their manifest entry."""
    vectors = np.asarray(embed(words))
    if vectors.ndim != 2 or len(vectors) != len(words) or not np.isfinite(vectors).all():
        raise SpangraphError(f"{encoder} must give one finite vector for each of {len(words):,} entities.")
    edges, recall = semantic_edges_in_child(vectors, n_neighbors, folder)
    with writing_edges(folder / SEMANTIC_EDGES, len(words), len(words)) as spool:
        spool.append(edges)
    log.info(
        f"{len(edges.neighbors):,} semantic edges; the search finds {recall:.1%} of what an exact one does."
    )
    return edges, {"encoder": encoder, "neighbors": n_neighbors, "recall": recall}


def copy_with_semantic_edges(
    index: StoredIndex, out: Path, embed: Embed, *, encoder: str, n_neighbors: int
) -> None:
    """Write a copy of `index` to `out`, in which each entity is also linked to its nearest by `embed`."""
    with locked(out), staged_folder(out, check_vacant) as folder:
        entities = index.graph.entities
        words = entities["tokens"].to_pylist()
        edges, description = write_semantic_edges(folder, words, embed, encoder, n_neighbors)
        for name in index.manifest.files.keys() - {SEMANTIC_EDGES, _TABLE, RECORD}:
            shutil.copyfile(index.graph.file(name), folder / name)
        index.graph.copy_linker(folder)
        tables = NeighborTables(entities["text"].to_pylist(), entities["type"].to_pylist())
        added = tables.of_entities(np.arange(len(entities)), edges, "semantic")
        with (
            open_writer(folder / _TABLE, added.schema) as writer,
            parquet.open_reader(index.graph.file(_TABLE)) as reader,
        ):
            for batch in reader.iter_batches():
                writer.write_batch(batch.filter(pc.equal(batch["kind"], "lexical")).cast(added.schema))
            writer.write_table(added)
        replace(index.manifest, semantic=description).write(folder)


class GraphEdit:
    """Collects additions to a graph's entities and removals from them, and writes the result as a new graph.

    `max_width` is that of the model's spans. Whatever is left out or doubtful is noted in `repairs`.
    """

    def __init__(self, graph: EntityGraph, max_width: int, repairs: Repairs) -> None:
        self._graph, self._max_width, self._note = graph, max_width, repairs.note
        self._n_documents: int = graph.manifest.counts["documents"]
        self._hashes = dict(graph.sentence_hashes)
        self._dictionary: Sequence[Concept] | None = None
        self._documents: list[Document] = []  # added, for the linker
        offsets, documents, mentions = (part.tolist() for part in graph.entity_documents)
        self._entities: dict[Key, MentionCounts] = {}
        entities = graph.describe(range(len(graph.entities)))
        for entity, start, end in zip(entities, offsets, offsets[1:], strict=False):
            by_document = Counter(dict(zip(documents[start:end], mentions[start:end], strict=True)))
            key = tuple(entity["tokens"]), entity["type"]
            self._entities[key] = MentionCounts(
                by_document, entity["example"], entity["listed"], entity["in_dictionary"], entity["written"]
            )

    def _check_types(self, types_and_places: Iterable[tuple[str, str]]) -> None:
        """Raise `InputError`, naming the place, at the first type that the graph does not have."""
        for type_, place in types_and_places:
            if type_ not in self._graph.types:
                problem = f"the model has no type {type_!r}" if type_ else "the row gives no type"
                raise InputError(
                    place,
                    f"{problem}. Its types are: {', '.join(self._graph.types)}.",
                    "Rename one with --types OLD=NEW, or learn a new one with train --init-from.",
                )

    def add_terms(self, terms: Sequence[Term]) -> None:
        """Add each term as an entity marked `listed`, unless it is wider than the model's spans."""
        self._check_types((term.type, term.place) for term in terms)
        types: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for words, type_ in self._entities:
            types[words].add(type_)
        for text, type_, place, _ in terms:
            words, where = tuple(self._graph.word_splitter.words_of(text)), f"{place} {text[:40]!r}"
            if len(words) > self._max_width:
                self._note(
                    f"Terms wider than the model's {self._max_width} words, which it cannot find, left out",
                    where,
                )
                continue
            if types[words] and type_ not in types[words]:
                self._note("Terms that now have two types; context chooses, unless you --remove one", where)
            types[words].add(type_)
            self._entities.setdefault((words, type_), MentionCounts(written=text)).listed = True

    def add_sentences(self, sentences: Sequence[Sentence]) -> None:
        """Add the sentences' mentions as entities. A sentence already known adds only its new entities."""
        self._check_types((mention.type, s.place) for s in sentences for mention in s.mentions)
        self._documents += documents_of(sentences)
        new = []
        for sentence in sentences:
            if content_hash(sentence.words) not in self._hashes:
                new.append(sentence)
                continue
            # It may bring corrected labels, but must not count twice.
            self._note(
                "Sentences that the model has already, of which only new entities are taken", sentence.place
            )
            unknown = [
                m
                for m in sentence.mentions
                if (tuple(sentence.words[m.start : m.end]), m.type) not in self._entities
            ]
            new.append(replace(sentence, mentions=unknown))
        documents = number_documents([sentence.doc for sentence in new]) + self._n_documents
        for key, added in count_mentions(table_of(new), documents).items():
            counts = self._entities.setdefault(key, MentionCounts())
            counts.by_document += added.by_document
            counts.example = counts.example or added.example
        self._n_documents = int(documents.max()) + 1
        self._hashes = {content_hash(sentence.words): False for sentence in new} | self._hashes

    def set_dictionary(self, concepts: Sequence[Concept]) -> None:
        """Link to these concepts from now on. If the graph has a dictionary's names, theirs replace those.

        A model that was trained with no dictionary has not learned what such a name is worth.
        """
        graph = self._graph
        self._dictionary = in_corpus_types(concepts, graph.types)
        if any(counts.in_dictionary for counts in self._entities.values()):
            own = {
                key: counts for key, counts in self._entities.items() if counts.by_document or counts.listed
            }
            self._entities = {key: replace(counts, in_dictionary=False) for key, counts in own.items()}
            add_names(
                self._entities, self._dictionary, graph.word_splitter, graph.piece_splitter, self._max_width
            )

    def _write_linker(self, folder: Path, *, private: bool) -> None:
        """Write the linker into the graph `folder`: as it was, or built with the new names."""
        if not self._dictionary and not has_concepts(self._documents):
            self._graph.copy_linker(folder, private=private)
        elif source := self._graph.linker_folder:
            rebuild_linker(source, folder / FOLDER, self._dictionary, self._documents, private=private)
        else:
            build_linker(
                folder / FOLDER,
                self._dictionary or (),
                self._documents,
                types=self._graph.types,
                private=private,
            )

    def forget_added(self, sentences: Sequence[Sentence]) -> None:
        """Forget that these sentences were added, so that they count as new if they are added again.

        Their entities stay, and sentences that the weights were trained on stay known.
        """
        gone = {content_hash(sentence.words) for sentence in sentences}
        self._hashes = {
            hash_: trained for hash_, trained in self._hashes.items() if trained or hash_ not in gone
        }

    def remove_terms(self, terms: Sequence[Term]) -> None:
        """Remove the entities that the terms name. A term with no type is removed in all its types.

        A term may be spelled as in running text, or as the tables show it.
        """
        self._check_types((term.type, term.place) for term in terms if term.type)
        before, removed = set(self._entities), set()
        for text, type_, place, _ in terms:
            spellings = tuple(self._graph.word_splitter.words_of(text)), tuple(text.split())
            keys = {
                (words, name) for words in spellings for name in ([type_] if type_ else self._graph.types)
            }
            if not keys & before:
                self._note("Terms to remove that the model does not have", f"{place} {text[:40]!r}")
            for key in keys & before:
                self._entities.pop(key, None)
                removed.add(key[0])
        self._forget_examples(removed - {words for words, _ in self._entities})
        if not self._entities:
            raise InputError(terms[0].place, "this list would remove every entity.", "Keep at least one.")

    def _forget_examples(self, removed: set[tuple[str, ...]]) -> None:
        """Drop each example sentence of another entity that holds one of the `removed` runs of words."""
        widths = set(map(len, removed))
        for counts in self._entities.values():
            words = (
                tuple(self._graph.word_splitter.words_of(counts.example.sentence)) if counts.example else ()
            )
            if any(words[i : i + width] in removed for width in widths for i in range(len(words))):
                counts.example = None

    def write(self, folder: Path, embed: Embed | None, *, examples: bool) -> EntityGraph:
        """Write the edited graph to the new `folder`, with example sentences if `examples`, and return it.

        `embed` is needed if the graph has semantic edges.
        """
        graph, manifest = self._graph, self._graph.manifest
        folder.mkdir()
        entities = number_entities(self._entities, graph.piece_splitter, graph.similarity)
        totals = entities.write(folder, self._n_documents, graph.piece_splitter)
        if not examples:
            (folder / EXAMPLES).unlink()
        write_hashes(folder, list(self._hashes), list(self._hashes.values()))
        self._write_linker(folder, private=not examples)
        postings, ids = build_postings(entities.grams, graph.similarity), np.arange(len(entities.words))
        join = partial(entity_edges, postings, similarity=graph.similarity, cap=graph.max_neighbors)
        log.info(f"Finding the neighbors of {len(ids):,} entities.")
        with (
            writing_edges(folder / "entity_entity.npz", len(ids), len(ids)) as spool,
            progress("Finding neighbors", len(ids)) as advance,
        ):
            for edges in map_in_threads(join, np.split(ids, ids[_CHUNK_ENTITIES::_CHUNK_ENTITIES])):
                spool.append(edges)
                advance(len(edges.offsets) - 1)
        semantic = manifest.semantic
        if semantic and embed:
            _, semantic = write_semantic_edges(
                folder, entities.words, embed, semantic["encoder"], semantic["neighbors"]
            )
        totals["entity_edges"] = spool.n_edges
        replace(manifest, format=GRAPH_FORMAT, counts=totals, semantic=semantic).write(folder)
        return EntityGraph.open(folder)
