"""Section 3.2 of Wan et al.: the encoder's words, their characters and fixed vectors → words in context."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.arrays.ragged import offsets_of, rows_of
from pipeline.text.words import N_SPACINGS
from trainer.batches.spellings import N_SHAPES, Spellings
from trainer.model.devices import to_tensor
from trainer.settings.schema import SPELLING, Settings

_MOST_PADDING = 3  # padded cells for each real one
_GROUP_RATIO = 1.25  # of the longest sequence of a group to its shortest
_GUESS_SHARPNESS = 3.0


class BiLSTM(nn.Module):
    """Two LSTMs over padded sequences, one of them reversed. On a CPU that beats packed sequences."""

    def __init__(self, in_units: int, units: int) -> None:
        super().__init__()
        self.units = 2 * units
        self.rightward = nn.LSTM(in_units, units, batch_first=True)
        self.leftward = nn.LSTM(in_units, units, batch_first=True)

    def forward(self, items: Tensor, lengths: np.ndarray) -> Tensor:
        """Read sequences that lie end to end: (n_items in all, in_units) → (n_items in all, 2 × units)."""
        if not len(items):
            return items.new_zeros(0, self.units)
        if len(lengths) * lengths.max() <= _MOST_PADDING * len(items):
            return self._padded(items, lengths)
        # Entities are many and mostly short, so those of about one length get a pass of their own.
        groups = np.ceil(np.log(np.maximum(lengths, 1)) / np.log(_GROUP_RATIO))
        by_item = np.repeat(groups, lengths)
        order, (distinct, sizes) = by_item.argsort(kind="stable"), np.unique(by_item, return_counts=True)
        parts = items.index_select(0, to_tensor(order, items.device)).split(sizes.tolist())
        outputs = [
            self._padded(part, lengths[groups == group]) for part, group in zip(parts, distinct, strict=True)
        ]
        return torch.cat(outputs).index_select(0, to_tensor(order.argsort(), items.device))

    def _padded(self, items: Tensor, lengths: np.ndarray) -> Tensor:
        """Return what `forward` does, by one pass over all sequences padded to the longest."""
        offsets = offsets_of(lengths)
        owners, n_columns = rows_of(offsets), int(lengths.max())
        positions = np.arange(len(items)) - offsets[owners]
        halves = []
        for lstm, columns in ((self.rightward, positions), (self.leftward, lengths[owners] - 1 - positions)):
            places = to_tensor(owners * n_columns + columns, items.device)
            padded = items.new_zeros(len(lengths) * n_columns, items.shape[1]).index_copy_(0, places, items)
            states, _ = lstm(padded.view(len(lengths), n_columns, -1))
            halves.append(states.flatten(0, 1).index_select(0, places))
        return torch.cat(halves, dim=1)


class WordGuesser(nn.Module):
    """Guesses from each direction of a BiLSTM which word it will read next. Only training uses it.

    So every word teaches something about its context, where labels are few (Rei, ACL 2017).
    """

    def __init__(self, lstm_units: int, vector_units: int) -> None:
        super().__init__()
        self.rightward, self.leftward = (nn.Linear(lstm_units, vector_units) for _ in range(2))

    def forward(self, states: Tensor, n_words: np.ndarray, vectors: Tensor, places: Tensor) -> Tensor:
        """Return the summed cross-entropy of the guesses. Each word is at its place among fixed `vectors`."""
        followed = to_tensor(np.flatnonzero(np.diff(rows_of(offsets_of(n_words))) == 0), states.device)
        rightward, leftward = states.chunk(2, dim=1)
        guesses = (
            self.rightward(rightward.index_select(0, followed)),
            self.leftward(leftward.index_select(0, followed + 1)),
        )
        logits = torch.cat(guesses) @ (_GUESS_SHARPNESS * functional.normalize(vectors)).T
        return functional.cross_entropy(logits, places[torch.cat([followed + 1, followed])], reduction="sum")


class CharacterEncoder(nn.Module):
    """The Char-BiLSTM of Wan et al., which reads each word's bytes."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(256, units)
        self.lstm = BiLSTM(units, units)

    def forward(self, spellings: Spellings) -> Tensor:
        """Return (n_words, 2 × units): the last state of each direction, for each word of the batch."""
        rightward, leftward = self.lstm(self.embed(spellings.bytes), spellings.n_bytes).chunk(2, dim=1)
        offsets = to_tensor(offsets_of(spellings.n_bytes), rightward.device)
        last = rightward.index_select(0, offsets[1:] - 1), leftward.index_select(0, offsets[:-1])
        return torch.cat(last, dim=1).index_select(0, spellings.places)


class WordContext(nn.Module):
    """The Word-Char BiLSTM of Wan et al., which puts words in context. Each of its parts can be left out."""

    fixed_vectors: Tensor  # row 0, for a word that has none, is zeros

    def __init__(self, *, encoder_units: int, fixed_vectors: Tensor, settings: Settings) -> None:
        super().__init__()
        self.register_buffer(
            "fixed_vectors", torch.cat([fixed_vectors.new_zeros(1, fixed_vectors.shape[1]), fixed_vectors])
        )
        self.shapes = nn.Embedding(N_SHAPES, encoder_units) if settings.word_shapes else None
        if self.shapes:
            nn.init.normal_(self.shapes.weight, std=0.02)
        self.spacing = None
        if settings.spacing and settings.encoder != SPELLING:  # that encoder reads the spacing itself
            self.spacing = nn.Embedding(N_SPACINGS, encoder_units)
            nn.init.normal_(self.spacing.weight, std=0.1)
        self.characters = CharacterEncoder(settings.char_units) if settings.char_units else None
        self.dropout = nn.Dropout(settings.dropout)
        in_units = encoder_units + 2 * settings.char_units + fixed_vectors.shape[1]
        self.lstm = BiLSTM(in_units, settings.lstm_units) if settings.lstm_units else None
        self.units = self.lstm.units if self.lstm else in_units

    def forward(
        self, words: Tensor, n_words: np.ndarray, spellings: Spellings | None, spacing: Tensor | None = None
    ) -> Tensor:
        """Add the words' spellings and run the BiLSTM: (n_words, encoder_units) → (n_words, units)."""
        if self.spacing and spacing is not None:
            words = words + self.spacing(spacing)
        if spellings and self.shapes:
            words = words + self.shapes(spellings.shapes)
        if spellings and (self.characters or self.fixed_vectors.shape[1]):
            characters = [self.characters(spellings)] if self.characters else []
            words = torch.cat([words, *characters, self.fixed_vectors[spellings.vector_rows]], dim=1)
        if self.lstm:
            words = self.lstm(self.dropout(words), n_words)
        return self.dropout(words)
