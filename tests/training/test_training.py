import json
import signal

import pytest
import torch
from safetensors.torch import load_file

from pipeline import SpangraphError, build_index
from tests.conftest import DEMO, refusal, run
from trainer import Tagger, train
from trainer.training.checkpoints import RunState
from trainer.training.loop import Run
from trainer.training.steps import Learner


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def same_weights(one, other):
    mine, theirs = (load_file(folder / "model.safetensors") for folder in (one, other))
    return all(torch.equal(mine[name], theirs[name]) for name in mine)


def with_lines(config, folder, *lines):
    (folder / "more.toml").write_text(config.read_text() + "\n".join(lines))
    return folder / "more.toml"


def at_step(monkeypatch, number, action):
    """Run `action` once, in the middle of training, after the step `number`."""
    step, done = Run._step, []

    def hooked(self, ids):
        step(self, ids)
        if self._state.step == number and not done:
            done.append(True)
            action()

    monkeypatch.setattr(Run, "_step", hooked)


@pytest.fixture(scope="module")
def short_index(tmp_path_factory, encoder):
    """Part of the demo corpus, for the tests of how a run goes and not of what it learns."""
    folder = tmp_path_factory.mktemp("indexes")
    for split, n_lines in (("train", 120), ("dev", 15)):
        lines = (DEMO / f"{split}.jsonl").read_text().splitlines(keepends=True)
        (folder / split).write_text("".join(lines[:n_lines]))
    return build_index(
        train=folder / "train", dev=folder / "dev", out=folder / "short", tokenizer=encoder, tau=0.4
    )


@pytest.fixture(scope="module")
def unbroken(short_index, config, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "unbroken"
    train(index=short_index, out=out, config=config, device="cpu")
    assert metrics(out)[0]["step"] > 7  # a test stops a run that many steps before an epoch's end
    return out


@pytest.fixture
def command(short_index, config, tmp_path):
    return (
        "train",
        "--index",
        short_index.path,
        "--out",
        tmp_path / "run",
        "--config",
        config,
        "--device",
        "cpu",
    )


def test_it_learns_and_keeps_the_best_epoch(index, model_folder, tagger):
    epochs = metrics(model_folder)
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, 11))
    assert tagger.evaluate(index.read_split("train"))["f1"] > 80
    assert tagger.evaluate(index.read_split("dev"))["f1"] == max(epoch["dev"]["f1"] for epoch in epochs) > 50
    assert not (model_folder / "checkpoint.safetensors").exists()


def test_a_worse_epoch_does_not_replace_a_better_one(command, tmp_path, monkeypatch):
    scores, weights, score_dev = iter([50, 70, 60]), [], Run._score_dev

    def scripted(self):
        weights.append(self._model.span_logits.weight.detach().clone())
        own, f1 = score_dev(self), next(scores)
        return {"dev": own["dev"] | {"f1": f1}, "tuned": own["tuned"] | {"threshold": f1 / 100}}

    monkeypatch.setattr(Run, "_score_dev", scripted)
    assert "Kept epoch 2" in run(*command, "--epochs", 3).stderr
    assert torch.equal(load_file(tmp_path / "run" / "model.safetensors")["span_logits.weight"], weights[1])
    assert json.loads((tmp_path / "run" / "model.json").read_text())["threshold"] == 0.7


@pytest.mark.parametrize(("weakened_f1", "kept"), [(87.2, 3), (88.0, 2)])
def test_an_epoch_with_a_weakened_dictionary_must_clearly_beat_the_others(weakened_f1, kept):
    lines = [{"epoch": number, "dev": {"f1": f1}} for number, f1 in enumerate([84.1, weakened_f1, 86.8], 1)]
    lines[1]["handicap"] = 1.1
    assert RunState(epochs=lines).best_epoch["epoch"] == kept


@pytest.mark.parametrize("seed", [0, 1])
def test_the_seed_decides_the_weights(command, unbroken, tmp_path, seed):
    run(*command, "--seed", seed)
    assert same_weights(tmp_path / "run", unbroken) == (seed == 0)


@pytest.mark.parametrize(
    ("number", "after_epoch"), [(signal.SIGINT, -7), (signal.SIGTERM, 0), (signal.SIGINT, 3)]
)
def test_a_resumed_run_ends_as_an_unbroken_one(command, unbroken, tmp_path, monkeypatch, number, after_epoch):
    at_step(monkeypatch, metrics(unbroken)[0]["step"] + after_epoch, lambda: signal.raise_signal(number))
    stopped = run(*command)
    assert (stopped.exit_code, "--resume" in stopped.stderr) == (128 + number, True)
    assert "--resume" in refusal(*command)
    assert "seed was 0, not 5" in refusal(*command, "--resume", "--seed", 5)
    assert "Resuming" in run(*command, "--resume").stderr
    assert same_weights(tmp_path / "run", unbroken)
    assert [e | {"seconds": 0} for e in metrics(tmp_path / "run")] == [
        e | {"seconds": 0} for e in metrics(unbroken)
    ]


@pytest.mark.parametrize("minutes", [0, 60])
def test_a_crash_resumes_from_the_timed_checkpoint_or_the_start(
    command, config, unbroken, tmp_path, monkeypatch, minutes
):
    command = *command, "--config", with_lines(config, tmp_path, f"checkpoint_minutes = {minutes}")
    at_step(monkeypatch, 5, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(*command)
    with pytest.raises(SpangraphError, match="--resume"):
        Tagger.load(tmp_path / "run")
    assert ("Resuming after step 4" in run(*command, "--resume").stderr) == (minutes == 0)
    assert same_weights(tmp_path / "run", unbroken)


def test_the_time_left_is_told_only_once_a_step_has_been_timed(command, config, tmp_path):
    said = run(*command, "--config", with_lines(config, tmp_path, "checkpoint_minutes = 0")).stderr
    first, *later = (line for line in said.splitlines() if line.startswith("Checkpoint at step"))
    assert "step 0 of" in first
    assert "left" not in first
    assert later
    assert all(line.endswith("left.") for line in later)


def test_a_finished_run_is_never_overwritten(command, unbroken, encoder, tmp_path):
    before = (unbroken / "model.safetensors").stat().st_mtime_ns
    assert "finished model" in refusal(*command, "--out", unbroken)
    assert "already finished" in run(*command, "--out", unbroken, "--resume").stderr
    other = build_index(train=DEMO / "dev.jsonl", out=tmp_path / "other", tokenizer=encoder)
    assert "another index" in refusal(*command, "--out", unbroken, "--resume", "--index", other.path)
    assert (unbroken / "model.safetensors").stat().st_mtime_ns == before
    assert "not the folder of one run" in refusal(*command, "--out", other.path)


@pytest.mark.parametrize(
    "lines",
    [
        ["graph = 'none'"],
        ["graph = 'span'"],
        ["span_representation = 'max'", "negatives = 100", "hop_fan_out = 5", "edge_features = false"],
    ],
)
def test_other_settings_learn_and_survive_saving(index, config, tmp_path, lines):
    tagger = train(index=index, out=tmp_path / "run", config=with_lines(config, tmp_path, *lines), epochs=5)
    assert (
        tagger.evaluate(index.read_split("dev"))["f1"]
        == max(e["dev"]["f1"] for e in metrics(tmp_path / "run"))
        > 20
    )


def test_without_dev_the_last_epoch_is_kept(command, encoder, tmp_path):
    index = build_index(train=DEMO / "dev.jsonl", out=tmp_path / "index", dev_share=0, tokenizer=encoder)
    assert "Kept epoch 2 (the last" in run(*command, "--index", index.path).stderr


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(
    command, config, unbroken, tmp_path, monkeypatch
):
    learn, spoilt = Learner.learn, metrics(unbroken)[0]["step"] + 3

    def spoiling(self, step, number, n_steps):
        if number == spoilt:
            self._model.span_logits.weight.data.fill_(float("inf"))
        return learn(self, step, number, n_steps)

    command = *command, "--config", with_lines(config, tmp_path, "checkpoint_minutes = 0")
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "learn", spoiling)
        assert f"not finite at step {spoilt + 1}" in refusal(*command)
    assert Tagger.load(tmp_path / "run").types
    assert f"Resuming after step {spoilt} " in run(*command, "--resume").stderr
    assert same_weights(tmp_path / "run", unbroken)


@pytest.mark.parametrize("dev_share", [0, 0.2])
def test_a_model_that_finds_nothing_says_so(command, config, encoder, tmp_path, dev_share):
    index = build_index(train=DEMO / "dev.jsonl", out=tmp_path / "a", dev_share=dev_share, tokenizer=encoder)
    (tmp_path / "idle.toml").write_text(config.read_text().replace("1e-2", "1e-9"))
    assert (
        "finds no mention" in run(*command, "--index", index.path, "--config", tmp_path / "idle.toml").stderr
    )
    assert "found no mention" in run("predict", "--model", tmp_path / "run", stdin="Oslo").stderr
    assert "finds no mention" in run("evaluate", "--model", tmp_path / "run", "--split", "train").stderr


def test_a_signal_during_the_last_scoring_stops_the_next_seed(command, tmp_path, monkeypatch):
    finish = Run._finish
    monkeypatch.setattr(Run, "_finish", lambda *own: (signal.raise_signal(signal.SIGINT), finish(*own)))
    assert run(*command, "--epochs", 1, "--seeds", 2).exit_code == 130
    assert [folder.name for folder in (tmp_path / "run").glob("seed-*")] == ["seed-0"]


def test_a_start_that_fails_leaves_no_folder(command, tmp_path):
    assert "Could not load the encoder" in refusal(*command, "--encoder", DEMO)
    assert "Cannot use the device" in refusal(*command, "--device", "abacus")
    assert not (tmp_path / "run").exists()
