"""The training loss: that of Wan et al., and then what spangraph adds to it.

Given the `Totals` of a step, the losses of its batches add up to that of one batch of them all. Only
the adversarial step and the guesses at words depend on what else a batch holds.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trainer.batches.maker import WordBatch
from trainer.batches.training_set import Totals, TrainingBatch
from trainer.model.classifier import SpanClassifier
from trainer.model.devices import to_tensor

_PROPOSER_WEIGHT = 0.5  # of the loss on each start and end, beside that on each span


def span_loss(logits: Tensor, targets: Tensor, weights: Tensor | float, n_spans: int) -> Tensor:
    """Return Eq. 10 of Wan et al.: the spans' cross-entropy, as their share of a mean over `n_spans`."""
    return (functional.cross_entropy(logits, targets, reduction="none") * weights).sum() / n_spans


def entity_loss(logits: Tensor, types: Tensor, weights: Tensor | float, n_entities: int) -> Tensor:
    """Return Eq. 11 of Wan et al.: the cross-entropy of the neighbors' predictions of their own types."""
    return (functional.cross_entropy(logits, types, reduction="none") * weights).sum() / max(1, n_entities)


def joint_loss(of_spans: Tensor, of_entities: Tensor, beta: float) -> Tensor:
    """Return Eq. 12 of Wan et al."""
    return of_spans + beta * of_entities


def worst_shift(loss: Tensor, words: Tensor) -> Tensor:
    """Return the change to the vectors `words` that raises `loss` fastest, and is as long as they are.

    It is the direction of Miyato et al. (ICLR 2017), over the whole pass, so hard sentences move most.
    """
    (gradient,) = torch.autograd.grad(loss, words, retain_graph=True)
    return gradient * (words.detach().norm() / gradient.norm().clamp(min=1e-20))


def _network_loss(
    network: SpanClassifier, words: WordBatch, batch: TrainingBatch, totals: Totals | None
) -> Tensor:
    """Return one network's loss. With the papers' presets, that is Eq. 12 alone, or Eq. 10 with no graph."""
    settings, learned = network.settings, batch.learned
    n_spans = totals.n_learned if totals else batch.n_learned
    targets, weights = batch.targets[learned], batch.weights[learned]
    encoded = network.encode(words.encoder_input)
    if settings.adversarial_step:
        encoded.words.requires_grad_()  # which a frozen encoder's do not
    read = network.read(words._replace(encoder_input=encoded))
    spans, plain = network.classify_text(read, batch.spans)
    loss = without_graph = span_loss(plain.index_select(0, learned), targets, weights, n_spans)
    if network.graph and batch.entities:
        initial, states = network.graph.encode(batch.entities, network.context)
        ids = batch.entities.subgraph.entities[: len(states)]
        entities = states, network.graph.entity_types[ids]
        logits, _ = network.add_neighbors(spans, plain, batch.spans.neighborhoods, entities)
        shares: Tensor | float = 1.0  # of each entity's loss, where several batches of the step have it
        if totals:
            shares = 1 / to_tensor(np.maximum(totals.uses[batch.entities.wanted], 1), network.device)
        of_entities = entity_loss(
            network.graph.entity_logits(ids, initial, states, network.sizes),
            entities[1],
            shares,
            int(np.count_nonzero(totals.uses)) if totals else len(ids),
        )
        of_spans = span_loss(logits.index_select(0, learned), targets, weights, n_spans)
        loss = joint_loss(of_spans, of_entities, settings.beta)

        # From here on, nothing is in the papers.
        if share := settings.no_graph_share:
            loss = (1 - share) * loss + share * without_graph
        if terms := batch.spans.as_terms:
            # Detached, so that the text is read as it would be without this loss.
            logits, _ = network.add_neighbors(spans.detach(), plain.detach(), terms, entities)
            loss = loss + span_loss(
                logits.index_select(0, terms.linked), batch.targets[terms.linked], 1, n_spans
            )
    if step := settings.adversarial_step:
        shifted = encoded.words + step * worst_shift(without_graph, encoded.words)
        misread = network.read(words._replace(encoder_input=encoded._replace(words=shifted)))
        _, logits = network.classify_text(misread, batch.spans)
        loss = loss + span_loss(logits.index_select(0, learned), targets, weights, n_spans)
    if network.guesser and (pieces := network.piece_vectors):
        spellings = words.encoder_input
        vectors = pieces.means(*spellings.pieces)
        of_guesses = network.guesser(read.in_context, words.n_words, vectors, spellings.places)
        loss = loss + settings.guess_weight * of_guesses / n_spans
    if read.boundaries is not None and batch.boundaries is not None:
        of_words = functional.binary_cross_entropy_with_logits(
            read.boundaries, batch.boundaries, reduction="sum"
        )
        loss = loss + _PROPOSER_WEIGHT * of_words / n_spans
    if (n_types := network.count_types(spans)) is not None:
        of_counts = functional.poisson_nll_loss(
            n_types - 1, batch.n_types - 1, log_input=False, reduction="none"
        )
        loss = loss + (of_counts * (1 - batch.targets[:, 0])).sum() / n_spans
    return loss


def training_loss(model: SpanClassifier, batch: TrainingBatch, totals: Totals | None = None) -> Tensor:
    """Return the loss of a whole model. A second network has its own, so that the two err differently."""
    first, *second = (
        _network_loss(network, words, batch, totals)
        for network, words in zip(model.networks, batch.words, strict=True)
    )
    return sum(second, first)
