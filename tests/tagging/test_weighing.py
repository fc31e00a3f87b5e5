"""A trained model with a dictionary: what is tagged, given the labels of training and a network's scores."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pipeline.linking import ranker
from pipeline.linking.support import highest_around
from pipeline.text.spans import Spans, SpanScores, all_spans, union
from pipeline.text.words import split_texts, words_of_lists
from spangraph import Tagger, add, build_index, train
from tests.conftest import DEMO, FAST, build_stored, run, write_jsonl
from tests.training.test_training import metrics
from trainer.folder.record import TRUST
from trainer.folder.trust import Trust
from trainer.tagging.selection import decode, passing
from trainer.tagging.weighing import Weigher
from trainer.training import loop

STEMS = [first + second for first in ("bra", "cle", "dro", "fli", "gru", "plo") for second in "bdgkmnptvz"]
DRUGS, TOWNS, FISH = ([stem + ending for stem in STEMS] for ending in ("azepam", "ington", "fish"))


def labelled(doc, text, **by_type):
    entities = [
        {"start": text.index(name), "end": text.index(name) + len(name), "type": type_, "concept": name}
        for type_, names in by_type.items()
        for name in names
    ]
    return {"doc": str(doc), "text": text, "entities": entities}


def learned(folder, encoder, records, rows):
    """Return a function from a text and a network's (type, score) for some of its words to the mentions."""
    dictionary = folder / "names.csv"
    dictionary.write_text("id,name,type\n" + "".join(f"{name},{name},{type_}\n" for name, type_ in rows))
    index = build_stored(
        train=write_jsonl(folder / "train.jsonl", records),
        dictionary=dictionary if rows else None,
        out=folder / "index",
        tokenizer=encoder,
    )
    graph, path = index.graph, folder / TRUST
    Trust.learn(*index.training, graph.linker, graph.types).write(path)

    def tag(text, network=None, *, before=(), private=False):
        trust = Trust.read(path)
        weigher = Weigher(trust.private() if private else trust, graph, graph.linker)
        split = split_texts([*before, text], graph.word_splitter)
        spans = all_spans(split.words.sentence_offsets, 5)
        places = zip(split.texts_of(spans), *split.characters_of(spans), strict=True)
        texts = [split.texts[number][start:end] for number, start, end in places]
        table = np.zeros((len(texts), 1 + len(graph.types)), np.float32)
        for row, own in enumerate(texts):
            type_, score = (network or {}).get(own, (graph.types[0], 0))
            table[row, [0, 1 + graph.types.index(type_)]] = 1 - score, score
        scores = weigher(split.words, SpanScores(spans, table)).scores
        assert scores.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
        found = decode(passing(scores, 0.25), "flat" if trust.is_flat else "nested")
        found = found.take(split.texts_of(found.spans) == len(before))
        return {
            texts[row]: graph.types[own]
            for row, own in zip(spans.find(found.spans), found.types, strict=True)
        }

    return tag


def trial_records():
    """Each short form is spelled out but for GABA, and "glucose" and "lactose" are never labelled."""
    records = []
    for n, drug in enumerate(DRUGS[:50]):
        long, short = f"{drug} hydrate", f"{drug[0]}H{n}".upper()
        records.append(labelled(n, f"We gave {drug} with glucose and {FISH[n]}.", drug=[drug]))
        records.append(labelled(n, f"Then {long} ({short}) was tried.", drug=[long, short]))
    return [*records, labelled(50, "Both GABA and lactose rose.", drug=["GABA"])]


@pytest.fixture(scope="module")
def flat(tmp_path_factory, encoder):
    names = [*DRUGS, "glucose", "lactose", "sodium valproate"]
    rows = [(name, "drug") for name in names] + [(name, "animal") for name in FISH]
    return learned(tmp_path_factory.mktemp("flat"), encoder, trial_records(), rows)


def test_a_match_is_tagged_unless_training_contradicts_its_name_or_its_type(flat):
    text = f"We gave {DRUGS[-1]}, glucose, Lactose and {FISH[-1]}."
    assert flat(text) == {DRUGS[-1]: "drug"}
    assert flat(text, {"glucose": ("drug", 0.9)}).keys() == {DRUGS[-1], "glucose"}  # context may overrule
    assert flat(text, private=True).keys() == {DRUGS[-1], "Lactose"}  # which one document had


def test_the_wider_of_a_match_and_a_sure_span_wins_in_a_flat_corpus(flat):
    assert flat("We gave sodium valproate.", {"valproate": ("drug", 0.99)}) == {"sodium valproate": "drug"}
    wider = f"{DRUGS[-1]} hydrate"
    assert flat(f"We gave {wider}.", {wider: ("drug", 0.9)}) == {wider: "drug"}
    assert flat(f"We gave {wider}.", {wider: ("drug", 0.3)}) == {DRUGS[-1]: "drug"}


@pytest.mark.parametrize("has_dictionary", [True, False])
def test_a_short_form_needs_support_in_its_own_document(flat, has_dictionary, tmp_path, encoder):
    tag = flat if has_dictionary else learned(tmp_path, encoder, trial_records(), [])
    network = dict.fromkeys(["AS", "Jones DM", "GABA", "amyl salicylate"], ("drug", 0.99))
    assert tag("Smith AS, Jones DM. GABA in rats.", network) == {"GABA": "drug"}
    assert "AS" in tag("We gave amyl salicylate. Later AS was stopped.", network)
    assert tag("Later AS was stopped.", network, before=["We gave amyl salicylate (AS)."]) == {}
    assert tag("The anterior segment (AS) was clear.", network) == {}


def test_in_a_long_document_only_the_mentions_near_some_use_spell_out_a_short_form(flat):
    network = dict.fromkeys(["AS", "amyl salicylate"], ("drug", 0.99))
    far = f"We gave {DRUGS[-1]}. " * 60
    assert "AS" not in flat(f"We gave amyl salicylate. {far}Later AS was stopped.", network)
    assert "AS" in flat(f"Later AS was stopped. {far}We gave amyl salicylate, or AS.", network)


def test_a_nested_corpus_of_symbols_keeps_those_and_teaches_what_a_foreign_type_is(tmp_path, encoder):
    records = [
        labelled(n, f"The {town} Council met QX{n}.", place=[town], body=[f"{town} Council", f"QX{n}"])
        for n, town in enumerate(TOWNS[:40])
    ]
    records += [labelled(40 + n, f"Snow fell on {town}.", place=[town]) for n, town in enumerate(TOWNS[:40])]
    rows = [(town, "city") for town in TOWNS] + [(fish, "animal") for fish in FISH]
    tag, town = learned(tmp_path, encoder, records, rows), TOWNS[-1]
    network = {f"{town} Council": ("body", 0.9), "NATO": ("body", 0.5)}
    expected = {f"{town} Council": "body", town: "place", "NATO": "body"}
    assert tag(f"The {town} Council sold {FISH[-1]} to NATO.", network) == expected
    assert tag(f"We saw {town} win.", {town: ("body", 0.8)}) == {town: "body"}


def test_highest_around_equals_a_search_of_all_pairs():
    rng = np.random.default_rng(0)
    spans, outer = (Spans(rng.integers(0, 30, 60), rng.integers(1, 6, 60)) for _ in range(2))
    spans, scores = union(spans), rng.random(60).astype(np.float32)
    wider = list(zip(outer.starts, outer.ends, scores, strict=True))
    expected = [
        max((score for a, b, score in wider if a <= start and end <= b and (a, b) != (start, end)), default=0)
        for start, end in zip(spans.starts, spans.ends, strict=True)
    ]
    assert highest_around(spans, outer, scores).tolist() == expected


TEXT = "They spoke of quokka lagoon and of the mayor."


@pytest.fixture(scope="module")
def folder(fast_folder, tmp_path_factory):
    here = tmp_path_factory.mktemp("weighing")
    rows = "Q1,quokka lagoon,location,\nQ2,Oslo,location,\nQ3,Lisboa,,LX\n"
    (here / "d.csv").write_text(f"id,name,type,synonyms\n{rows}")
    add(model=fast_folder, dictionary=here / "d.csv", out=here / "model")
    return here / "model"


def lagoon(model, text=TEXT):
    found = Tagger.load(model, device="cpu").predict([text])[0].entities
    return next(((m.type, m.concept, round(m.score, 2)) for m in found if m.text == "quokka lagoon"), None)


def test_every_kind_of_model_tags_a_name_that_its_network_misses(folder, fast_folder, tmp_path):
    assert lagoon(fast_folder) is None and lagoon(folder)[:2] == ("location", "Q1")
    run("export", "--model", folder, "--slim", "--out", tmp_path / "slim")
    run("ensemble", fast_folder, folder, "--out", tmp_path / "both")
    assert lagoon(tmp_path / "slim") == lagoon(tmp_path / "both") == lagoon(folder)


@pytest.mark.parametrize(("clear_loss", "is_weakened"), [(1e4, False), (-1e4, True)])
def test_only_an_epoch_that_weakens_the_dictionary_has_a_handicap(
    clear_loss, is_weakened, encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "_CLEAR_LOSS", clear_loss)
    index = build_index(
        train=DEMO / "train.jsonl",
        dev=DEMO / "dev.jsonl",
        dictionary=[("Q2", "Oslo")],
        dictionary_type="location",
        tokenizer=encoder,
        out=tmp_path / "index",
    )
    train(index=index, out=tmp_path / "run", preset="fast", epochs=1, settings=FAST, device="cpu")
    (epoch,) = metrics(tmp_path / "run")
    assert (epoch["tuned"]["dictionary_share"] < 1) == ("handicap" in epoch) == is_weakened


def test_in_a_nested_corpus_that_says_nothing_of_it_a_match_stands_inside_a_mention(folder):
    weigher = (tagger := Tagger.load(folder, device="cpu"))._finder.weigher
    words, wider = words_of_lists([["the", "quokka", "lagoon", "board"]]), Spans(np.array([1]), np.array([3]))
    table = np.eye(1 + len(tagger.types), dtype=np.float32)[-1:]
    assert passing(weigher(words, SpanScores(wider, table)).scores, 0.4).spans.widths.tolist() == [2, 3]


def test_explain_says_that_the_dictionary_decided(folder):
    tagger = Tagger.load(folder, device="cpu")
    explained = tagger.explain(TEXT)
    assert [own.score for own in explained] == [m.score for m in tagger.predict([TEXT])[0].entities]
    [own] = (own for own in explained if own.text == "quokka lagoon")
    assert own.score_without_dictionary < 0.25 < own.score and '"quokka lagoon"' in own.weighing
    assert "weighing: The dictionary matches" in run("explain", "--model", folder, TEXT).stdout


def test_an_added_sentence_contradicts_a_name_until_it_is_removed(folder, tmp_path):
    given = write_jsonl(
        tmp_path / "a.jsonl", [labelled(0, "No quokka lagoon is in Oslo.", location=["Oslo"])]
    )
    add(model=folder, path=given, out=tmp_path / "added")
    add(model=tmp_path / "added", path=given, remove=True, out=tmp_path / "removed")
    assert lagoon(tmp_path / "added") is None and lagoon(tmp_path / "removed") == lagoon(folder)


def test_without_its_index_a_model_only_links_to_a_first_dictionary(folder, fast_folder, tmp_path, caplog):
    shutil.copytree(fast_folder, tmp_path / "moved")
    add(model=tmp_path / "moved", dictionary=folder.parent / "d.csv", out=tmp_path / "model")
    assert lagoon(tmp_path / "model") is None and "so it only links" in caplog.text


@pytest.mark.parametrize(("bare", "concept"), [(1, "Q3"), (0.01, None)])
def test_a_short_form_that_only_a_low_threshold_lets_in_has_no_concept(folder, bare, concept, monkeypatch):
    monkeypatch.setattr("trainer.scorers.network.LEAST_PROPOSED", 0.0)
    tagger, text = Tagger.load(folder, device="cpu"), "Snow fell on LX."
    weigher, options = tagger._finder.weigher, {"decode": "raw", "threshold": 1e-30}
    weigher.trust = replace(weigher.trust, bare=[bare] * len(tagger.types))
    for found in (tagger.predict([text], **options)[0].entities, tagger.explain(text, **options)):
        assert [one.concept for one in found if one.text == "LX"] == [concept]


def test_a_sure_match_gives_its_concept_where_the_linker_has_none(folder, monkeypatch):
    def linking_nothing(*arguments):
        scores, linked = decide(*arguments)
        return scores, np.full_like(linked, -1)

    tagger, decide = Tagger.load(folder, device="cpu"), ranker._decide
    monkeypatch.setattr(ranker, "_decide", linking_nothing)
    assert tagger._finder.linker.link_names(["quokka lagoon"])[0].concept is None
    for found in (tagger.predict([TEXT])[0].entities, tagger.explain(TEXT)):
        assert [one.concept for one in found if one.text == "quokka lagoon"] == ["Q1"]
    start = TEXT.index("quokka")
    label = {"start": start, "end": start + len("quokka lagoon"), "type": "location", "concept": "Q1"}
    assert tagger.evaluate([{"text": TEXT, "entities": [label]}])["linking"]["from_text"]["recall"] == 100
