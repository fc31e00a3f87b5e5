"""All that a run needs to go on, in one file; and signals, held back until that can be saved.

No random state is kept: every step draws its randomness from the seed and its own number.
"""

import json
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer

from pipeline.messages.logs import log
from trainer.folder.parts import load_weights, write_tensors
from trainer.folder.record import CHECKPOINT
from trainer.folder.tensors import read_arrays
from trainer.model.classifier import SpanClassifier


@dataclass(kw_only=True)
class RunState:
    """How far a training run has come. It is saved in the checkpoint's metadata."""

    step: int = 0  # how many are done
    epoch_loss: float = 0.0  # added up over this epoch's steps so far
    seconds: float = 0.0
    unlabelled: str = ""  # a digest of that text, which decides the steps as the index does
    scaler: dict[str, Any] = field(default_factory=dict)  # the loss scale of fp16
    epochs: list[dict[str, Any]] = field(default_factory=list)  # the lines of metrics.jsonl

    @property
    def merits(self) -> list[float]:
        """What the epochs are compared by: dev's F1 less any handicap, or 0 with no dev."""
        return [epoch["dev"]["f1"] - epoch.get("handicap", 0) if epoch["dev"] else 0 for epoch in self.epochs]

    @property
    def best_epoch(self) -> dict[str, Any]:
        """The metrics of the epoch with the most merit, and the later of a tie."""
        return self.epochs[max(reversed(range(len(self.epochs))), key=self.merits.__getitem__)]


def save_checkpoint(folder: Path, model: SpanClassifier, optimizer: Optimizer, state: RunState) -> None:
    """Replace the checkpoint in `folder` with the weights, the optimizer's moments and `state`."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for number, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in moments.items()}
    write_tensors(folder / CHECKPOINT, tensors, json.dumps(asdict(state)))


def load_checkpoint(folder: Path, model: SpanClassifier, optimizer: Optimizer) -> RunState:
    """Restore `model` and `optimizer` from the checkpoint in `folder`, and return the run's state."""
    arrays, metadata = read_arrays(folder / CHECKPOINT)
    groups: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups[group][name] = array
    load_weights(model, groups.pop("model"), folder / CHECKPOINT)
    moments = {
        int(number): {name: torch.from_numpy(array) for name, array in group.items()}
        for number, group in groups.items()
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return RunState(**json.loads(metadata))


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after it had saved a checkpoint."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Yield a list that gets the first signal. Another Ctrl-C stops the program at once."""
    received: list[int] = []
    received_at = 0.0

    def hold(number: int, frame: FrameType | None) -> None:
        """Record the first signal, and raise on a second Ctrl-C."""
        nonlocal received_at
        if received:
            # One stop can arrive twice: sent to the process, and to its group.
            if number == signal.SIGINT and time.monotonic() > received_at + 1:
                raise KeyboardInterrupt
            return
        received.append(number)
        received_at = time.monotonic()
        log.info("Saving a checkpoint after this step. Press Ctrl-C again to stop without one.")

    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set handlers
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, hold) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
