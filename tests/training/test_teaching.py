import json
import signal
from dataclasses import replace

import numpy as np
import pytest

from pipeline.text.spans import Spans, all_spans
from pipeline.text.words import mentions_of_sentences, words_of_sentences
from spangraph import Sentence, SpangraphError, Tagger, build_index, train
from tests.conftest import DEMO, FAST, refusal, write_jsonl
from tests.training.test_training import at_step, metrics
from trainer.batches.training_set import gold_targets
from trainer.settings.presets import PRESETS
from trainer.training.assembly import fresh_model
from trainer.training.teacher import taught_targets

RECORDS = [json.loads(line) for line in (DEMO / "train.jsonl").read_text().splitlines()]


def test_the_teacher_looks_up_no_training_sentence_and_all_others(stored, model_folder, tagger, monkeypatch):
    monkeypatch.setattr("trainer.training.teacher.agreed", lambda words, scores, share: scores)
    monkeypatch.setattr("trainer.training.teacher._LEAST_KEPT", 1e-5)
    settings = replace(PRESETS["fast"], **FAST, teacher=str(model_folder), max_width=4)
    maker, teacher = fresh_model(stored, settings).maker, tagger._finder.scorer
    known = next(s for s in stored.read_split("train") if "Council" in s.words)
    new = Sentence(words=["Snow", "shut", "Lisbon", "City", "Council"])
    words, types = words_of_sentences([known, new]), stored.graph.types
    labels = gold_targets(mentions_of_sentences([known], types), n_types=len(types), max_width=4)
    targets = taught_targets(words, labels, teacher=model_folder, maker=maker, n_labelled=1, device="cpu")
    for sentence, first, share in ((known, 0, 0.5), (new, len(known.words), 1)):
        spans = all_spans(np.array([0, len(sentence.words)]), 4)
        details = teacher.explain(words_of_sentences([sentence]), spans)
        assert abs(details.uncorrected - details.without_graph).max() > 1e-3
        taught, placed = (
            details.uncorrected if first else details.without_graph,
            Spans(first + spans.starts, spans.widths),
        )
        assert targets.at(placed) == pytest.approx(share * taught + (1 - share) * labels.at(placed), abs=1e-4)
    maker.max_width, labels = 2, labels.take(labels.spans.widths <= 2)
    narrow = taught_targets(words, labels, teacher=model_folder, maker=maker, n_labelled=1, device="cpu")
    assert narrow.spans.widths.max() == 2 < targets.spans.widths.max()


@pytest.fixture(scope="module")
def few(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    labelled = write_jsonl(folder / "train.jsonl", RECORDS[::20])
    return build_index(
        train=labelled, dev=DEMO / "dev.jsonl", out=folder / "index", tokenizer=encoder, tau=0.4
    )


def recall_of_wide_mentions(tagger):
    """Of those with several words, in the sentences that `few` has no labels for."""
    records = [record for number, record in enumerate(RECORDS) if number % 20]
    return np.mean(
        [
            (e["start"], e["end"], e["type"]) in {(m.start, m.end, m.type) for m in found.entities}
            for record, found in zip(
                records, tagger.predict(record["text"] for record in records), strict=True
            )
            for e in record["entities"]
            if " " in record["text"][e["start"] : e["end"]]
        ]
    )


def test_unlabelled_text_teaches_what_few_labels_cannot(few, model_folder, tmp_path, caplog):
    caplog.set_level("INFO")
    options = {"index": few, "preset": "fast", "settings": FAST, "device": "cpu"}
    alone = train(out=tmp_path / "alone", epochs=40, **options)
    taught = train(
        out=tmp_path / "taught", epochs=5, teacher=model_folder, unlabelled=DEMO / "train.jsonl", **options
    )
    assert (
        metrics(alone.path)[-1]["step"] >= metrics(taught.path)[-1]["step"]
    )  # or more steps would explain it
    assert recall_of_wide_mentions(taught) > recall_of_wide_mentions(alone) + 0.1
    assert taught.evaluate(DEMO / "train.jsonl")["f1"] > alone.evaluate(DEMO / "train.jsonl")["f1"] + 10
    assert f"left out {len(few.read_split('train'))} of the index" in caplog.text
    assert str(tmp_path.parent.parent) not in (tmp_path / "taught/README.md").read_text()
    assert Tagger.load(tmp_path / "taught").types == few.types


def test_a_resume_refuses_other_unlabelled_text(few, model_folder, tmp_path, monkeypatch):
    text = write_jsonl(tmp_path / "text.jsonl", RECORDS[1:20])
    at_step(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt):
        train(
            index=few,
            out=tmp_path / "run",
            preset="fast",
            epochs=2,
            settings=FAST,
            teacher=model_folder,
            unlabelled=text,
        )
    write_jsonl(text, RECORDS[1:19])
    with pytest.raises(SpangraphError, match="has changed since this run began"):
        train(index=few, out=tmp_path / "run", resume=True)
    write_jsonl(text, RECORDS[1:20])
    assert train(index=few, out=tmp_path / "run", resume=True).types


def test_with_no_teacher_a_run_labels_the_text_and_resumes_in_each_round(encoder, tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text("id,name,type\nQ1,quokka lagoon,location\n")
    files = {"train": write_jsonl(tmp_path / "a.jsonl", RECORDS[::20]), "dev": DEMO / "dev.jsonl"}
    few = build_index(**files, dictionary=tmp_path / "d.csv", out=tmp_path / "index", tokenizer=encoder)
    text = write_jsonl(tmp_path / "text.jsonl", RECORDS[1:60])
    options = {"index": few, "preset": "fast", "epochs": 2, "settings": FAST, "unlabelled": text}
    whole, out = train(out=tmp_path / "whole", **options).path, tmp_path / "stopped"
    for step in (1, metrics(whole)[-1]["step"] - 2):  # the first round has fewer steps than the latter
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            at_step(patch, step, lambda: signal.raise_signal(signal.SIGTERM))
            train(out=out, resume=True, **options)
        assert (out / "checkpoint.safetensors").exists() == (step > 1)
        with pytest.raises(SpangraphError, match="unfinished run"):
            train(out=out, **options)
    tagger = train(index=few, out=out, resume=True)
    assert "Q1" in [mention.concept for mention in tagger.predict(["By quokka lagoon."])[0].entities]
    assert max(epoch["dev"]["f1"] for epoch in metrics(out)) == tagger.evaluate(few.read_split("dev"))["f1"]
    assert (out / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()
    assert not list(out.glob("*first*")) and not list(out.glob(".spangraph-paths"))


def test_a_missing_or_unlike_teacher_is_refused_before_a_folder_is_made(few, encoder, model_folder, tmp_path):
    other = build_index(
        train=DEMO / "dev.jsonl", out=tmp_path / "index", tokenizer=encoder, types="location=place"
    )
    command = "train", "--preset", "fast", "--out", tmp_path / "out", "--index"
    assert "same types" in refusal(*command, other.path, "--teacher", model_folder)
    assert "no sentence that the index" in refusal(*command, few.path, "--unlabelled", DEMO / "dev.jsonl")
    assert "no sentence that the index lacks" in refusal(
        *command, few.path, "--teacher", model_folder, "--unlabelled", DEMO / "dev.jsonl"
    )
    assert "no such folder" in refusal(*command, few.path, "--teacher", tmp_path / "none")
    assert "none: there is no such file" in refusal(
        *command, few.path, "--teacher", model_folder, "--unlabelled", "none"
    )
    assert not (tmp_path / "out").exists()
