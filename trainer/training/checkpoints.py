"""All that a run needs to go on, in one file that is replaced in one step.

No random state is kept: every step draws its randomness from the seed and its own number.
"""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from trainer.folder.record import CHECKPOINT
from trainer.folder.tensors import load_weights, read_tensors, write_tensors
from trainer.model.classifier import SpanClassifier


@dataclass(kw_only=True)
class RunState:
    step: int = 0  # how many are done
    epoch_loss: float = 0.0  # added up over this epoch's steps so far
    seconds: float = 0.0
    scaler: dict[str, Any] = field(default_factory=dict)  # the loss scale of fp16
    epochs: list[dict[str, Any]] = field(default_factory=list)  # the lines of metrics.jsonl

    @property
    def best_epoch(self) -> dict[str, Any]:
        """By dev F1; the later of two that tie, so the last when there is no dev split."""
        return max(reversed(self.epochs), key=lambda epoch: epoch["dev"]["f1"] if epoch["dev"] else 0)


def save_checkpoint(folder: Path, model: SpanClassifier, optimizer: Optimizer, state: RunState) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for number, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in moments.items()}
    write_tensors(folder / CHECKPOINT, tensors, json.dumps(asdict(state)))


def load_checkpoint(folder: Path, model: SpanClassifier, optimizer: Optimizer) -> RunState:
    tensors, note = read_tensors(folder / CHECKPOINT)
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups[group][name] = tensor
    load_weights(model, groups.pop("model"), folder / CHECKPOINT)
    moments = {int(number): group for number, group in groups.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return RunState(**json.loads(note))
