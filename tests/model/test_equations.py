"""Each part of the model beside the dense or looped form of its equation."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from pipeline import Index
from pipeline.text.spans import Spans, all_spans
from pipeline.text.words import words_of_lists, words_of_sentences
from tests.conftest import DEMO, build_stored
from tests.reference import rows_of, spans_of
from trainer.batches.spellings import Speller
from trainer.batches.training_set import TrainingSet, unseen_chances
from trainer.model import losses, segments
from trainer.model.context import BiLSTM, CharacterEncoder, WordGuesser
from trainer.model.devices import to_device
from trainer.model.retrieval import attend
from trainer.model.spans import EndpointSpans, MaxSpans
from trainer.scorers.in_torch import TorchScorer
from trainer.scorers.network import with_second_network
from trainer.settings.schema import Settings
from trainer.training.assembly import fresh_model


def build(stored: Index, encoder, **changes):
    changes = {"spelling_share": 0, "spacing_dropout": 0, "adversarial_step": 0} | changes
    settings = Settings(
        encoder=str(encoder), lstm_units=8, span_units=12, gcn_units=6, neighbor_dropout=0, **changes
    )
    scorer = fresh_model(stored, settings)
    scorer.refresh_vectors()
    scorer.refresh_states()
    return scorer.model.eval(), scorer.maker


def tensors(batch):
    return to_device(batch, torch.device("cpu"))


def inputs_of(maker, words):
    """The batch of `words`, and that of all their spans."""
    return tensors(
        (maker.words(words), maker.spans(words, all_spans(words.sentence_offsets, maker.max_width)))
    )


def logits_of(model, maker, words):
    """With the graph, and without."""
    words, spans = inputs_of(maker, words)
    return model(model.read(words), spans)[:2]


def training_batch(stored, maker, ids):
    data = TrainingSet(stored, maker)
    return tensors(data.batch(np.array(ids), np.random.default_rng(0)))


@pytest.fixture(params=["torch", "torch_scatter"])
def backend(request, monkeypatch):
    module = pytest.importorskip("torch_scatter") if request.param == "torch_scatter" else None
    monkeypatch.setattr(segments, "torch_scatter", module)


def test_attention_and_its_gradients_equal_eq_4_and_5(backend):
    torch.manual_seed(0)
    queries = (100 * torch.randn(4, 3, dtype=torch.float64)).requires_grad_()  # would overflow a plain exp
    neighbors = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    owners = torch.tensor([0, 0, 0, 2, 3, 3])
    found, _ = attend(queries, neighbors, owners)
    expected = torch.stack(
        [(neighbors[owners == i] @ q).softmax(0) @ neighbors[owners == i] for i, q in enumerate(queries)]
    )
    torch.testing.assert_close(found, expected)
    assert found[1].tolist() == [0, 0, 0]
    gradients = [
        torch.autograd.grad(result.square().sum(), (queries, neighbors)) for result in (found, expected)
    ]
    torch.testing.assert_close(*gradients)


def test_segment_max_of_negative_and_empty_segments(backend):
    assert segments.segment_max(torch.tensor([-3.0, -1, 2]), torch.tensor([0, 0, 2]), 3).tolist() == [
        -1,
        0,
        2,
    ]


@pytest.mark.parametrize(("graph", "hops"), [("full", 1), ("full", 2), ("full", 3), ("span", 2)])
def test_a_subgraph_gives_the_states_of_dense_eq_3(stored, encoder, graph, hops):
    model, maker = build(stored, encoder, graph=graph, hops=hops, gcn_fan_out=3)
    n = len(model.graph.states)
    adjacency = torch.eye(n)
    for entity, row in enumerate(rows_of(stored.graph.entity_edges, range(n))):
        for neighbor, weight in row[: 3 if graph == "full" else 0]:
            adjacency[entity, neighbor] = adjacency[neighbor, entity] = weight
    scale = adjacency.sum(1).rsqrt()
    states = model.graph.entities.project(model.graph.entities.vectors)
    assert len(model.graph.layers) == (hops if graph == "full" else 1)
    for linear in model.graph.layers:
        states = torch.relu((scale[:, None] * adjacency * scale) @ states @ linear.weight.T)
    wanted = np.array([n - 1, 5, n // 2])
    batch = tensors(maker.entities(wanted))
    assert len(batch.subgraph.entities) < n
    torch.testing.assert_close(model.graph.encode(batch, model.context)[1], states[wanted])
    torch.testing.assert_close(model.graph.states, states)


def as_torchs_own(ours):
    theirs = nn.LSTM(ours.rightward.input_size, ours.rightward.hidden_size, bidirectional=True)
    leftward = {f"{name}_reverse": weight for name, weight in ours.leftward.state_dict().items()}
    theirs.load_state_dict(ours.rightward.state_dict() | leftward)
    return theirs


@pytest.mark.parametrize("lengths", [[2, 6, 1], [1, 2, 1, 1, 90, 1, 2, 20, 1, 1, 1]])
def test_the_bilstm_equals_torchs_own(lengths):
    torch.manual_seed(0)
    ours, words = BiLSTM(4, 3), torch.randn(sum(lengths), 4)
    expected = torch.cat([as_torchs_own(ours)(sentence)[0] for sentence in words.split(lengths)])
    torch.testing.assert_close(ours(words, np.array(lengths)), expected)


def test_characters_give_the_last_state_of_each_direction():
    torch.manual_seed(0)
    ours, words = CharacterEncoder(3), ["IL", "é", "IL", "kinase"]
    last = [as_torchs_own(ours.lstm)(ours.embed(torch.tensor([*word.encode()])))[1][0] for word in words]
    torch.testing.assert_close(
        ours(tensors(Speller([])(words_of_lists([words])))), torch.stack(last).flatten(1)
    )


def test_a_shared_entity_is_encoded_like_a_sentence_that_is_one_span(stored, encoder, backend):
    model, maker = build(stored, encoder, entity_encoder="shared", span_representation="max", char_units=3)
    wanted = np.array([len(stored.graph.entities) - 1, 0])
    initial, _ = model.graph.encode(tensors(maker.entities(wanted)), model.context)
    for entity, found in zip(wanted, initial, strict=True):
        batch = tensors(maker.words(words_of_lists([stored.graph.entities["tokens"][entity].as_py()])))
        words = model.context(model.encoder(batch.encoder_input).words, batch.n_words, batch.spellings)
        torch.testing.assert_close(found, words.amax(0))


@pytest.mark.parametrize(("overlap", "table_units"), [("none", 0), ("conv", 0), ("none", 4)])
def test_sampling_negatives_changes_no_spans_logits(stored, encoder, overlap, table_units):
    model, maker = build(
        stored, encoder, graph="none", overlap=overlap, span_table_units=table_units, negatives=5, max_width=4
    )
    sentences = stored.read_split("train")
    batch, words = training_batch(stored, maker, [0, 1]), words_of_sentences(sentences[:2])
    rows = {span: row for row, span in enumerate(zip(*all_spans(words.sentence_offsets, 4), strict=True))}
    learned = [
        rows[span] for span in zip(*(c[batch.learned].tolist() for c in batch.spans.spans), strict=True)
    ]
    assert len(learned) == 10 + sum(len(sentence.mentions) for sentence in sentences[:2])
    logits = model(model.read(batch.words[0]), batch.spans)[0]
    torch.testing.assert_close(logits[batch.learned], logits_of(model, maker, words)[0][learned])


def test_span_vectors_equal_a_loop_over_spans():
    torch.manual_seed(0)
    words, pairs = torch.randn(6, 4), spans_of(range(6), 4)
    starts, ends = torch.tensor(pairs).T
    spans = Spans(starts, ends - starts)
    pooled = torch.stack([words[start:end].amax(0) for start, end in pairs])
    torch.testing.assert_close(MaxSpans(word_units=4, max_width=4)(words, spans), pooled)
    endpoints = EndpointSpans(word_units=4, max_width=4, units=5)
    first, last, inner = endpoints.project(words).split(5, dim=1)
    expected = [
        first[s] + last[e - 1] + inner[s:e].mean(0) + endpoints.sizes.weight[e - s - 1] for s, e in pairs
    ]
    torch.testing.assert_close(endpoints(words, spans), torch.stack(expected).relu())


def test_training_and_prediction_compute_the_same_logits(stored, encoder):
    model, maker = build(stored, encoder, hide_own_document=False, hop_fan_out=2)
    sentences = stored.read_split("train")
    batch = training_batch(stored, maker, [4, 0, 9])
    states = model.graph.encode(batch.entities, model.context)[1]
    entities = states, model.graph.entity_types[batch.entities.subgraph.entities]
    read = model.classify_text(model.read(batch.words[0]), batch.spans)
    trained, _ = model.add_neighbors(*read, batch.spans.neighborhoods, entities)
    words = words_of_sentences([sentences[i] for i in (4, 0, 9)])
    torch.testing.assert_close(trained, logits_of(model, maker, words)[0])


def test_eq_10_to_12_on_numbers_worked_by_hand():
    logits = torch.tensor([[1.0, 3], [1, 1], [7, 1]]).log()  # of 1/4 and 3/4, 1/2 each, and 7/8 and 1/8
    of_spans = losses.span_loss(logits, torch.tensor([[0.0, 1], [1, 0], [0, 1]]), 1, 3)
    of_entities = losses.entity_loss(logits[:2], torch.tensor([0, 1]), 1, 2)
    assert of_spans.item() == pytest.approx(-math.log(3 / 4 * 1 / 2 * 1 / 8) / 3)
    assert of_entities.item() == pytest.approx(-math.log(1 / 4 * 1 / 2) / 2)
    assert losses.joint_loss(of_spans, of_entities, 0.1).item() == pytest.approx(1.0201 + 0.10397, abs=1e-4)


def test_the_loss_is_eq_12(stored, encoder):
    model, maker = build(stored, encoder, beta=0.5, no_graph_share=0, hide_own_document=False)
    sentences = stored.read_split("train")
    batch = training_batch(stored, maker, [0])
    words, graph = words_of_sentences(sentences[:1]), model.graph
    span_loss = -(logits_of(model, maker, words)[0].log_softmax(1) * batch.targets).sum(1).mean()
    ids = inputs_of(maker, words)[1].neighborhoods.entities.unique()
    rows = stored.graph.entities.take(ids.numpy()).to_pylist()
    sizes = model.sizes.weight[[len(row["tokens"]) - 1 for row in rows]]
    logits = graph.classify(
        torch.cat([graph.entities.project(graph.entities.vectors[ids]), graph.states[ids], sizes], dim=1)
    )
    types = [stored.graph.types.index(row["type"]) for row in rows]
    entity_loss = -logits.log_softmax(1)[range(len(rows)), types].mean()
    torch.testing.assert_close(losses.training_loss(model, batch), span_loss + 0.5 * entity_loss)


def test_the_default_loss_adds_plain_spans_unseen_mentions_and_terms(stored, encoder):
    model, maker = build(stored, encoder, beta=0, no_graph_share=0.25, unseen_weight=3)
    batch = training_batch(stored, maker, range(0, 250, 10))
    ids, terms = batch.entities.subgraph.entities, batch.spans.as_terms
    weights = torch.ones(len(batch.targets))
    weights[terms.linked] += 2 * (1 - batch.targets[terms.linked, 0])

    def by_span(neighborhoods):
        neighborhoods = neighborhoods and neighborhoods._replace(entities=ids[neighborhoods.entities])
        logits = model(model.read(batch.words[0]), batch.spans._replace(neighborhoods=neighborhoods))[0]
        return -(logits.log_softmax(1) * batch.targets).sum(1)

    mixed = weights * (0.75 * by_span(batch.spans.neighborhoods) + 0.25 * by_span(None))
    assert weights.max() == 3
    torch.testing.assert_close(
        losses.training_loss(model, batch), mixed.mean() + by_span(terms)[terms.linked].sum() / len(mixed)
    )


def test_a_proposers_loss_is_on_average_that_of_all_spans_and_all_words(stored, encoder):
    model, maker = build(stored, encoder, graph="none", proposer="learned", span_table_units=0)
    torch.nn.init.zeros_(model.span_logits.bias)  # so that the far spans make most of the loss
    [sentence], data, rng = (
        stored.read_split("train")[:1],
        TrainingSet(stored, maker),
        np.random.default_rng(0),
    )
    types = {(m.start, m.end): 1 + stored.graph.types.index(m.type) for m in sentence.mentions}
    words, spans = words_of_sentences([sentence]), spans_of(sentence.words, 10)
    logs = logits_of(model, maker, words)[0].log_softmax(1)
    total = -sum(logs[row, types.get(span, 0)] for row, span in enumerate(spans))
    for word, (start, end) in enumerate(model.read(tensors(maker.words(words))).boundaries.sigmoid()):
        total -= 0.5 * (start if any(word == s for s, _ in types) else 1 - start).log()
        total -= 0.5 * (end if any(word + 1 == e for _, e in types) else 1 - end).log()
    batches = [tensors(data.batch(np.array([0]), rng)) for _ in range(200)]
    assert max(len(batch.learned) for batch in batches) < 0.8 * len(spans)
    mean = np.mean([losses.training_loss(model, batch).item() for batch in batches])
    assert mean == pytest.approx(total.item() / len(spans), rel=0.03)


@pytest.mark.parametrize("encoder_learning_rate", [0, 1e-3])
def test_the_adversarial_loss_is_that_of_the_words_moved_along_their_gradient(
    stored, encoder, encoder_learning_rate
):
    changes = {"graph": "none", "adversarial_step": 0.3, "encoder_learning_rate": encoder_learning_rate}
    model, maker = build(stored, encoder, **changes)
    batch = training_batch(stored, maker, [0, 1, 2])
    [words] = batch.words

    def loss_of(vectors):
        read = model.read(words._replace(encoder_input=encoded._replace(words=vectors)))
        return -(model(read, batch.spans)[0].log_softmax(1) * batch.targets).sum(1).mean()

    encoded = model.encode(words.encoder_input)
    loss_of(probe := encoded.words.detach().requires_grad_()).backward(retain_graph=True)
    shift = 0.3 * probe.detach().norm() * probe.grad / probe.grad.norm()
    clean, moved = loss_of(encoded.words), loss_of(encoded.words + shift)
    assert moved > clean
    found, weights = losses.training_loss(model, batch), [w for w in model.parameters() if w.requires_grad]
    torch.testing.assert_close(found, clean + moved)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (found, clean + moved))
    )


def test_each_direction_guesses_the_next_word_of_its_own_sentence():
    torch.manual_seed(0)
    guesser, states, vectors = WordGuesser(2, 3), torch.randn(6, 4), torch.randn(4, 3)
    places, candidates = torch.tensor([0, 1, 2, 3, 1, 0]), 3 * vectors / vectors.norm(dim=1, keepdim=True)
    expected = sum(
        -(candidates @ guesser.rightward(states[left, :2])).log_softmax(0)[places[left + 1]]
        - (candidates @ guesser.leftward(states[left + 1, 2:])).log_softmax(0)[places[left]]
        for left in (0, 1, 4)
    )
    torch.testing.assert_close(guesser(states, np.array([3, 1, 2]), vectors, places), expected)


def test_the_guesses_join_the_loss_by_their_weight(stored, encoder):
    found = []
    for weight in (1, 2):
        model, maker = build(stored, "spelling", piece_vectors=str(encoder), guess_weight=weight)
        batch = training_batch(stored, maker, [0, 1])
        torch.nn.utils.vector_to_parameters(torch.zeros(10_000), model.guesser.parameters())
        found.append(losses.training_loss(model, batch).item())
    words = [word for sentence in stored.read_split("train")[:2] for word in sentence.words]
    blind_guesses = 2 * (len(words) - 2) * math.log(len(set(words)))
    assert found[1] - found[0] == pytest.approx(blind_guesses / batch.n_learned, rel=1e-4)


def test_a_word_is_taken_as_new_less_often_the_more_documents_have_it():
    words = words_of_lists([["The", "cat", "cat"], ["a", "cat"], ["the", "dog"], ["the", "a"]])
    chances = unseen_chances(replace(words, documents=np.array([0, 0, 1, 2])))
    assert chances == pytest.approx([0.4, 1, 1, 0.55, 1, 0.4, 1, 0.4, 0.55])
    assert unseen_chances(words_of_lists([["one"] * 6000])) == pytest.approx([0.4] * 6000)


def test_training_hides_only_the_words_that_it_takes_as_new(stored, encoder):
    model, maker = build(stored, "spelling", piece_vectors=str(encoder))
    spellings = training_batch(stored, maker, range(250)).words[0].encoder_input
    torch.manual_seed(0)
    vectors, is_unseen = model.train().encoder(spellings).words, spellings.is_unseen
    has_no_grams, has_no_pieces = (vectors[:, :96] == 0).all(1), (vectors[:, -96:] == 0).all(1)
    assert not has_no_grams[~is_unseen].any()
    assert has_no_grams[has_no_pieces].all()
    assert has_no_grams[is_unseen].float().mean() == pytest.approx(0.6, abs=0.06)
    assert has_no_pieces[is_unseen].float().mean() == pytest.approx(0.2, abs=0.06)


def test_two_networks_each_have_their_own_loss_and_a_share_of_the_probabilities(stored, encoder):
    model, maker = build(stored, encoder, spelling_share=0.25, spelling_rows=100, no_graph_share=0)
    batch, words = training_batch(stored, maker, [0, 1]), words_of_sentences(stored.read_split("dev")[:2])
    first, second = (
        logits_of(*own, words)[0].softmax(1) for own in ((model, maker), (model.second, maker.second))
    )
    found = with_second_network(TorchScorer(model, maker), 0.25).score(words).probabilities
    assert found == pytest.approx((0.75 * first + 0.25 * second).detach().numpy(), abs=1e-6)
    both, networks, model.second = losses.training_loss(model, batch), model.networks, None
    alone = (batch._replace(words=(own,)) for own in batch.words)
    torch.testing.assert_close(both, sum(map(losses.training_loss, networks, alone)))


def test_the_graph_changes_only_spans_with_a_neighbor(stored, encoder):
    model, maker = build(stored, encoder)
    words, spans = inputs_of(maker, words_of_sentences(stored.read_split("dev")[:1]))
    linked, alone = (model(model.read(words), own)[0] for own in (spans, spans._replace(neighborhoods=None)))
    assert (
        (linked != alone).any(dim=1).nonzero().flatten().tolist() == spans.neighborhoods.linked.tolist() != []
    )


@pytest.mark.parametrize("entity_encoder", ["projected", "shared"])
def test_a_batch_with_no_neighbor_at_all_has_a_finite_loss(encoder, tmp_path, entity_encoder):
    stored = build_stored(
        train=DEMO / "dev.jsonl", out=tmp_path / "stored", dev_share=0, tokenizer=encoder, tau=100
    )
    model, maker = build(stored, encoder, link_exact=False, entity_encoder=entity_encoder, char_units=2)
    batch = training_batch(stored, maker, [0, 1])
    assert len(batch.entities.subgraph.entities) == 0
    loss = losses.training_loss(model.train(), batch)
    assert loss.isfinite() and loss > 0
    loss.backward()
    assert model.span_logits.weight.grad.any()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
