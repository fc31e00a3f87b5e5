"""The gradients of a few steps with dropout off. In a group, each process saves its own."""

from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import save_file

from pipeline.index.stored import StoredIndex
from trainer.batches.training_set import TrainingSet
from trainer.model.devices import to_device
from trainer.model.losses import training_loss
from trainer.settings.presets import fill_settings
from trainer.settings.schema import Settings
from trainer.training.assembly import fresh_model
from trainer.training.process_group import joined_process_group
from trainer.training.steps import Learner, StepMaker


def prepared(stored, config, **changes):
    plain = {"dropout": 0, "neighbor_dropout": 0, "spacing_dropout": 0, "precision": "fp32"}
    # These two depend on the rest of a pass. They are computed all the same, too small to tell.
    plain |= {"adversarial_step": 1e-9, "guess_weight": 1e-9}
    scorer = fresh_model(stored, replace(fill_settings(Settings(), config, {}), **plain | changes))
    model, maker = scorer.model, scorer.maker
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout | torch.nn.Dropout1d):
            module.p = 0
    scorer.refresh_vectors()
    return model, TrainingSet(stored, maker), maker.settings


def batches(data):
    """Several sentences; one with neighbors beside one with none; and too few to go round."""
    rng = np.random.default_rng(0)
    lonely = next(i for i in data.ids if not len(data.batch(np.array([i]), rng).entities.wanted))
    return {"many": np.arange(0, 110, 10), "lonely": np.array([0, lonely]), "one": np.array([3])}


def gradients_of(model):
    return {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}


def of_one_batch(stored, config):
    """The reference: one plain backward pass over each whole batch."""
    model, data, _ = prepared(stored, config)
    found = {}
    for name, ids in batches(data).items():
        model.train().zero_grad()
        training_loss(model, to_device(data.batch(ids, np.random.default_rng(0)), model.device)).backward()
        found |= {f"{name}/{key}": value for key, value in gradients_of(model).items()}
    return found


def of_a_learner(stored, config, group, **changes):
    model, data, settings = prepared(stored, config, **changes)
    learner, found = Learner(model, settings, group), {}
    for name, ids in batches(data).items():
        learner.accumulate(StepMaker(data, settings, group)(0, ids))
        found |= {f"{name}/{key}": value for key, value in gradients_of(model).items()}
    return found


def save_own_gradients(paths):
    stored, config, out = paths
    with joined_process_group("cpu") as group:
        # The two take their shares in different numbers of passes.
        found = of_a_learner(StoredIndex.open(stored), config, group, pass_pieces=60 + 900 * group.rank)
        save_file(found, out / f"{group.rank}.safetensors")


def save_synchronized_weights(out):
    """The leader's weight is transposed in memory, as in a BERT that was converted from TensorFlow."""
    with joined_process_group("cpu") as group:
        layer = torch.nn.Linear(3, 2)
        if group.is_leader:
            layer.weight = torch.nn.Parameter(torch.arange(6.0).view(3, 2).T)
        shared = group.synchronized(layer)
        shared(torch.tensor([1.0, 2, 3]) * (1 + group.rank)).sum().backward()
        found = {"weight": layer.weight.contiguous(), "gradient": layer.weight.grad.contiguous()}
        save_file(found, out / f"layer-{group.rank}.safetensors")
