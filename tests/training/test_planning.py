import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline import SpangraphError, build_index, read_corpus
from pipeline.disk.atomic_writes import locked, staged_file
from tests.conftest import DEMO, FAST, refusal, run
from trainer import train
from trainer.folder.record import ModelRecord
from trainer.model.devices import to_device
from trainer.scorers import in_torch
from trainer.settings.schema import Settings
from trainer.training import loop, plan
from trainer.training.assembly import fresh_model
from trainer.training.loop import Run
from trainer.training.plan import choose_settings, count_epochs, has_stopped_rising, settings_to_go_on_with
from trainer.training.steps import Learner


def chosen(index, preset, inherited=None, device="cpu", **flags):
    options = {
        "inherited": inherited,
        "preset": preset,
        "config": None,
        "flags": {"piece_vectors": ""} | flags,
    }
    return choose_settings(index=index, device=torch.device(device), **options)


@pytest.mark.parametrize(
    ("n_words", "n_batches", "expected"),
    [(500, 4, 50), (15_000, 120, 10), (45_000, 100, 5), (10**6, 2000, 3)],
)
def test_a_small_corpus_gets_more_epochs(n_words, n_batches, expected):
    assert count_epochs(Settings(), n_words=n_words, n_batches=n_batches) == expected
    assert count_epochs(Settings(epochs=2), n_words=n_words, n_batches=n_batches) == 2


def test_a_run_that_fine_tunes_nothing_takes_more_steps():
    frozen = Settings(encoder_learning_rate=0)
    assert count_epochs(frozen, n_words=45_000, n_batches=100) == 10
    assert count_epochs(frozen, n_words=10**6, n_batches=2000) == 4


@pytest.mark.parametrize(
    ("preset", "flags", "on_small", "then_on_large"),
    [
        ("fast", {}, (160, 0), (640, 0)),
        ("fast", {"epochs": 2}, (160, 2), (640, 2)),
        ("fast", {"batch_pieces": 160, "epochs": 26}, (160, 26), (160, 26)),
        ("fast", {"batch_pieces": 640}, (640, 0), (640, 0)),
        ("paper", {}, (160, 50), (160, 50)),
    ],
)
def test_init_from_fits_again_only_what_was_fitted(
    stored, fast_folder, monkeypatch, preset, flags, on_small, then_on_large
):
    first = chosen(stored, preset, **flags)
    monkeypatch.setitem(stored.manifest.counts["splits"]["train"], "words", 30_000)
    parent = replace(ModelRecord.read(fast_folder), **first._asdict())
    then = chosen(stored, None, settings_to_go_on_with(parent))
    assert [(own.settings.batch_pieces, own.settings.epochs) for own in (first, then)] == [
        on_small,
        then_on_large,
    ]


@pytest.mark.parametrize(("n_lines", "batch_pieces"), [(80, 160), (6000, 640)])
def test_raw_text_counts_towards_the_size_of_the_corpus(stored, tmp_path, n_lines, batch_pieces):
    (tmp_path / "raw.txt").write_text("Five words are in here\n" * n_lines)
    assert chosen(stored, "fast", unlabelled=str(tmp_path / "raw.txt")).settings.batch_pieces == batch_pieces


def test_an_index_of_a_dictionary_alone_is_refused(tmp_path):
    (tmp_path / "concepts.tsv").write_text("id\tname\nQ585\tOslo\n")
    index = build_index(dictionary=tmp_path / "concepts.tsv", out=tmp_path / "index")
    for more in ((), ("--seeds", 2)):
        assert "only a dictionary" in refusal(
            "train", "--index", index.path, "--out", tmp_path / "run", *more
        )
    assert not (tmp_path / "run").exists()


def test_a_run_without_a_checkpoint_blocks_no_other(index, tmp_path, monkeypatch):
    def stop(self, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "run", stop)
    out = tmp_path / "run"
    command = "train", "--index", index.path, "--out", out, "--preset", "fast", "--graph", "none"
    command += "--piece-vectors", "", "--folds", 0
    for seed, folder in enumerate([out, out, out / "seed-2", out / "seed-3", out]):
        assert "Aborted" in run(*command, "--seed", seed, *(() if folder == out else ("--seeds", 2))).stderr
        record = ModelRecord.read(folder)
        assert (record.settings.seed, record.preset) == (seed, "fast")
        assert record.fitted == ["batch_pieces", "types_per_span", "adversarial_step"]
    assert "the preset was fast, not cpu" in refusal(*command, "--resume", "--preset", "cpu")
    with locked(out):
        assert "another run" in refusal(*command)
    (out / "notes.txt").write_text("mine")
    assert "unfinished run" in refusal(*command)
    assert (out / "notes.txt").exists()


@pytest.mark.parametrize("n_steps", [0, 1])
def test_a_full_disk_advises_resume_only_after_a_checkpoint(index, tmp_path, monkeypatch, n_steps):
    def learn(self, step, number, total):
        if number == n_steps:
            with staged_file(tmp_path / "file"):
                raise OSError(28, "No space left on device")
        return torch.zeros(())

    monkeypatch.setattr(Learner, "learn", learn)
    settings = FAST | {"checkpoint_minutes": 0 if n_steps else 60}
    with pytest.raises(SpangraphError, match="Make room") as raised:
        train(index=index, out=tmp_path / "run", preset="fast", graph="none", settings=settings, folds=0)
    assert ("--resume" in str(raised.value)) == bool(n_steps)


@pytest.mark.parametrize(
    ("n_words", "flags", "preset"),
    [
        (5000, {}, "quick"),
        (100_000, {}, "cpu"),
        (10**6, {}, "quick"),
        (10**6, {"encoder": "a/b"}, "cpu"),
        (5000, {"device": "mps"}, "quick"),
        (5000, {"device": "mps", "encoder": "a/b"}, "accurate"),
        (100_000, {"device": "mps"}, "accurate"),
        (10**6, {"device": "mps"}, "accurate"),
    ],
)
def test_a_bare_train_fine_tunes_only_where_that_pays(stored, monkeypatch, n_words, flags, preset):
    monkeypatch.setitem(stored.manifest.counts["splits"]["train"], "words", n_words)
    monkeypatch.setattr(plan, "choose_by_language", lambda english, *others: english)
    assert chosen(stored, None, **flags).preset == preset


@pytest.mark.parametrize(
    ("preset", "n_words", "flags", "step"),
    [
        ("quick", 100_000, {}, 0.1),
        ("quick", 10**6, {}, 0),
        ("fast", 10**6, {}, 0.1),
        ("quick", 10**6, {"adversarial_step": 0.2}, 0.2),
    ],
)
def test_quick_takes_no_adversarial_step_on_a_large_corpus(stored, monkeypatch, preset, n_words, flags, step):
    monkeypatch.setattr(plan, "choose_by_language", lambda english, *others: english)
    monkeypatch.setitem(stored.manifest.counts["splits"]["train"], "words", n_words)
    assert chosen(stored, preset, **flags).settings.adversarial_step == step


def test_piece_vectors_come_from_the_transformer_the_parent_or_the_language(stored, monkeypatch):
    monkeypatch.setattr(plan, "choose_by_language", lambda english, multilingual, *others: multilingual)

    def source(preset, inherited=None, **flags):
        return chosen(stored, preset, inherited, piece_vectors="auto", **flags).settings.piece_vectors

    assert source("cpu", encoder="a/b") == "a/b"
    assert "multilingual" in source("fast")
    assert source("paper") == source("fast", Settings(piece_vectors="")) == ""


@pytest.mark.parametrize(
    ("f1s", "n_epochs", "stops"),
    [
        ([], 3, False),
        ([50, 49, 48], 9, False),
        ([50, 49, 48, 49], 9, True),
        ([50, 49, 48, 49], 30, False),
        ([50, 100, 100, 100, 100], 9, True),
        ([0] * 20, 30, False),
    ],
)
def test_dev_has_stopped_rising_after_a_third_of_the_epochs_with_no_gain(f1s, n_epochs, stops):
    assert has_stopped_rising(f1s, n_epochs) == stops


@pytest.mark.parametrize(("epochs", "n_trained"), [(None, 4), (5, 5)])
def test_a_run_says_its_time_first_and_stops_early_unless_its_epochs_are_given(
    index, tmp_path, monkeypatch, caplog, epochs, n_trained
):
    falling, score_dev = iter(range(90, 0, -1)), Run._score_dev

    def worsening(self):
        scored = score_dev(self)
        scored["dev"]["f1"] = next(falling)
        return scored

    monkeypatch.setattr(Run, "_score_dev", worsening)
    monkeypatch.setattr(Learner, "learn", lambda *arguments: torch.zeros(()))
    monkeypatch.setattr(plan, "_MOST_EPOCHS", 9)
    monkeypatch.setattr(loop, "_FEWEST_TO_REHEARSE", 0)
    monkeypatch.setattr(loop, "_WITH_ALL_ELSE", 1e6)
    options = {"preset": "fast", "graph": "none", "settings": FAST | {"batch_pieces": 2000}, "folds": 0}
    with caplog.at_level("INFO", "spangraph"):
        train(index=index, out=tmp_path / "run", epochs=epochs, **options)
    assert len((tmp_path / "run/metrics.jsonl").read_text().splitlines()) == n_trained
    assert caplog.text.index("This will take about") < caplog.text.index("Epoch 1/")


@pytest.fixture(scope="module")
def few(tmp_path_factory, encoder):
    sentences, out = read_corpus(DEMO / "dev.jsonl"), tmp_path_factory.mktemp("few") / "index"
    return build_index(train=sentences[:20], dev=sentences[20:25], tokenizer=encoder, out=out)


def test_the_time_counts_later_runs_and_its_rehearsal_changes_no_weight(few, config, tmp_path, monkeypatch):
    (frozen := tmp_path / "frozen.toml").write_text(config.read_text().replace("3e-3", "0"))
    command = "train", "--index", few.path, "--config", frozen, "--epochs", 1, "--device", "cpu", "--out"
    assert "will take" not in run(*command, tmp_path / "plain").stderr
    monkeypatch.setattr(loop, "_FEWEST_TO_REHEARSE", 0)
    monkeypatch.setattr(loop, "_WITH_ALL_ELSE", 1e6)
    messages = run(*command, tmp_path / "two", "--seeds", 2).stderr
    assert messages.index("This and 1 more run will take about") < messages.index("This will take about")
    assert "min. --preset fast is several times as quick" in messages
    plain, rehearsed = (tmp_path / name / "model.safetensors" for name in ("plain", "two/seed-0"))
    assert plain.read_bytes() == rehearsed.read_bytes()


@pytest.mark.parametrize("preset", ["fast", "cpu"])
def test_the_entities_follow_a_spelling_network_through_its_first_epoch(
    index, config, tmp_path, monkeypatch, preset
):
    learn, seen = Learner.learn, []

    def watched(self, *arguments):
        seen.append(self._model.networks[-1].graph.entities.vectors.sum().item())
        return learn(self, *arguments)

    monkeypatch.setattr(Learner, "learn", watched)
    options = {"settings": FAST} if preset == "fast" else {"config": config}
    train(index=index, out=tmp_path / "run", preset=preset, epochs=2, folds=0, **options)
    n_first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])["step"]
    assert (len(set(seen[:n_first])), len(set(seen[n_first:]))) == (4, 1)


def test_a_frozen_encoder_keeps_no_vectors_of_too_large_a_corpus(stored, encoder, monkeypatch):
    scorer = fresh_model(stored, Settings(encoder=str(encoder), encoder_learning_rate=0, spelling_share=0))
    words = stored.training[0]
    monkeypatch.setattr(in_torch, "_MOST_CACHED_BYTES", 100_000)
    scorer.cache_vectors(words, "Encoding", is_for_training=True)
    assert not scorer.maker.cache
    some = words.take(np.arange(3))
    afresh = scorer.model.train().encode(
        to_device(scorer.maker.words(some).encoder_input, scorer.model.device)
    )
    scorer.cache_vectors(some, "Encoding")
    assert scorer.maker.cache.gather(some).words == pytest.approx(afresh.words.numpy(), abs=1e-4)
