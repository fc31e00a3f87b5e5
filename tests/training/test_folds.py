import json

import pytest
from scipy import stats

from pipeline import Mention, Sentence, SpangraphError, build_index, read_corpus
from pipeline.index.builder import write_other_splits
from pipeline.index.stored import StoredIndex
from pipeline.text.characters import content_hash
from pipeline.text.segments import table_of
from pipeline.text.splitter import WordSplitter
from tests.conftest import DEMO, FAST, network_of, run
from trainer import Tagger, ensemble, train
from trainer.folder.record import ModelRecord
from trainer.tagging.evaluation import THRESHOLDS, caveat, model_to_score
from trainer.training import folds, plan
from trainer.training.folds import choose_from_folds, deal_documents, summarise_folds
from trainer.training.start import RunRequest


def test_a_document_stays_whole_and_each_fold_gets_labels():
    labels = [Mention(0, 1, "A")]
    sentences = [Sentence(words=["a"], doc=f"d{n // 3}", mentions=labels * (n < 12)) for n in range(60)]
    dealt = deal_documents(sentences, 4).reshape(20, 3)
    assert (dealt == dealt[:, :1]).all()
    assert sorted(dealt[:4, 0]) == [0, 1, 2, 3]
    assert sorted(dealt[:, 0]) == sorted([0, 1, 2, 3] * 5)
    with pytest.raises(SpangraphError, match="4 labelled documents, too few for 5 folds"):
        deal_documents(sentences, 5)
    with_dev = deal_documents(sentences, 4, n_dev=9).reshape(20, 3)[:, 0]
    assert with_dev[-3:].tolist() == [0, 0, 0] and sorted(with_dev[:4]) == [0, 1, 2, 3]


def test_a_held_out_label_does_not_help_to_split_its_words():
    texts = ["Lisbon is old.", "Oslofjord is cold."]
    records = [
        {"text": text, "entities": [[0, end, "town"]]} for text, end in zip(texts, (6, 4), strict=True)
    ]
    whole, cut = read_corpus(records)
    given = Sentence(words=["Oslo", "fjord"], mentions=[Mention(0, 1, "town")])
    assert folds.as_predicted([given], WordSplitter()) == [given]
    first, second, third = table_of(folds.as_predicted([given, whole, cut], WordSplitter()))
    assert (first.mentions, second.mentions, third.mentions) == (given.mentions, whole.mentions, [])
    assert (cut.words[0], third.words[0], len(third.labels)) == ("Oslo", "Oslofjord", 1)


def test_the_choice_is_that_of_all_folds_and_not_of_the_luckiest():
    def line(peak, best):
        return {"f1_by_threshold": [peak - 100 * abs(own - best) for own in THRESHOLDS], "tuned": {}}

    lines = [[line(90, 0.3), line(70, 0.5)], [line(40, 0.3), line(72, 0.5)], [line(40, 0.3), line(50, 0.5)]]
    assert choose_from_folds(lines, tunes=True) == {"epochs": 2, "threshold": 0.5, "f1s": [70, 72, 50]}
    lines[0][1]["handicap"] = 30  # of a weakened dictionary
    assert choose_from_folds(lines, tunes=True)["epochs"] == 1


def test_the_interval_is_students():
    f1s = [50.0, 61.0, 55.0, 58.0, 47.0]
    assert summarise_folds(f1s, 1000)["f1_interval"] == pytest.approx(
        stats.ttest_1samp(f1s, 0).confidence_interval()
    )


@pytest.mark.parametrize("n_right", [0, 18])
def test_folds_that_all_agree_have_the_exact_binomial_interval(n_right):
    bounds = summarise_folds([100 * n_right / 18] * 5, 18)["f1_interval"]
    assert bounds == pytest.approx([100 * end for end in stats.binomtest(n_right, 18).proportion_ci()])


def test_a_folds_index_knows_nothing_of_its_held_out_documents(tmp_path, encoder):
    def record(name):
        entity = {"start": 0, "end": len(name), "type": "town", "concept": f"id-{name}"}
        return {"text": f"{name} is small.", "entities": [entity]}

    dictionary = [{"id": "id-Oslo", "name": "Oslo"}]
    corpus = list(map(record, ["Velm", "Quorl"]))
    whole = build_index(
        train=corpus, dev_share=0, dictionary=dictionary, tokenizer=encoder, out=tmp_path / "a"
    )
    kept, held = whole.read_split("train")
    write_other_splits(StoredIndex.open(whole.path), {"train": [kept], "dev": [held]}, tmp_path / "b")
    fold = StoredIndex.open(tmp_path / "b")
    assert (fold.read_split("train"), fold.read_split("dev")) == ([kept], [held])
    assert sorted(fold.graph.entities["text"].to_pylist()) == ["Oslo", "Velm"]
    links = fold.graph.linker.link_names(["Oslo", "Velm", "Quorl"])
    assert [link.concept for link in links] == ["id-Oslo", "id-Velm", None]


@pytest.fixture(scope="module")
def few(tmp_path_factory, encoder):
    sentences, out = read_corpus(DEMO / "dev.jsonl"), tmp_path_factory.mktemp("folds") / "index"
    return build_index(train=sentences[:35], dev=sentences[35:], tokenizer=encoder, out=out)


@pytest.fixture(scope="module")
def folded(few):
    """A model of two folds, whose run was stopped before its first checkpoint, and then after it."""
    options, train_folder = {"index": few, "out": few.path.parent / "run"}, folds.train_folder

    def stop_at(name, **more):
        def stopping(request):
            if request.out.name == name:
                raise KeyboardInterrupt
            return train_folder(request)

        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(folds, "train_folder", stopping)
            patch.setattr(plan, "_MOST_EPOCHS", 2)
            train(**options, **more)

    with pytest.raises(SpangraphError, match="no setting"):
        train(**options, folds=2, settings={"epoch": 1})
    stop_at("model-0", folds=3)
    settings = {key: value for key, value in FAST.items() if key != "batch_pieces"}
    stop_at("model-1", folds=2, preset="fast", settings=settings)
    for more in ({"folds": 2}, {"folds": 0}, {"folds": 0, "resume": True}):
        with pytest.raises(SpangraphError, match="Go on with --resume"):
            train(**options, **more)
    with pytest.raises(SpangraphError, match="cross-validation has not finished"):
        Tagger.load(options["out"])
    return train(**options, resume=True).path


def test_a_stopped_run_goes_on_and_ends_with_a_model_of_all_documents(folded):
    record = ModelRecord.read(folded)
    assert (record.splits["train"]["sentences"], len(record.folds["f1s"])) == (50, 2)
    assert (record.preset, record.settings.lstm_units, record.threshold in THRESHOLDS) == ("fast", 16, True)
    assert "2 folds of cross-validation" in (folded / "README.md").read_text()
    assert not (folded.parent / ".run.folds").exists()
    assert not list(folded.rglob(".spangraph-paths"))
    assert not any(str(folded.parent).encode() in file.read_bytes() for file in folded.rglob("*.*"))


def test_on_dev_the_fold_that_never_saw_it_is_scored(folded, few, tmp_path):
    result = run("evaluate", "--model", folded, "--split", "dev", "--json")
    assert "its first fold, which was not" in result.stderr and "flatter its score" not in result.stderr
    fold, dev = Tagger.load(folded / "first-fold"), few.read_split("dev")
    assert json.loads(result.stdout) == fold.evaluate(dev)
    assert not {content_hash(s.words) for s in dev} & network_of(fold.path).graph.sentence_hashes.keys()
    run("report", "--model", folded, "--split", "dev", "--out", tmp_path / "report.html")
    assert "run, its first fold, on dev" in (tmp_path / "report.html").read_text()


def test_no_sentence_of_training_is_scored_in_silence(folded, few, tmp_path, caplog):
    new, dev = read_corpus(DEMO / "test.jsonl"), few.read_split("dev")
    assert model_to_score(folded, new) == folded
    assert model_to_score(folded, new + dev[:5]) == folded / "first-fold"  # a dev split that has grown
    assert "flatter its score" not in caplog.text
    assert model_to_score(folded, new + dev[:1]) == folded
    assert "of 51, which flatter its score: 1 " in caplog.text
    joined = ensemble(models=[folded / "first-fold", folded], out=tmp_path / "joined").path
    assert not list(joined.rglob("first-fold"))
    assert "trained on 100% of these sentences" in caveat(joined, dev)


def test_init_from_starts_from_the_fold_that_never_saw_dev_and_fits_afresh(folded, few, tmp_path):
    child = train(index=few, out=tmp_path / "child", init_from=folded, epochs=1).path
    assert ModelRecord.read(child).init_from == str(folded / "first-fold")
    settings = plan.settings_to_go_on_with(ModelRecord.read(folded))
    assert (settings.epochs, settings.batch_pieces, settings.threshold) == (0, 0, 0.4)
    assert plan.fixed_settings(folded).threshold == ModelRecord.read(folded).threshold


def test_a_large_dictionary_makes_a_run_too_long_for_default_folds(stored, tmp_path, monkeypatch):
    monkeypatch.setitem(stored.manifest.counts, "entities", 100_000)
    assert folds.default_folds(RunRequest(index=stored, out=tmp_path / "run", flags={})) == 0


@pytest.mark.parametrize(
    ("options", "n_words", "n_dev", "expected"),
    [
        ({}, 5000, 100, 5),
        ({"preset": "fast"}, 5000, 100, 5),
        ({}, 5000, 800, 0),
        ({"preset": "fast"}, 100_000, 100, 0),
        ({"preset": "cpu"}, 5000, 100, 0),
        ({"flags": {"epochs": 3}}, 5000, 100, 0),
        ({"flags": {"unlabelled": "raw.txt"}}, 5000, 100, 0),
        ({"init_from": "runs/first"}, 5000, 100, 0),
    ],
)
def test_folds_are_the_default_where_dev_is_small_and_the_run_is_short(
    stored, tmp_path, monkeypatch, options, n_words, n_dev, expected
):
    monkeypatch.setitem(stored.manifest.counts["splits"]["train"], "words", n_words)
    monkeypatch.setitem(stored.manifest.counts["splits"]["dev"], "mentions", n_dev)
    request = RunRequest(index=stored, out=tmp_path / "run", **{"flags": {}} | options)
    assert folds.default_folds(request) == expected


def test_folds_warn_that_they_replace_a_given_threshold(stored, tmp_path, monkeypatch, caplog):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(folds, "_cross_validate", stop)
    with pytest.raises(KeyboardInterrupt):
        train(index=stored.path, out=tmp_path / "run", folds=2, settings={"threshold": 0.7})
    assert "Dev will choose the threshold" in caplog.text
