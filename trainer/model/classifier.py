"""The network: words → their states and likely boundaries, and then spans → their logits."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.batches.encoders import Encoded
from trainer.batches.maker import BatchMaker, SpanBatch, WordBatch
from trainer.batches.subgraphs import Neighborhoods
from trainer.model.context import WordContext, WordGuesser
from trainer.model.encoders import PieceVectors, SpellingEncoder, TransformerEncoder
from trainer.model.overlap import Band, OverlapAttention, OverlapConv
from trainer.model.retrieval import RetrievalGraph
from trainer.model.spans import SpanTable, make_spans
from trainer.settings.schema import Precision

_NO_ENTITY_LOGIT = 5.0  # at the start: about 99 spans in 100 are no entity
_BOUNDARY_LOGIT = -2.5  # and a mention starts at one word in 13
_FURTHER_TYPES_LOGIT = -2.0
_OVERLAPS: dict[str, type[OverlapConv | OverlapAttention]] = {
    "conv": OverlapConv,
    "attention": OverlapAttention,
}


class WordStates(NamedTuple):
    """Holds what a network has read in a batch's words."""

    encoded: Encoded[Tensor]
    in_context: Tensor  # (n_words, units)
    boundaries: Tensor | None  # (n_words, 2) a learned proposer's logits of a start and of an end


class SpanLogits(NamedTuple):
    """Holds a network's output for a batch's spans."""

    logits: Tensor  # (n_spans, 1 + n_types)
    without_graph: Tensor
    attention: Tensor | None  # (n_edges,)
    n_types: Tensor | None  # (n_spans,) from `count_types`


class SpanClassifier(nn.Module):
    """The whole network: an encoder, a BiLSTM, span vectors, attention to neighbors, and logits.

    It may hold a `second` of its kind over spellings, which trains on the same spans and tags by itself.
    """

    def __init__(
        self, *, encoder: TransformerEncoder | SpellingEncoder, fixed_vectors: Tensor, maker: BatchMaker
    ) -> None:
        super().__init__()
        self.settings = settings = maker.settings
        self._max_width = maker.max_width
        self.encoder = encoder
        self.context = WordContext(
            encoder_units=self.encoder.units, fixed_vectors=fixed_vectors, settings=settings
        )
        self.spans = make_spans(settings, word_units=self.context.units, max_width=maker.max_width)
        self.overlap = _OVERLAPS[settings.overlap](self.spans.units) if settings.overlap != "none" else None
        units = self.overlap.units if self.overlap else self.spans.units
        self.hidden = nn.Linear(units, settings.head_units) if settings.head_units else None
        self.sizes = nn.Embedding(maker.max_width, settings.width_units)

        # Linear_s of Eq. 8, cut into one block for each part of Eq. 6. The concatenation is never made.
        n_classes = 1 + len(maker.graph.types)
        self.span_logits = nn.Linear(settings.head_units or units, n_classes)
        nn.init.constant_(self.span_logits.bias[:1], _NO_ENTITY_LOGIT)
        if settings.cls_and_width:
            self.cls_logits = nn.Linear(self.encoder.units, n_classes, bias=False)
            self.size_logits = nn.Linear(settings.width_units, n_classes, bias=False)
        self.graph: RetrievalGraph | None = None
        if settings.graph != "none":
            self.graph = RetrievalGraph(
                maker=maker,
                encoder_units=self.encoder.units,
                word_units=self.context.units,
                span_units=self.spans.units,
            )
            self.graph_logits = nn.Linear(self.graph.units, n_classes, bias=False)
        self.table: SpanTable | None = None
        if settings.span_table_units:
            self.table = SpanTable(span_units=self.spans.units, units=settings.span_table_units)
            self.table_logits = nn.Linear(settings.span_table_units, n_classes, bias=False)
        self.proposer: nn.Linear | None = None
        if settings.learns_to_propose:
            self.proposer = nn.Linear(self.context.units, 2)
            nn.init.constant_(self.proposer.bias, _BOUNDARY_LOGIT)
        self.further_types: nn.Linear | None = None  # how many a mention has beside its first
        if settings.types_per_span == "several":
            self.further_types = nn.Linear(self.spans.units, 1)
            nn.init.constant_(self.further_types.bias, _FURTHER_TYPES_LOGIT)
        self.guesser: WordGuesser | None = None
        if (
            isinstance(encoder, SpellingEncoder)
            and encoder.pieces
            and self.context.lstm
            and settings.guess_weight
        ):
            self.guesser = WordGuesser(settings.lstm_units, encoder.pieces.table.shape[1])
        self.second: SpanClassifier | None = None
        if settings.has_second_network:
            spelling = SpellingEncoder(maker.second.settings, maker.hasher)
            self.second = SpanClassifier(
                encoder=spelling, fixed_vectors=torch.zeros(0, 0), maker=maker.second
            )

    @property
    def networks(self) -> list["SpanClassifier"]:
        """This network, and the second one if it has one."""
        return [self, self.second] if self.second else [self]

    @property
    def piece_vectors(self) -> PieceVectors | None:
        """The pretrained vectors that the spelling encoder of either network reads, if it reads any."""
        encoder = self.networks[-1].encoder
        return encoder.pieces if isinstance(encoder, SpellingEncoder) else None

    @property
    def device(self) -> torch.device:
        """The device that the weights are on."""
        return self.sizes.weight.device

    def encode(self, encoder_input: Any, precision: Precision | None = None) -> Encoded[Tensor]:
        """Return the encoder's vectors for `encoder_input`, which may be cached vectors already.

        With no `precision`, training has that of the settings, and tagging fp32.
        """
        if isinstance(encoder_input, Encoded):
            return encoder_input
        usual = self.settings.precision if self.training else "fp32"
        return self.encoder(encoder_input, precision=precision or usual)

    def read(self, batch: WordBatch) -> WordStates:
        """Encode the batch's words, and put them in their context."""
        encoded = self.encode(batch.encoder_input)
        states = self.context(encoded.words, batch.n_words, batch.spellings, batch.spacing)
        return WordStates(encoded, states, self.proposer(states) if self.proposer else None)

    def classify_text(self, words: WordStates, batch: SpanBatch) -> tuple[Tensor, Tensor]:
        """Return the spans' vectors, and their logits without the graph."""
        spans = refined = self.spans(words.in_context, batch.spans)
        if self.overlap:
            refined = self.overlap(refined, Band(batch.spans, len(words.in_context), self._max_width))
        if self.settings.overlap == "conv" and self.settings.conv_relu:
            refined = torch.relu(refined)
        if self.hidden:
            refined = torch.relu(self.hidden(refined))
        logits = self.span_logits(refined)
        if self.table:
            logits = logits + self.table_logits(self.table(spans, batch.around))
        if self.settings.cls_and_width:
            of_sentences = self.cls_logits(self.context.dropout(words.encoded.cls))
            logits = logits + of_sentences.index_select(0, batch.sentences)
            logits = logits + self.size_logits(self.sizes.weight).index_select(0, batch.spans.widths - 1)
        return spans, logits

    def add_neighbors(
        self,
        spans: Tensor,
        logits: Tensor,
        neighborhoods: Neighborhoods | None,
        entities: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Return `logits` with the neighbors' evidence added, and each edge's attention.

        `entities` are the states and types that `neighborhoods` refer to; by default, the stored ones.
        """
        if not self.graph or not neighborhoods:
            return logits, None
        states, types = entities or (self.graph.states, self.graph.entity_types)
        evidence, gamma = self.graph(spans, neighborhoods, states, types)
        return logits.index_add(0, neighborhoods.linked, self.graph_logits(evidence)), gamma

    def count_types(self, spans: Tensor) -> Tensor | None:
        """Return the number of types to expect of each span if it is a mention, unless that is always 1."""
        return 1 + functional.softplus(self.further_types(spans)[:, 0]) if self.further_types else None

    def forward(self, words: WordStates, batch: SpanBatch) -> SpanLogits:
        """Score the spans by Eq. 6 and 8 of Wan et al., and Eq. 4 of Zaratiana et al.

        A span with no neighbor has h^graph = 0.
        """
        spans, plain = self.classify_text(words, batch)
        logits, gamma = self.add_neighbors(spans, plain, batch.neighborhoods)
        return SpanLogits(logits, plain, gamma, self.count_types(spans))
