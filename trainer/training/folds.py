"""`train --folds`: cross-validation over documents chooses the epochs and the threshold, and scores them.

Each fold gets an index of its own, so that no entity or name of its held-out documents reaches its model.
"""

import json
import logging
import math
import shutil
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pipeline.disk.atomic_writes import hidden_sibling, locked, staged_file, staged_folder
from pipeline.index.builder import write_other_splits
from pipeline.index.entities import number_documents
from pipeline.index.entity_graph import EntityGraph
from pipeline.index.stored import StoredIndex
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import counted, log
from pipeline.text.passage import Label, Passage
from pipeline.text.segments import split_ignoring_labels
from pipeline.text.sentence import Sentence
from pipeline.text.splitter import WordSplitter
from trainer.folder.card import write_card
from trainer.folder.copies import copy_into, locate_model
from trainer.folder.record import FIRST_FOLD, FOLDS, GRAPH, METRICS, RECORD, ModelRecord
from trainer.model.devices import choose_device
from trainer.scoring.scores import widened
from trainer.settings.presets import fill_settings, preset_settings
from trainer.settings.schema import Settings
from trainer.tagging.evaluation import THRESHOLDS, choose_threshold, warn_if_trained_on
from trainer.training.plan import SMALL_CORPUS_WORDS, default_preset, warn_of_tuned_threshold
from trainer.training.process_group import ProcessGroup, is_one_of_several
from trainer.training.start import RunRequest, check_replaceable, is_untrained, train_folder

_BEGUN = "begun.json"
_USUAL_FOLDS = 5
_ENOUGH_TO_CHOOSE_ON = 500  # mentions in dev
_CLEARING_SECONDS = 5


def deal_documents(sentences: Sequence[Sentence], n_folds: int, n_dev: int = 0) -> np.ndarray:
    """Return each sentence's fold. The first fold gets the documents of the last `n_dev` sentences.

    The other documents are shuffled, and each goes to the smallest fold, those with labels first.
    """
    documents = number_documents([sentence.doc for sentence in sentences])
    has_labels = np.bincount(documents, [bool(sentence.mentions) for sentence in sentences]) > 0
    folds = np.full(len(has_labels), -1)
    folds[documents[len(documents) - n_dev :]] = 0
    sizes = np.bincount(folds[(folds == 0) & has_labels], minlength=n_folds)
    if (n_free := int((has_labels & (folds < 0)).sum())) < np.count_nonzero(sizes == 0):
        found = counted(n_free, "labelled document")
        raise SpangraphError(f"Train has {found}, too few for {n_folds} folds. Give fewer --folds.")
    for document in np.lexsort((np.random.default_rng(0).random(len(folds)), ~has_labels)):
        if folds[document] < 0:
            folds[document] = sizes.argmin()
            sizes[folds[document]] += 1
    return folds[documents]


def as_predicted(sentences: Sequence[Sentence], splitter: WordSplitter) -> list[Sentence]:
    """Return training `sentences` to score on. One that its labels helped to split is split without them."""
    passages = []
    for number, own in enumerate(sentences):
        if own.text and (offsets := own.offsets) and own.mentions and not own.unreachable:
            labels = [
                Label(offsets[one.start][0], offsets[one.end - 1][1], one.type, concept=own.concept_of(one))
                for one in own.mentions
            ]
            passages.append(Passage(place=str(number), content=own.text, labels=labels, doc=own.doc))
    split = [[own] for own in sentences]
    for number, group in groupby(split_ignoring_labels(passages, splitter), lambda part: int(part.place)):
        parts = [replace(part, place=sentences[number].place) for part in group]
        if any(part.unreachable for part in parts):
            split[number] = parts
    return list(chain.from_iterable(split))


def _pool(index: StoredIndex) -> tuple[list[Sentence], int]:
    """Return the sentences of train and then of dev, and the number of dev's."""
    dev = index.read_split("dev") if "dev" in index.splits else []
    return index.read_split("train") + dev, len(dev)


def _preset_of(run: RunRequest) -> str:
    """Return the preset that `run` names, or else the one that suits its whole corpus."""
    return run.preset or default_preset(run.index, run.config, run.flags, choose_device(run.device))


def default_folds(run: RunRequest) -> int:
    """Return the folds of a run that asks for none: 5 if its dev is small and it is short, and else 0.

    A run that has begun keeps its own number. One whose schedule is given has little to choose.
    """
    if begun := _begun_folds(run):
        return begun
    counts = run.index.manifest.counts
    if "train" not in (splits := counts["splits"]) or not _can_fold(run):
        return 0
    is_small = max(splits["train"]["words"], counts["entities"]) < SMALL_CORPUS_WORDS  # names are entities
    if not is_small or splits.get("dev", {}).get("mentions", 0) >= _ENOUGH_TO_CHOOSE_ON:
        return 0
    if run.init_from or run.settings_from or (run.resume and (run.out / RECORD).exists()):
        return 0
    settings = fill_settings(preset_settings(_preset_of(run)), run.config, run.flags)
    if settings.fine_tunes or settings.unlabelled or settings.teacher or settings.epochs:
        return 0
    pool, n_dev = _pool(run.index)
    try:
        deal_documents(pool, _USUAL_FOLDS, n_dev)
    except SpangraphError:  # too few documents
        return 0
    log.info(
        f"Dev is too small to trust, so {_USUAL_FOLDS} folds of cross-validation come first. "
        "--folds 0 trains only once."
    )
    return _USUAL_FOLDS


def _can_fold(run: RunRequest) -> bool:
    """Return whether the folds' indexes can be built: in one process, and with no semantic edges."""
    return not (run.index.manifest.semantic or is_one_of_several())


def choose_from_folds(folds: Sequence[Sequence[dict[str, Any]]], *, tunes: bool) -> dict[str, Any]:
    """Return the `epochs`, and if it `tunes` the `threshold`, with the best mean F1; and each fold's `f1s`.

    `folds` has each fold's lines of `metrics.jsonl`.
    """
    options = []
    for epoch, lines in enumerate(zip(*folds, strict=True), start=1):
        if tunes:
            table = np.array([line["f1_by_threshold"] for line in lines])
            merit, threshold = choose_threshold(table.mean(axis=0))
            chosen = {"threshold": threshold, "f1s": table[:, THRESHOLDS.index(threshold)].tolist()}
            if all(shares := [line["tuned"].get("dictionary_share") for line in lines]):
                chosen["dictionary_share"] = statistics.median_high(shares)
            merit -= statistics.mean(line.get("handicap", 0) for line in lines)
            options.append((merit, epoch, chosen))
        else:
            f1s = [line["dev"]["f1"] for line in lines]
            options.append((statistics.mean(f1s), epoch, {"f1s": f1s}))
    _, epochs, chosen = max(options, key=lambda option: option[:2])
    return {"epochs": epochs} | chosen


def summarise_folds(f1s: Sequence[float], n_mentions: int) -> dict[str, Any]:
    """Return the folds' mean F1, and its 95% interval by Student's t."""
    mean, margin = (
        statistics.mean(f1s),
        stdtrit(len(f1s) - 1, 0.975) * statistics.stdev(f1s) / math.sqrt(len(f1s)),
    )
    bounds = widened([max(0.0, mean - margin), min(100.0, mean + margin)], n_mentions)
    return {"f1": mean, "f1_interval": bounds, "f1s": list(f1s)}


@contextmanager
def _hiding_messages(*levels: int) -> Iterator[None]:
    """Drop the messages of these `levels`, which would only repeat those of the whole index or model."""

    def is_shown(record: logging.LogRecord) -> bool:
        """Return whether the message has another level."""
        return record.levelno not in levels

    log.addFilter(is_shown)
    try:
        yield
    finally:
        log.removeFilter(is_shown)


def _index_of(source: StoredIndex, out: Path, **splits: Sequence[Sentence]) -> StoredIndex:
    """Return the index in `out`, which is first built like `source` from `splits` if it is not there."""
    if not out.exists():
        with _hiding_messages(logging.INFO, logging.WARNING):
            write_other_splits(source, {split: own for split, own in splits.items() if own}, out)
    return StoredIndex.open(out)


def _work_folder(run: RunRequest) -> Path:
    """Return the hidden folder beside the model, which holds the folds until the model is finished."""
    return hidden_sibling(run.out.resolve(), FOLDS)


def _begun_folds(run: RunRequest) -> int | None:
    """Return the number of folds of the unfinished run that `run` resumes, if that has folds."""
    begun = _work_folder(run) / _BEGUN
    return json.loads(begun.read_bytes())["folds"] if run.resume and begun.exists() else None


def _clear_untrained(work: Path) -> None:
    """Delete the folds in `work` if they never reached a checkpoint, and raise if they did."""
    if not is_untrained(work / "model-0"):
        raise SpangraphError(
            f"{work} holds the folds of an unfinished run. Go on with --resume and its --folds, if it had "
            "any; or delete it."
        )
    shutil.rmtree(work, ignore_errors=True)


def check_no_folds(run: RunRequest) -> None:
    """Raise if folds were begun for the folder of `run`, which has none."""
    if (work := _work_folder(run)).exists():
        with locked(work, wait_seconds=_CLEARING_SECONDS):
            _clear_untrained(work)


def _begin(run: RunRequest, n_folds: int) -> None:
    """Make the work folder of a new run, or check that the one there is of this run."""
    work, wanted = _work_folder(run), {"folds": n_folds, "index": run.index.manifest.fingerprint}
    if _begun_folds(run):
        if json.loads((work / _BEGUN).read_bytes()) != wanted:
            raise SpangraphError(f"{run.out} was begun with another --index or other --folds. Give those.")
        return
    _clear_untrained(work)
    with locked(run.out), staged_folder(run.out, check_replaceable):
        pass  # which empties it, or the final model would resume an untrained run that lay there
    work.mkdir(parents=True)
    with staged_file(work / _BEGUN) as staged:
        staged.write_text(json.dumps(wanted))


def _cross_validate(
    run: RunRequest, pool: list[Sentence], test: list[Sentence], folds: np.ndarray
) -> list[Path]:
    """Train a model without each fold of the sentences `pool`, each for as many epochs as the first."""
    work, models = _work_folder(run), []
    if not (run.init_from or run.settings_from or (work / "model-0" / RECORD).exists()):
        run = replace(run, preset=_preset_of(run))
    for number in range(n_folds := int(folds.max()) + 1):
        log.info("Fold %d of %d.", number + 1, n_folds)
        train, dev = ([pool[n] for n in np.flatnonzero(own)] for own in (folds != number, folds == number))
        dev = as_predicted(dev, run.index.graph.word_splitter)
        index = _index_of(run.index, work / f"index-{number}", train=train, dev=dev, test=test)
        models.append(out := work / f"model-{number}")
        n_later = n_folds - number  # with the final model
        with _hiding_messages(logging.WARNING):
            train_folder(replace(run, index=index, out=out, resume=True, n_later_runs=n_later, is_fold=True))
        run = _repeating(run, out, epochs=len((out / METRICS).read_text().splitlines()))
    return models


def _repeating(run: RunRequest, model: Path, **changes: Any) -> RunRequest:
    """Return the request for a run with the settings of `model`, but for `changes`."""
    record = ModelRecord.read(model)
    flags = asdict(record.settings) | changes
    if "types_per_span" in record.fitted:  # as other documents may have other labels
        flags["types_per_span"] = "auto"
    return replace(
        run,
        preset=record.preset or None,
        config=None,
        flags=flags,
        init_from=run.init_from or record.init_from,
        source_sentences=EntityGraph.open(model / GRAPH).has_examples,
    )


def train_with_folds(run: RunRequest, n_folds: int) -> ProcessGroup:
    """Cross-validate on the index's train and dev splits, and then train on both with what that chose."""
    index, out, work = run.index, run.out, _work_folder(run)
    if n_folds < 2:
        raise SpangraphError(f"--folds is {n_folds}. Give 2 or more, usually 5; or 0 for none.")
    if not _can_fold(run):
        raise SpangraphError("--folds takes one process, and an index with no semantic edges. Leave it out.")
    index.checked_split("train")
    if run.resume and (out / RECORD).exists() and ModelRecord.read(out).folds:
        shutil.rmtree(work, ignore_errors=True)
        log.info("%s has already finished.", out)
        return ProcessGroup(choose_device(run.device))
    (pool, n_dev), test = _pool(index), index.read_split("test") if "test" in index.splits else []
    folds = deal_documents(pool, n_folds, n_dev)
    given = fill_settings(Settings(), run.config, run.flags)
    warn_of_tuned_threshold(given)
    for source in filter(None, (run.init_from, given.teacher)):
        warn_if_trained_on(pool, locate_model(source))
    with locked(work):
        _begin(run, n_folds)
        try:
            models = _cross_validate(run, pool, test, folds)
        except SpangraphError:
            if not any(work.glob("model-*")):  # as after a bad setting, which must not block the next try
                shutil.rmtree(work)
            raise
        lines = [list(map(json.loads, (model / METRICS).read_text().splitlines())) for model in models]
        first = ModelRecord.read(models[0])
        chosen = choose_from_folds(lines, tunes=first.settings.tune_on_dev)
        summary = summarise_folds(chosen.pop("f1s"), sum(len(sentence.labels) for sentence in pool))
        log.info("Training on all documents, with %s.", ", ".join(f"{k} = {v}" for k, v in chosen.items()))
        whole = _index_of(index, work / "index", train=pool, test=test)
        group = train_folder(replace(_repeating(run, models[0], **chosen), index=whole, resume=True))
        if n_dev:
            copy_into(models[0], out / FIRST_FOLD)
        record = ModelRecord.read(out)
        record = replace(
            record,
            # As with a dev split, the settings stay as they were asked for, so --init-from chooses afresh.
            settings=replace(record.settings, **{key: getattr(first.settings, key) for key in chosen}),
            fitted=first.fitted,
            folds=summary,
            index_path=str(index.path),
            index_fingerprint=index.manifest.fingerprint,
        )
        write_card(out, record, EntityGraph.open(out / GRAPH))
        record.write(out)
        shutil.rmtree(work)
    low, high = summary["f1_interval"]
    log.info(
        f"Cross-validated F1 over {n_folds} folds: {summary['f1']:.1f}, 95% interval {low:.1f} to {high:.1f}."
    )
    return group
