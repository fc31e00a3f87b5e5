"""All that runs on a GPU, on a simulated one. Each function `on_device_…` runs in a process of its own."""

import signal
from dataclasses import asdict, replace
from unittest import mock

import numpy as np
import pytest
import torch

from pipeline import Index, SpangraphError, build_index, read_corpus
from tests.conftest import DEMO, refusal
from tests.devices import simulated
from tests.faults import children
from trainer import Tagger, add, train
from trainer.folder.record import CORRECTIONS, ModelRecord
from trainer.model.devices import choose_device, to_device
from trainer.settings.presets import PRESETS
from trainer.training.steps import Learner

DEVICE = simulated.NAME
MIXED = "Expected all tensors to be on the same device"


def with_device(function, **options):
    simulated.install()
    function(**options)


def in_child(function, tmp_path, **options):
    output = tmp_path / "output"
    process = children.start(function, output, function=with_device, **options)
    process.join()
    assert process.exitcode == 0, output.read_text()


def first_lines(source, target, n_lines):
    target.write_text("".join(source.read_text().splitlines(keepends=True)[:n_lines]))
    return target


@pytest.fixture(scope="module")
def small_index(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("small")
    few = first_lines(DEMO / "train.jsonl", folder / "few.jsonl", 16)
    return build_index(train=few, dev=few, out=folder / "index", tokenizer=encoder, tau=0.4).path


def assert_close(found, expected):
    """Equal, but for the last digits of each float."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_close([found[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected)


def assert_tags_as_on_cpu(tagger, folder, texts):
    on_cpu = Tagger.load(folder, device="cpu")
    with mock.patch("trainer.scorers.in_torch.to_device", wraps=to_device) as move:
        tagger.predict(texts[:1])
    assert move.call_args.args[1].type == DEVICE
    options = {"threshold": 0.01, "decode": "raw"}  # a model of a few steps is sure of nothing
    found, expected = ([asdict(p) for p in one.predict(texts, **options)] for one in (tagger, on_cpu))
    assert any(prediction["entities"] for prediction in expected)
    assert_close(found, expected)
    found, expected = ([asdict(e) for e in one.explain(texts[0], **options)] for one in (tagger, on_cpu))
    assert any(explanation["neighbors"] for explanation in expected)
    assert_close(found, expected)


def on_device_train_resume_and_add(index, config, folder):
    learn, devices = Learner.learn, []

    def learn_and_stop_once(self, step, number, n_steps):
        loss = learn(self, step, number, n_steps)
        devices.append(loss.device.type)
        if number == 0:
            signal.raise_signal(signal.SIGTERM)
        return loss

    model = folder / "model"
    with mock.patch.object(Learner, "learn", learn_and_stop_once):
        with pytest.raises(KeyboardInterrupt, match="after step 1 "):
            train(index=index, out=model, config=config, epochs=3, device=DEVICE)
        tagger = train(index=index, out=model, resume=True, device=DEVICE)
    assert set(devices) == {DEVICE}
    settings = ModelRecord.read(model).settings
    assert settings.has_second_network and settings.span_table_units and settings.graph == "full"
    labelled = first_lines(DEMO / "test.jsonl", folder / "labelled.jsonl", 3)
    known = Index.open(index).read_split("train")
    texts = [list(sentence.words) for sentence in [*known[:2], *read_corpus(labelled)]]
    assert_tags_as_on_cpu(tagger, model, texts)

    terms = folder / "terms.csv"
    terms.write_text(f"{texts[0][0]} {texts[0][1]},{tagger.types[0]}\n")
    for path in (terms, labelled):
        tagger = add(model=model, path=path, out=folder / path.stem, device=DEVICE)
        assert_tags_as_on_cpu(tagger, folder / path.stem, texts)
    assert (folder / labelled.stem / CORRECTIONS).exists()


def test_training_resuming_tagging_and_adding_run_on_a_second_device(small_index, config, tmp_path):
    in_child(on_device_train_resume_and_add, tmp_path, index=small_index, config=config, folder=tmp_path)


def on_device_forget_a_move(index, config, folder):
    there, here = torch.ones(2, device=DEVICE), torch.ones(2)
    assert (there * here[0])[torch.tensor([1])].copy_(here[:1] + 1).cpu().tolist() == [2]
    for mix in (lambda: there + here, lambda: here[there.long()], lambda: torch.cat([there, here])):
        with pytest.raises(RuntimeError, match=MIXED):
            mix()
    for convert in (lambda: there.numpy(), lambda: np.asarray(there)):
        with pytest.raises(TypeError, match="to numpy"):
            convert()

    # The first is read by the BiLSTM, and the second by the loss alone.
    for module in ("context", "losses"):
        with (
            mock.patch(f"trainer.model.{module}.to_tensor", lambda array, _: torch.from_numpy(array)),
            pytest.raises(RuntimeError, match=MIXED) as caught,
        ):
            train(index=index, out=folder / module, config=config, device=DEVICE)
        assert [entry.path.stem for entry in caught.traceback if "trainer" in entry.path.parts][-1] == module


def test_a_missing_move_to_the_device_is_caught(small_index, config, tmp_path):
    in_child(on_device_forget_a_move, tmp_path, index=small_index, config=config, folder=tmp_path)


def test_a_default_device_that_cannot_compute_names_the_way_out(small_index, tmp_path, monkeypatch):
    error = RuntimeError("CUDA error: no kernel image is available for execution on the device\nAnd more.")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=error))
    message = refusal("train", "--index", small_index, "--out", tmp_path / "run")
    assert "default device 'cuda': CUDA error: no kernel image" in message
    assert "--device cpu" in message
    assert "And more" not in message
    with pytest.raises(SpangraphError, match="Give cpu, cuda or mps"):
        choose_device("cuda:1")


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_small_corpus_takes_the_same_preset_on_any_device(small_index, tmp_path, monkeypatch, device):
    monkeypatch.setattr("trainer.training.process_group.choose_device", lambda _: torch.device(device))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(
        "trainer.training.start.fresh_model", build := mock.Mock(side_effect=InterruptedError)
    )
    with pytest.raises(InterruptedError):
        train(index=small_index, out=tmp_path / "run", folds=0)
    settings = build.call_args.args[1]
    unfitted = {
        "precision": "auto",
        "types_per_span": "auto",
        "spacing": True,
        "batch_pieces": 640,
        "piece_vectors": "auto",
    }
    assert replace(settings, **unfitted) == PRESETS["quick"]
