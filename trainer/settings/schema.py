"""Every setting of a model and its training. docs/settings.md says what each one means."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin

from pipeline.messages.errors import SpangraphError

GraphMode = Literal["none", "span", "full"]
OverlapMode = Literal["none", "conv", "attention"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Decoding = Literal["nested", "flat", "raw"]
Thresholds = (
    float | Mapping[str, float]
)  # a user's: for all types, or by type, where "" stands for the others
SPELLING = "spelling"  # as `encoder`: hashed character n-grams, and no transformer
_SECOND_SPAN_UNITS = 128
_JUST_OVER_1 = math.nextafter(1, 2)


def _number(default: float, least: float, below: float = math.inf) -> Any:
    """Return a dataclass field for a number that must be from `least` up to, but not including, `below`."""
    return field(default=default, metadata={"range": (least, below)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a model and its training. A new one needs a step in `trainer/folder/migrations.py`."""

    # Words
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    layer_pooling: Literal["mean", "last"] = "mean"
    piece_pooling: Literal["mean", "first"] = "mean"
    word_shapes: bool = True
    spacing: bool = True
    spacing_dropout: float = _number(0.15, 0, 1)
    char_units: int = _number(0, 0)
    word_vectors: str = ""
    lstm_units: int = _number(128, 0)
    dropout: float = _number(0.2, 0, 1)

    # The spelling encoder, and the second network that reads it
    spelling_rows: int = _number(50_000, 1)
    spelling_units: int = _number(96, 1)
    spelling_share: float = _number(0.5, 0, 1)
    piece_vectors: str = "auto"
    guess_weight: float = _number(0.1, 0)

    # Spans
    max_width: int = _number(0, 0)
    proposer: Literal["all", "learned"] = "all"
    span_representation: Literal["endpoints", "max", "concat"] = "endpoints"
    span_units: int = _number(192, 1)
    width_units: int = _number(25, 1)
    span_table_units: int = _number(32, 0)
    overlap: OverlapMode = "none"
    conv_relu: bool = False
    head_units: int = _number(0, 0)
    cls_and_width: bool = True
    types_per_span: Literal["auto", "one", "several"] = "auto"

    # From probabilities to mentions
    decode: Literal["auto", "nested", "flat", "raw"] = "auto"
    threshold: float = _number(0.4, 0, 1)
    agreement: float = _number(0.5, 0, 1)
    tune_on_dev: bool = True
    dictionary_share: float = _number(1.0, 0, _JUST_OVER_1)

    # Retrieval graph
    graph: GraphMode = "full"
    entity_encoder: Literal["projected", "shared"] = "projected"
    hops: int = _number(2, 1)
    gcn_units: int = _number(64, 1)
    gcn_fan_out: int = _number(10, 1)
    span_fan_out: int = _number(8, 1)
    hop_fan_out: int = _number(0, 0)
    link_exact: bool = True
    edge_features: bool = True
    weigh_evidence: bool = True
    neighbor_dropout: float = _number(0.2, 0, 1)
    no_graph_share: float = _number(0.4, 0, 1)
    unseen_weight: float = _number(1.5, 0)
    hide_own_document: bool = True
    beta: float = _number(0.1, 0)

    # Training
    epochs: int = _number(0, 0)
    teacher: str = ""
    unlabelled: str = ""
    negatives: int = _number(0, 0)
    adversarial_step: float = _number(0.1, 0)
    batch_pieces: int = _number(640, 1)
    pass_pieces: int = _number(0, 0)
    gradient_checkpointing: bool = False
    learning_rate: float = _number(2e-3, 0)
    encoder_learning_rate: float = _number(1.5e-4, 0)
    spelling_learning_rate: float = _number(5e-3, 0)
    weight_decay: float = _number(0.01, 0)
    warmup_share: float = _number(0.05, 0, 1)
    schedule: Literal["linear", "constant"] = "linear"
    precision: Precision = "auto"
    checkpoint_minutes: float = _number(3.0, 0)
    seed: int = _number(0, 0, 2**32)

    @property
    def frozen(self) -> bool:
        """Whether training leaves the encoder's weights as they are."""
        return self.encoder_learning_rate == 0 and self.encoder != SPELLING

    @property
    def fine_tunes(self) -> bool:
        """Whether training changes the weights of a transformer, which is what takes long."""
        return self.encoder_learning_rate > 0 and self.encoder != SPELLING

    @property
    def has_second_network(self) -> bool:
        """Whether a network that reads only spellings is trained beside that of the transformer."""
        return self.spelling_share > 0 and self.encoder != SPELLING

    @property
    def reads_piece_vectors(self) -> bool:
        """Whether the model has a spelling encoder, and that reads a pretrained table of pieces too."""
        return bool(self.piece_vectors) and (self.encoder == SPELLING or self.has_second_network)

    @property
    def piece_model(self) -> str:
        """The model that has that table. "auto" takes the transformer, or with none, the default one."""
        if self.piece_vectors != "auto":
            return self.piece_vectors
        return Settings.encoder if self.encoder == SPELLING else self.encoder

    @property
    def transformer_reads_spacing(self) -> bool:
        """Whether the transformer's pieces follow the text's spacing. Frozen, its cache could not tell."""
        return self.spacing and not self.frozen

    @property
    def needs_all_spans(self) -> bool:
        """Whether a span's score depends on other spans, so that training cannot leave any out."""
        return self.overlap != "none" or self.span_table_units > 0

    @property
    def learns_to_propose(self) -> bool:
        """Whether the network picks the spans that are worth scoring, by their starts and ends."""
        return self.proposer == "learned" and not self.needs_all_spans

    @property
    def n_gcn_layers(self) -> int:
        """The number of GCN layers, which is the K of Wan et al."""
        return {"none": 0, "span": 1, "full": self.hops}[self.graph]

    @property
    def reads_terms(self) -> bool:
        """Whether training teaches the model what a term from a list is worth."""
        return self.graph != "none" and self.link_exact and self.edge_features and self.hide_own_document

    @property
    def teaches_itself(self) -> bool:
        """Whether a first round on the labels alone gives the model that labels the `unlabelled` text."""
        return bool(self.unlabelled and not self.teacher)

    def of_second_network(self) -> "Settings":
        """Return the second network's settings: these, but over spellings alone and with no proposer."""
        return replace(
            self,
            encoder=SPELLING,
            word_shapes=False,
            char_units=0,
            word_vectors="",
            lstm_units=self.lstm_units or Settings.lstm_units,
            proposer="all",
            span_representation="endpoints",
            span_units=min(self.span_units, _SECOND_SPAN_UNITS),
            overlap="none",
            cls_and_width=False,
            entity_encoder="projected",
        )

    def inference_batch_size(self, usual: int) -> int:
        """Return the `usual` size of a batch without gradients, or less if `pass_pieces` is small."""
        return min(usual, 4 * self.pass_pieces or usual)

    def updated(self, changes: Mapping[str, Any], source: str) -> "Settings":
        """Return a copy with `changes`, each checked. `source` says in a message where they came from."""
        known = {setting.name: setting for setting in fields(self)}
        for key, value in changes.items():
            if key not in known:
                nearest = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
                mend = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
                raise SpangraphError(f"{source}: there is no setting {key!r}. {mend}")
            if wanted := _wanted_instead(value, known[key].type, known[key].metadata.get("range")):
                raise SpangraphError(f"{source}: {key} is {value!r}. Give {wanted}.")
        # NumPy's numbers, as a sweep gives them, are no JSON.
        plain = {key: value.item() if hasattr(value, "item") else value for key, value in changes.items()}
        return replace(self, **plain)


# These values switch off all that model format 2 added. The papers' models have none of it.
FORMAT_1_VALUES: dict[str, Any] = {
    "spacing": False,
    "spacing_dropout": 0.0,
    "spelling_share": 0.0,
    "span_table_units": 0,
    "threshold": 0.0,
    "agreement": 0.0,
    "tune_on_dev": False,
}


def _wanted_instead(value: Any, kind: Any, limits: Any) -> str | None:
    """Return None if `value` is of the type `kind` and within `limits`, or else words for what would be."""
    if get_origin(kind) is Literal:
        return None if value in get_args(kind) else "one of " + ", ".join(map(repr, get_args(kind)))
    if kind in (bool, str):
        return None if type(value) is kind else {bool: "true or false", str: "a string"}[kind]
    least, below = limits
    is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if is_number and least <= value < below:
        return None
    number = "a whole number" if kind is int else "a number"
    return f"{number} from {least} " + {math.inf: "up", _JUST_OVER_1: "to 1"}.get(below, f"to below {below}")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The rules by which scored spans are kept as mentions. A model stores its own."""

    decoding: Decoding
    threshold: float | None = None  # with None, a span's best type must be likelier than no entity
    agreement: float = 0.0  # how far a span moves to the mean of the same words in its document
