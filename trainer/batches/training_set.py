"""The training split → what each span should score, and the batch of one step.

Targets are `SpanScores` that list only the spans that may be a mention. Any other span is no entity.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from pipeline.arrays.ragged import Edges, concatenated_ranges
from pipeline.index.stored import StoredIndex
from pipeline.text.spans import (
    Array,
    Mentions,
    Spans,
    SpanScores,
    all_spans,
    count_types,
    shared_among_types,
    union,
)
from pipeline.text.words import Words, concatenated
from trainer.batches.maker import BatchMaker, EntityBatch, SpanBatch, WordBatch
from trainer.batches.spellings import HashedSpellings
from trainer.batches.subgraphs import NO_DOCUMENT, drop_entities, renumber_entities

_LEAST_BOUNDARY = 0.05  # a teacher gives most words a little
_FAR_SHARE = 0.15  # or one over its width squared, as a narrow span is likelier to be proposed
_LEAST_UNSEEN_CHANCE = 0.1
_LONGEST_DOCUMENT_WORDS = 2048  # a longer one counts as several


def gold_targets(mentions: Mentions, *, n_types: int, max_width: int) -> SpanScores:
    """Return the targets that the labelled `mentions` give: 1 for each type that a span has."""
    mentions = mentions.take(mentions.spans.widths <= max_width)
    spans = union(mentions.spans)
    targets = np.zeros((len(spans.starts), 1 + n_types), np.float32)
    targets[spans.find(mentions.spans), 1 + mentions.types] = 1
    return SpanScores(spans, targets)


def boundary_targets(spans: Spans, targets: np.ndarray, n_words: int) -> np.ndarray:
    """Return (n_words, 2) targets of the proposer: whether a mention starts at a word, and ends with it."""
    sums = [np.bincount(words, 1 - targets[:, 0], n_words) for words in (spans.starts, spans.ends - 1)]
    return np.stack(sums, axis=1).clip(0, 1).astype(np.float32)


def sample_far_spans(
    spans: Spans, boundaries: np.ndarray, matches: Spans, rng: np.random.Generator
) -> np.ndarray:
    """Return each span's weight in the loss of a network with a proposer: 0 for most, which are left out.

    An exact match weighs 1, as does a span that starts or ends where a mention does. Of the others, which
    are seldom proposed, a few weigh for them all.
    """
    is_near = np.maximum(boundaries[spans.starts, 0], boundaries[spans.ends - 1, 1]) >= _LEAST_BOUNDARY
    is_near |= matches.find(spans) >= 0
    shares = np.where(is_near, 1, np.maximum(_FAR_SHARE, 1 / spans.widths**2))
    return ((rng.random(len(shares)) < shares) / shares).astype(np.float32)


def sample_spans(
    span_sentences: np.ndarray, targets: np.ndarray, n_negatives: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the rows of every mention, and of `n_negatives` random other spans of each sentence."""
    is_negative = targets[:, 0] >= 0.5  # soft targets are seldom exactly 1
    negatives = np.flatnonzero(is_negative)
    sentences = span_sentences[negatives]
    shuffled = negatives[np.lexsort((rng.random(len(negatives)), sentences))]
    place_in_sentence = np.arange(len(negatives)) - np.searchsorted(sentences, sentences)
    return np.union1d(np.flatnonzero(~is_negative), shuffled[place_in_sentence < n_negatives])


def unseen_chances(words: Words) -> np.ndarray:
    """Return each word's chance to be trained as if it were new, which falls with the documents that have it.

    New words are like the rare ones. Common ones mark the ends of mentions, and are seldom best hidden.
    """
    ids = words.respelled(str.lower).ids
    is_first = np.diff(words.documents[words.sentences], prepend=-1) != 0
    is_first[::_LONGEST_DOCUMENT_WORDS] = True
    n_ids = ids.max(initial=0) + 1
    n_documents = np.bincount(np.unique(is_first.cumsum() * n_ids + ids) % n_ids)[ids]
    return (_LEAST_UNSEEN_CHANCE + (1 - _LEAST_UNSEEN_CHANCE) / n_documents).astype(np.float32)


class TrainingBatch(NamedTuple, Generic[Array]):
    """A batch with its targets, and the entities whose states the GCN must compute for it."""

    words: tuple[WordBatch[Array], ...]  # for each of the model's networks
    spans: SpanBatch[Array]  # its neighborhoods name entities by their places in the sub-graph
    entities: EntityBatch[Array] | None
    learned: Array  # (n_learned,) the spans that the loss is over
    n_learned: int  # or more, where they are a sample that stands for so many
    targets: Array  # (n_spans, 1 + n_types), each row adding up to 1
    n_types: Array  # (n_spans,) how many types share a span's target
    weights: Array  # (n_spans,) in the loss
    boundaries: Array | None  # (n_words, 2) the targets of a learned proposer


class Totals(NamedTuple):
    """The counts that normalise the loss, added up over all batches of a step in all processes."""

    n_learned: int
    uses: np.ndarray  # for each entity of the graph, the batches that attend to it


class TrainingSet:
    """Makes batches of an index's training sentences, and of any `unlabelled` ones after them.

    `teach` may replace the targets that the labels give, given all the words and those targets.
    """

    def __init__(
        self,
        index: StoredIndex,
        maker: BatchMaker,
        unlabelled: Words | None = None,
        teach: Callable[[Words, SpanScores], SpanScores] | None = None,
    ) -> None:
        self._index, self._maker = index, maker
        labelled, mentions = index.training
        self.words = words = concatenated(labelled, unlabelled) if unlabelled else labelled
        targets = gold_targets(mentions, n_types=len(maker.graph.types), max_width=maker.max_width)
        self._targets = teach(words, targets) if teach else targets
        self._first_targets = np.searchsorted(self._targets.spans.starts, words.sentence_offsets)
        self._documents = np.full(len(words.n_words), NO_DOCUMENT)
        self._documents[: len(index.documents)] = index.documents
        self.ids = np.flatnonzero(words.n_words)
        self.n_pieces = maker.make_input.count_pieces(words)[self.ids]

    def targets(self, ids: np.ndarray, words: Words) -> SpanScores:
        """Return the targets of the sentences `ids`, whose `words` have been taken out as a batch."""
        counts = self._first_targets[ids + 1] - self._first_targets[ids]
        spans, probabilities = self._targets.take(concatenated_ranges(self._first_targets[ids], counts))
        shifts = np.repeat(words.sentence_offsets[:-1] - self.words.sentence_offsets[ids], counts)
        return SpanScores(Spans(spans.starts + shifts, spans.widths), probabilities)

    def _stored_edges(self, ids: np.ndarray, words: Words, spans: Spans) -> Edges | None:
        """Return the index's neighbors of `spans`, unless they are not needed or a sentence is unlabelled."""
        if self._maker.settings.graph == "none" or ids.max() >= len(self._index.documents):
            return None
        rows = all_spans(words.sentence_offsets, self._index.graph.max_width).find(spans)
        return self._index.span_edges(ids).take(rows)

    @cached_property
    def _unseen_chances(self) -> np.ndarray:
        return unseen_chances(self.words)

    def _with_unseen_words(self, batch: WordBatch, ids: np.ndarray, rng: np.random.Generator) -> WordBatch:
        """Return the `batch` of the sentences `ids`, with some words that a spelling encoder takes as new."""
        if not isinstance(spellings := batch.encoder_input, HashedSpellings):
            return batch
        chances = self._unseen_chances[concatenated_ranges(self.words.sentence_offsets[ids], batch.n_words)]
        return batch._replace(encoder_input=spellings._replace(is_unseen=rng.random(len(chances)) < chances))

    def batch(self, ids: np.ndarray, rng: np.random.Generator) -> TrainingBatch:
        """Return the training batch of the sentences `ids`. `rng` samples negatives and drops neighbors."""
        maker, settings, words = self._maker, self._maker.settings, self.words.take(ids)
        if settings.spacing:  # so that the model also learns to tag words that come with no text
            is_bare = rng.random(len(ids)) < settings.spacing_dropout
            words = replace(words, has_text=words.has_text & ~is_bare)
        spans = all_spans(words.sentence_offsets, maker.max_width)
        targets = self.targets(ids, words).at(spans)
        matches = maker.exact_matches(words)
        learned, weights = np.arange(len(targets)), np.ones(len(targets), np.float32)
        boundaries = boundary_targets(spans, targets, len(words.ids)) if settings.learns_to_propose else None
        if settings.negatives:
            learned = sample_spans(words.sentences[spans.starts], targets, settings.negatives, rng)
        n_learned = len(learned)
        if boundaries is not None and not settings.negatives:
            learned = np.flatnonzero(weights := sample_far_spans(spans, boundaries, matches.spans, rng))
        if not settings.needs_all_spans:
            spans, targets, weights = spans.take(learned), targets[learned], weights[learned]
            learned = np.arange(len(learned))
        documents = self._documents[ids] if settings.hide_own_document else None
        lexical = self._stored_edges(ids, words, spans)
        inputs = maker.spans(words, spans, matches=matches, lexical=lexical, documents=documents)
        entities = None
        if inputs.neighborhoods:
            neighborhoods = drop_entities(inputs.neighborhoods, settings.neighbor_dropout, rng)
            terms = inputs.as_terms
            wanted = np.unique(np.concatenate([part.entities for part in (neighborhoods, terms) if part]))
            entities = maker.entities(wanted)
            inputs = inputs._replace(
                neighborhoods=renumber_entities(neighborhoods, wanted),
                as_terms=terms and renumber_entities(terms, wanted),
            )
        if inputs.as_terms:
            hidden = inputs.as_terms.linked
            weights[hidden[targets[hidden, 0] < 0.5]] = settings.unseen_weight
        makers = (maker, maker.second) if settings.has_second_network else (maker,)
        read = tuple(self._with_unseen_words(own.words(words), ids, rng) for own in makers)
        shared = shared_among_types(targets), count_types(targets)
        return TrainingBatch(read, inputs, entities, learned, n_learned, *shared, weights, boundaries)
