"""The two encoders, which give each word a vector: a Hugging Face transformer, or hashed spellings."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.messages.errors import SpangraphError
from pipeline.text.words import N_SPACINGS
from trainer.batches.encoders import Encoded
from trainer.batches.spellings import N_SHAPES, HashedSpellings, SpellingHasher
from trainer.batches.windows import Windows
from trainer.model.devices import computing_in, without_cudnn_attention
from trainer.model.segments import segment_sum
from trainer.settings.schema import Precision, Settings

if TYPE_CHECKING:  # the import takes seconds, and the spelling encoder does not need it
    from transformers import PreTrainedModel

_PIECES_AT_ONCE = 8192
_SHAPE_UNITS, _SPACING_UNITS = 24, 8
_PIECE_AXES, _PIECE_UNITS = 192, 96  # of a piece vector, before and after its layer
SPELLING_EPSILON = 1e-3  # of the normalisation
_GRAM_DROPOUT = 0.2
# Of the words that a training step takes as unseen, these shares lose all their grams, and their pieces too.
_ALL_GRAMS_DROPOUT, _WORD_DROPOUT = 0.5, 0.2


class TransformerEncoder(nn.Module):
    """Runs a Hugging Face transformer, and pools its pieces into words.

    A word is the mean of its pieces (Wan et al., 3.2), or its first piece (Zaratiana et al., 2.1).
    """

    def __init__(self, transformer: "PreTrainedModel", settings: Settings) -> None:
        super().__init__()
        self.transformer = transformer.requires_grad_(not settings.frozen)
        if isinstance(pooler := getattr(transformer, "pooler", None), nn.Module):
            # Nothing reads it, and several processes would look for its gradient.
            pooler.requires_grad_(False)
        self.units: int = transformer.config.hidden_size
        self._settings = settings
        self.exported: Callable[[Tensor, Tensor], Tensor] | None = None  # runs in place of `pieces`

    def train(self, mode: bool = True) -> "TransformerEncoder":
        """Set the mode. A frozen encoder takes no dropout, so that it gives what its cache would."""
        return super().train(mode and not self._settings.frozen)

    def recompute_in_backward(self) -> None:
        """Turn on gradient checkpointing, which keeps only each layer's input for the backward pass."""
        if not self.transformer.supports_gradient_checkpointing:
            raise SpangraphError(
                f"{self._settings.encoder} has no gradient checkpointing. Set gradient_checkpointing = "
                "false, and lower pass_pieces instead."
            )
        self.transformer.config.use_cache = False
        # transformers renamed this during version 5.
        enable = getattr(self.transformer, "activation_checkpointing_enable", None)
        (enable or self.transformer.gradient_checkpointing_enable)({"use_reentrant": False})

    def pieces(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return a vector for each piece: (n_windows, n_columns) → (n_windows, n_columns, units).

        The last layer has lost much of a word's spelling, which the mean of all layers keeps.
        """
        if self._settings.layer_pooling == "last":
            return self.transformer(input_ids=ids, attention_mask=mask).last_hidden_state
        layers = self.transformer(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        # Normalised first: in some encoders a few layers are a hundred times larger than the others.
        normalised = [functional.layer_norm(layer.float(), [self.units]) for layer in layers]
        return torch.stack(normalised).mean(dim=0)

    def forward(self, windows: Windows[Tensor], *, precision: Precision = "fp32") -> Encoded:
        """Return a vector for each word, and each sentence's [CLS], computing in `precision`."""
        at_once = max(1, _PIECES_AT_ONCE // windows.ids.shape[1])  # a whole book is one batch
        with computing_in(precision, windows.ids.device), without_cudnn_attention():
            parts = [
                (self.exported or self.pieces)(ids, mask)
                for ids, mask in zip(windows.ids.split(at_once), windows.mask.split(at_once), strict=True)
            ]
        states, sizes = torch.cat(parts).float(), windows.word_sizes
        pieces = states.flatten(0, 1).index_select(0, windows.places)
        if self._settings.piece_pooling == "first":
            words = pieces.index_select(0, sizes.cumsum(0) - sizes)
        else:
            words = segment_sum(pieces, windows.piece_words, len(sizes)) / sizes[:, None]
        return Encoded(words, states[:, 0].index_select(0, windows.first_windows))


class PieceVectors(nn.Module):
    """Gives a word the mean of its pieces' pretrained vectors, which stay fixed, through a learned layer."""

    table: Tensor  # (n_pieces, _PIECE_AXES)

    def __init__(self, n_pieces: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(n_pieces, _PIECE_AXES, dtype=torch.float16))
        self.project = nn.Linear(_PIECE_AXES, _PIECE_UNITS, bias=False)
        self.dropout = nn.Dropout(_GRAM_DROPOUT)

    @torch.no_grad()
    def take_from(self, embeddings: Tensor) -> None:
        """Fill the table with a transformer's input `embeddings`, along their principal axes, whitened."""
        vectors = functional.normalize(embeddings[: len(self.table)] - embeddings.mean(dim=0))
        vectors = vectors @ torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_PIECE_AXES:]
        self.table[: len(vectors), : vectors.shape[1]] = vectors / vectors.std(dim=0).clamp(min=1e-4)

    def means(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """Return the fixed vector of each word, whose pieces' `rows` start at its place in `offsets`."""
        pieces = self.table.index_select(0, rows).float()
        places = torch.arange(len(rows), device=rows.device)
        return functional.embedding_bag(places, pieces, offsets, include_last_offset=True)

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """Return the `means` through the learned layer."""
        return self.project(self.dropout(self.means(rows, offsets)))


class SpellingEncoder(nn.Module):
    """Gives each word a vector from its hashed grams, its shape, its spacing and any piece vectors."""

    def __init__(self, settings: Settings, hasher: SpellingHasher) -> None:
        super().__init__()
        self.pieces = PieceVectors(hasher.piece_splitter.n_ids) if hasher.piece_splitter else None
        self.units = (
            settings.spelling_units + _SHAPE_UNITS + _SPACING_UNITS + _PIECE_UNITS * bool(self.pieces)
        )
        self.grams = nn.EmbeddingBag(
            settings.spelling_rows, settings.spelling_units, mode="sum", include_last_offset=True
        )
        nn.init.normal_(self.grams.weight, std=0.1)
        self.shapes = nn.Embedding(N_SHAPES, _SHAPE_UNITS)
        self.spacing = nn.Embedding(N_SPACINGS, _SPACING_UNITS)
        self.gram_dropout = nn.Dropout(_GRAM_DROPOUT)
        self.all_grams_dropout, self.word_dropout = nn.Dropout(_ALL_GRAMS_DROPOUT), nn.Dropout(_WORD_DROPOUT)

    def forward(self, inputs: HashedSpellings[Tensor], *, precision: Precision = "fp32") -> Encoded[Tensor]:
        """Return a vector for each word, always in float32. The sentences' own vectors are zeros."""
        kept = self.gram_dropout(self.grams.weight.new_ones(len(inputs.rows)))
        sums = self.grams(inputs.rows, inputs.offsets, kept).index_select(0, inputs.places)
        spellings = functional.layer_norm(sums, sums.shape[1:], eps=SPELLING_EPSILON)
        pieces = sums[:, :0]
        if self.pieces and inputs.pieces:
            pieces = self.pieces(*inputs.pieces).index_select(0, inputs.places)
        if inputs.is_unseen is not None:
            is_unseen, ones = inputs.is_unseen[:, None], sums.new_ones(len(sums), 1)
            spellings = spellings.masked_fill(is_unseen & (self.all_grams_dropout(ones) == 0), 0)
            is_hidden = is_unseen & (self.word_dropout(ones) == 0)
            spellings, pieces = spellings.masked_fill(is_hidden, 0), pieces.masked_fill(is_hidden, 0)
        words = torch.cat([spellings, self.shapes(inputs.shapes), self.spacing(inputs.spacing), pieces], 1)
        return Encoded(words, words.new_zeros(inputs.n_sentences, self.units))
