"""Which settings a run takes, and whether they fit its index."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pipeline import defaults
from pipeline.graph.pieces import choose_by_language
from pipeline.index.stored import StoredIndex
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import log
from pipeline.text.spans import union
from trainer.folder.origins import is_same_setting
from trainer.folder.record import METRICS, ModelRecord
from trainer.model.devices import best_precision
from trainer.settings.presets import MULTILINGUAL, fill_settings, preset_settings
from trainer.settings.schema import SPELLING, Settings
from trainer.training.teacher import read_unlabelled

# They trade time for memory or safety, and leave the objective all but the same.
FREE_ON_RESUME = ("pass_pieces", "gradient_checkpointing", "checkpoint_minutes")
_WIDEST_FOR_OVERLAPS = 30
_FEWEST_TOUCHING = 0.01  # of the words
_FEWEST_FURTHER_TYPES = 0.001  # of the labels; fewer are slips, and too few to learn from
SMALL_CORPUS_WORDS, _SMALL_BATCH_PIECES = 30_000, 160
_LARGE_CORPUS_WORDS = 300_000
_ENOUGH_STEPS, _ENOUGH_STEPS_TO_FINE_TUNE, _ENOUGH_WORDS = 1000, 500, 150_000  # in all epochs
_FEWEST_EPOCHS, _FEWEST_IF_FROZEN, _MOST_EPOCHS = 3, 4, 50
_LEAST_PATIENCE = 3  # in epochs
# What stands for these settings until the user or the corpus sets them. No user can give the numbers.
_TO_FIT: dict[str, Any] = {"batch_pieces": 0, "types_per_span": "auto", "adversarial_step": -1}


def _count_training_words(index: StoredIndex) -> int:
    """Return the number of words in the training split of `index`."""
    return index.manifest.counts["splits"]["train"]["words"]


def _fitted_preset(
    name: str, index: StoredIndex, config: str | Path | None, flags: Mapping[str, Any]
) -> Settings:
    """Return the preset `name`, with a multilingual encoder if none is given and the corpus needs one.

    Its batch size and adversarial step are left to the corpus, unless it has a paper's schedule.
    """
    preset = preset_settings(name)
    preset = preset if preset.epochs else replace(preset, **_TO_FIT)
    if name not in MULTILINGUAL or fill_settings(replace(preset, encoder=""), config, flags).encoder:
        return preset
    encoder = choose_by_language(preset.encoder, MULTILINGUAL[name], index.training[0], "--encoder")
    return replace(preset, encoder=encoder)


def _fitted_piece_vectors(index: StoredIndex, settings: Settings, inherited: Settings | None) -> str:
    """Return the model whose input table a spelling encoder reads: a parent's, or that of the transformer.

    With neither, it is the small encoder that suits the corpus's language.
    """
    if inherited:
        return inherited.piece_vectors
    if settings.encoder != SPELLING:
        return settings.piece_model if settings.reads_piece_vectors else ""
    return choose_by_language(settings.piece_model, MULTILINGUAL["cpu"], index.training[0], "--piece-vectors")


def default_preset(
    index: StoredIndex, config: str | Path | None, flags: Mapping[str, Any], device: torch.device
) -> str:
    """Return the preset of a bare `train`. It fine-tunes where that pays, and any encoder of the user's."""
    n_words = _count_training_words(index)
    has_own_encoder = fill_settings(Settings(encoder=""), config, flags).encoder
    if n_words < SMALL_CORPUS_WORDS and not has_own_encoder:
        return "quick"
    if device.type != "cpu":
        return "accurate"
    return "cpu" if has_own_encoder or n_words < _LARGE_CORPUS_WORDS else "quick"


def settings_to_go_on_with(parent: ModelRecord) -> Settings:
    """Return the settings that a run inherits by `--init-from`. The fitted ones are fitted again."""
    unset = {key: value for key, value in _TO_FIT.items() if key in parent.fitted}
    return replace(parent.settings, precision="auto", teacher="", unlabelled="", **unset)


def count_epochs(settings: Settings, *, n_words: int, n_batches: int) -> int:
    """Return the epochs for `n_words` in `n_batches`. Unless they are set, a small corpus gets more."""
    n_steps = _ENOUGH_STEPS_TO_FINE_TUNE if settings.fine_tunes else _ENOUGH_STEPS
    enough = math.ceil(max(n_steps / n_batches, _ENOUGH_WORDS / n_words))
    fewest = _FEWEST_IF_FROZEN if settings.frozen else _FEWEST_EPOCHS
    return settings.epochs or min(max(fewest, enough), _MOST_EPOCHS)


def has_stopped_rising(dev_f1s: Sequence[float], n_epochs: int) -> bool:
    """Return whether a run of `n_epochs` has gone a third of them, and at least 3, without a better F1.

    A run that has found nothing yet goes on.
    """
    best = max(dev_f1s, default=0)
    return best > 0 and len(dev_f1s) - 1 - dev_f1s.index(best) >= max(_LEAST_PATIENCE, n_epochs / 3)


def fitted_batch_pieces(index: StoredIndex, settings: Settings) -> int:
    """Return the batch size for `index`: smaller if its training split and any unlabelled text are small."""
    n_words = _count_training_words(index)
    if settings.unlabelled and n_words < SMALL_CORPUS_WORDS:
        n_words += len(read_unlabelled(Path(settings.unlabelled), index)[0].ids)
    return _SMALL_BATCH_PIECES if n_words < SMALL_CORPUS_WORDS else Settings.batch_pieces


def _has_spacing(index: StoredIndex) -> bool:
    """Return whether enough training words touch to learn from. None do in words or in tokenized text."""
    return bool(index.training[0].touches_previous.mean() > _FEWEST_TOUCHING)


class Chosen(NamedTuple):
    """A run's settings and where they came from, as `ModelRecord` has them."""

    settings: Settings
    preset: str
    fitted: list[str]


def choose_settings(
    *,
    index: StoredIndex,
    inherited: Settings | None,
    preset: str | None,
    config: str | Path | None,
    flags: Mapping[str, Any],
    device: torch.device,
) -> Chosen:
    """Return a run's settings: the preset or the `inherited` ones, then the `config` file, then `flags`.

    An "auto" precision is settled here, so that a run that resumes elsewhere computes as it began.
    """
    if inherited and not preset:
        settings = fill_settings(inherited, config, flags)
    else:
        preset = preset or default_preset(index, config, flags, device)
        settings = fill_settings(_fitted_preset(preset, index, config, flags), config, flags)
    if settings.piece_vectors == "auto":
        settings = replace(settings, piece_vectors=_fitted_piece_vectors(index, settings, inherited))
    fitted = [key for key, value in _TO_FIT.items() if getattr(settings, key) == value]
    if "adversarial_step" in fitted:  # it would double a frozen encoder's long run, for too little gain
        is_long = settings.frozen and _count_training_words(index) >= _LARGE_CORPUS_WORDS
        settings = replace(settings, adversarial_step=0 if is_long else Settings.adversarial_step)
    if "batch_pieces" in fitted:
        settings = replace(settings, batch_pieces=fitted_batch_pieces(index, settings))
    if "types_per_span" in fitted:
        spans = index.training[1].spans
        has_several = len(union(spans).starts) < (1 - _FEWEST_FURTHER_TYPES) * len(spans.starts)
        settings = replace(settings, types_per_span="several" if has_several else "one")
    if settings.spacing and not _has_spacing(index):
        settings = replace(settings, spacing=False)
    if settings.precision == "auto":
        settings = replace(settings, precision=best_precision(device))
    return Chosen(settings, preset or "", fitted)


def fixed_settings(folder: Path) -> Settings:
    """Return the settings of the model in `folder`, with its epochs and what its dev split chose fixed."""
    record = ModelRecord.read(folder)
    record.check_finished(folder)
    n_epochs = len((folder / METRICS).read_text().splitlines())
    fixed = {"epochs": n_epochs, "tune_on_dev": False, "precision": "auto"}
    return record.settings.updated({**record.tuned, **fixed}, str(folder))


def check_same_run(
    out: Path, record: ModelRecord, index: StoredIndex, settings: Settings, preset: str | None = None
) -> None:
    """Raise if the run in `out` was started on another index, or with other settings, than these."""
    if index.manifest.fingerprint != record.index_fingerprint:
        raise SpangraphError(
            f"{out} was started on another index than {index.path}. Give that one to --index."
        )
    before = asdict(record.settings)
    changed = [
        f"{k} was {before[k]!r}, not {v!r}"
        for k, v in asdict(settings).items()
        if not is_same_setting(k, v, before[k]) and k not in FREE_ON_RESUME
    ]
    if preset and record.preset not in (None, preset):  # by name, as a preset may have changed since
        changed.append(f"the preset was {record.preset or 'none'}, not {preset}")
    if changed:
        raise SpangraphError(
            f"{out} was started with other settings: {'; '.join(changed)}. "
            "Give only --index, --out and --resume."
        )


def warn_of_tuned_threshold(settings: Settings) -> None:
    """Warn if the user gave a threshold that held-out documents will replace."""
    if settings.tune_on_dev and settings.threshold != Settings.threshold:
        log.warning("Dev will choose the threshold. To keep the one that you gave, set tune_on_dev = false.")


def warn_of_misfits(index: StoredIndex, settings: Settings, preset: str | None) -> None:
    """Warn where the settings do not suit the index, or the preset `paper` departs from the paper."""
    manifest = index.manifest
    if settings.graph != "none" and 0 < manifest.max_neighbors <= settings.span_fan_out:
        log.warning(
            f"The index keeps {manifest.max_neighbors} neighbors a span, so hiding leaves fewer than the "
            f"span_fan_out of {settings.span_fan_out}. Build it with a larger --max-neighbors."
        )
    if "dev" in index.splits:
        warn_of_tuned_threshold(settings)
    if settings.max_width > manifest.max_width:
        log.warning(f"max_width is {settings.max_width}, but the index's spans end at {manifest.max_width}.")
    width = min(settings.max_width or manifest.max_width, manifest.max_width)
    if settings.overlap != "none" and width > _WIDEST_FOR_OVERLAPS:
        log.warning(f"The time of --overlap grows with the cube of max_width, which is {width}. Lower that.")
    if preset != "paper":
        return
    theirs = {
        "tau": defaults.TAU,
        "alpha": list(defaults.ALPHA),
        "tokenizer": defaults.TOKENIZER,
        "max_width": 10,
    }
    for key, value in theirs.items():
        if getattr(manifest, key) != value:
            log.warning("The index has %s %s, where the paper has %s.", key, getattr(manifest, key), value)
    if not settings.word_vectors:
        log.warning("Training without the paper's fixed word vectors. Give them with --word-vectors.")


def out_of_memory_advice(settings: Settings, n_processes: int) -> str:
    """Return what the user should change when a run with these settings runs out of memory."""
    now = min(settings.pass_pieces or settings.batch_pieces, settings.batch_pieces // n_processes)
    return (
        f"Lower pass_pieces: put pass_pieces = {max(1, now // 2)} in a --config file, and go on with "
        "--resume. A step then learns from the same batch in less memory."
    )
