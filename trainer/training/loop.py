"""The training loop: steps, dev scores, checkpoints."""

import json
import logging
import math
import signal
import statistics
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pipeline.disk.atomic_writes import staged_file
from pipeline.disk.metadata import digest_of
from pipeline.index.entity_graph import EntityGraph
from pipeline.index.stored import StoredIndex
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import counted, log, progress
from pipeline.text.words import words_of_sentences
from trainer.batches.training_set import TrainingSet
from trainer.folder.card import write_card
from trainer.folder.copies import locate_model
from trainer.folder.parts import write_tensors
from trainer.folder.record import CHECKPOINT, FIRST_MODEL, GRAPH, METRICS, WEIGHTS, ModelRecord
from trainer.folder.tensors import read_arrays
from trainer.scorers.in_torch import TorchScorer
from trainer.scorers.network import with_second_network
from trainer.scorers.scorer import MeanScorer
from trainer.settings.schema import SPELLING
from trainer.tagging.evaluation import evaluate, f1_by_threshold, sample_hashes, tune_selection
from trainer.tagging.finder import MentionFinder
from trainer.tagging.loader import load_weigher
from trainer.training.checkpoints import Interrupted, RunState, held_signals, load_checkpoint, save_checkpoint
from trainer.training.plan import has_stopped_rising
from trainer.training.process_group import ProcessGroup
from trainer.training.steps import Learner, Step, StepMaker, plan_epochs
from trainer.training.teacher import read_unlabelled, taught_targets

_ENOUGH_DEV_MENTIONS = 1000
_CLEAR_LOSS = 30  # in F1, over the root of dev's mentions: about 1 for a thousand
_TRIED_SENTENCES = 200  # without a dev split, to see whether the model finds anything
_MOST_UNREAD_LOSSES = 50  # reading one waits for the device
_REHEARSED_STEPS, _FEWEST_TO_REHEARSE = 7, 300
_WITH_ALL_ELSE = 1.3  # a run's time over that of its passes: updates, entities, dev and checkpoints
_LONG_MINUTES = 10


class Run:
    """One model's training, in `folder`, from its checkpoint if it has one."""

    def __init__(
        self,
        *,
        folder: Path,
        record: ModelRecord,
        index: StoredIndex,
        scorer: TorchScorer,
        group: ProcessGroup,
    ) -> None:
        self._folder, self._record, self._scorer, self._model = folder, record, scorer, scorer.model
        self._settings, self._group = record.settings, group
        path, teacher = record.settings.unlabelled, record.settings.teacher
        unlabelled = read_unlabelled(Path(path), index)[0] if path else None
        teach = partial(
            taught_targets,
            teacher=locate_model(teacher) if teacher else folder / FIRST_MODEL,
            maker=scorer.maker,
            n_labelled=len(index.documents),
            device=str(group.device),
        )
        self._data = TrainingSet(index, scorer.maker, unlabelled, teach if teacher or path else None)
        self._weigher = load_weigher(folder, record, index.graph) if group.is_leader else None
        self._dev = index.read_split("dev") if "dev" in index.splits and group.is_leader else []
        self._dev_words, self._labels = words_of_sentences(self._dev), index.training[1]
        self._plan = plan_epochs(self._data, self._settings)
        self._n_steps = sum(map(len, self._plan))
        self._learner = Learner(scorer.model, self._settings, group)
        self._state = RunState(unlabelled=digest_of(unlabelled.as_lists()) if unlabelled else "")
        self._losses: list[torch.Tensor] = []
        self._ticked_at = time.monotonic()

    def run(self, *, n_later_runs: int = 0, is_fold: bool = False) -> None:
        """Train the epochs that are left, score each on dev, and finish the folder with the best.

        A fold logs one line of scores, and not one for each epoch.
        """
        resumes = self._group.any(self._group.is_leader and (self._folder / CHECKPOINT).exists())
        if resumes:
            unlabelled = self._state.unlabelled
            self._state = load_checkpoint(self._folder, self._model, self._learner.optimizer)
            if self._state.unlabelled != unlabelled:
                raise SpangraphError(
                    f"{self._settings.unlabelled} has changed since this run began. Put it back, or "
                    "choose another --out."
                )
            self._learner.scaler.load_state_dict(self._state.scaler)
            log.info("Resuming after step %d of %d.", self._state.step, self._n_steps)
        else:
            log.info("Training for %s, %d steps in all.", counted(len(self._plan), "epoch"), self._n_steps)
        typical = statistics.median(map(len, self._plan[0]))
        if self._group.size > 1 and typical < 2 * self._group.size:
            log.warning(
                f"A batch has about {typical:.0f} sentences, too few for {self._group.size} processes. "
                "Raise batch_pieces."
            )
        if self._n_steps >= _FEWEST_TO_REHEARSE:
            self._announce_time(n_later_runs)
        if self._settings.frozen:
            if self._model.graph:
                self._scorer.cache_vectors(self._scorer.graph.entity_words, "Encoding entities")
            self._scorer.cache_vectors(self._dev_words, "Encoding dev")
            self._scorer.cache_vectors(self._data.words, "Encoding train", is_for_training=True)
        if not resumes:
            self._scorer.refresh_vectors()
        self._first_step = self._state.step
        self._started_at = self._saved_at = time.monotonic()  # the encoding above may have taken minutes
        with held_signals() as signals:
            for epoch in range(len(self._state.epochs), len(self._plan)):
                if self._group.any(self._can_stop_early()):
                    log.info("Stopping early, as dev has stopped rising.")
                    break
                self._train_epoch(epoch, signals)
                # Saved first, so that a crash below repeats only the scoring, of the very same weights.
                self._save(signals)
                self._scorer.refresh_vectors()
                if self._group.is_leader:
                    self._score_epoch(epoch, logging.DEBUG if is_fold else logging.INFO)
            if self._group.is_leader:
                self._finish(is_fold)
        # This also keeps the others until the folder is finished.
        self._stop_if_asked(signals, "Stopped, as training had just ended.")

    def _can_stop_early(self) -> bool:
        """Return whether dev has stopped rising in a run whose epochs the user left open."""
        return not self._settings.epochs and has_stopped_rising(self._state.merits, len(self._plan))

    def _stop_if_asked(self, signals: list[int], message: str) -> None:
        """Raise `Interrupted` with `message` if any process has received a signal."""
        if self._group.any(bool(signals)):
            raise Interrupted(signals[0] if signals else signal.SIGTERM, message)

    def _train_epoch(self, epoch: int, signals: list[int]) -> None:
        """Take the steps of `epoch` that are not done yet, saving checkpoints as they fall due."""
        done = self._state.step
        left = self._plan[epoch][done - sum(map(len, self._plan[:epoch])) :]
        with (
            closing(StepMaker(self._data, self._settings, self._group).ahead(done, left)) as steps,
            progress(f"Epoch {epoch + 1}/{len(self._plan)}", self._n_steps, done, logged=False) as advance,
        ):
            for step in steps:
                self._save_if_due(signals)
                self._step(step)
                self._refresh_spelled_entities_if_due()
                advance(1)

    def _refresh_spelled_entities_if_due(self) -> None:
        """Store a spelling network's vectors of the entities again, after each quarter of the first epoch.

        They begin at random. A graph that learned from those would be misled by the ones that it tags with.
        """
        scorer, n_steps = self._scorer.second or self._scorer, len(self._plan[0])
        is_due = self._state.step in (n_steps // 4, n_steps // 2, 3 * n_steps // 4)
        if is_due and scorer.maker.settings.encoder == SPELLING:
            scorer.refresh_vectors()

    def _count_time(self) -> None:
        """Add the seconds since the last call to the run's total."""
        now = time.monotonic()
        self._state.seconds += now - self._ticked_at
        self._ticked_at = now

    def _time_left(self) -> str:
        """Return a clause like "; about 5 min left", or "" before a step is timed and after the last."""
        n_timed, n_left = self._state.step - self._first_step, self._n_steps - self._state.step
        if not n_timed or not n_left:
            return ""
        minutes = (time.monotonic() - self._started_at) / n_timed * n_left / 60
        return f"; about {minutes:.0f} min left" if minutes >= 1 else "; under a minute left"

    def _announce_time(self, n_later_runs: int) -> None:
        """Say how long this run and any later ones will take, by a rehearsal that changes no weight."""
        sample, started = self._plan[0][:_REHEARSED_STEPS], time.monotonic()
        if self._settings.frozen and self._scorer.can_cache(self._data.words, is_for_training=True):
            words = self._data.words.take(np.concatenate(sample))
            self._scorer.cache_vectors(words, "Encoding a sample", is_for_training=True)
        seconds = (time.monotonic() - started) * len(self._plan[0]) / len(sample) * (1 + n_later_runs)
        steps, ticks = StepMaker(self._data, self._settings, self._group), [time.monotonic()]
        for number, ids in enumerate(sample):
            self._learner.accumulate(steps(number, ids)).item()
            ticks.append(time.monotonic())
        n_steps = self._n_steps * (1 + n_later_runs) - self._state.step
        seconds += float(np.median(np.diff(ticks))) * n_steps
        if (minutes := seconds * _WITH_ALL_ELSE / 60) >= 1:
            later = f" and {counted(n_later_runs, 'more run')}" if n_later_runs else ""
            is_long = minutes >= _LONG_MINUTES and self._record.preset in ("quick", "cpu", "accurate")
            advice = " --preset fast is several times as quick, and less accurate." if is_long else ""
            log.info("This%s will take about %.0f min.%s", later, minutes, advice)

    def _save(self, signals: list[int]) -> None:
        """Write a checkpoint, then raise `Interrupted` if any process has received a signal."""
        self._read_losses()
        self._count_time()
        if self._group.is_leader:
            self._state.scaler = self._learner.scaler.state_dict()
            save_checkpoint(self._folder, self._model, self._learner.optimizer, self._state)
        self._saved_at = time.monotonic()
        where = f"step {self._state.step} of {self._n_steps}"
        self._stop_if_asked(signals, f"Stopped after {where}. Go on with the same command and --resume.")

    def _save_if_due(self, signals: list[int]) -> None:
        """Write a checkpoint if a signal came, or `checkpoint_minutes` have passed since the last."""
        is_due = time.monotonic() - self._saved_at >= 60 * self._settings.checkpoint_minutes
        if self._group.any(bool(signals) or is_due):
            self._save(signals)
            log.info("Checkpoint at step %d of %d%s.", self._state.step, self._n_steps, self._time_left())

    def _step(self, step: Step) -> None:
        """Update the weights once, and keep the loss to read later."""
        self._losses.append(self._learner.learn(step, self._state.step, self._n_steps))
        self._state.step += 1
        if len(self._losses) == _MOST_UNREAD_LOSSES:
            self._read_losses()

    def _read_losses(self) -> None:
        """Add the pending losses to the epoch's, and raise if one is not finite. Call it before a save."""
        losses = self._group.total(torch.stack(self._losses)).tolist() if self._losses else []
        self._losses = []
        for number, loss in enumerate(losses, start=self._state.step - len(losses) + 1):
            if not math.isfinite(loss):
                raise SpangraphError(
                    f"The loss is not finite at step {number}. What {self._folder} held is kept. "
                    "Train into another --out, with a lower learning_rate or encoder_learning_rate."
                )
            self._state.epoch_loss += loss

    def _finder(self) -> MentionFinder:
        """Return what finds mentions with the current weights, as the settings say."""
        scorer = with_second_network(self._scorer, self._record.spelling_share)
        return MentionFinder(scorer, self._record.selection, weigher=self._weigher)

    def _score_dev(self) -> dict[str, Any]:
        """Return an epoch's metrics: the scores on `dev`, and any settings that were `tuned` on it.

        The second network is tried with all of its share, half and none; the dictionary down to a quarter.
        Dev is like the training text, where a dictionary helps least. So a weakened one has a `handicap`,
        which it must make up against the whole one, in this epoch and in all others.
        """
        if not self._settings.tune_on_dev:
            return {"dev": evaluate(self._finder(), self._dev)}
        scorer, dev, words, most = self._scorer, self._dev, self._dev_words, self._record.spelling_share
        first, mixes = scorer.score(words), {}
        if scorer.second:
            tables = first.probabilities, scorer.second.score(words, first.spans).probabilities
            for share in (most, most / 2):
                mean = MeanScorer([scorer, scorer.second], [1 - share, share]).mean(first.spans, tables)
                mixes[share] = first._replace(probabilities=mean)
        mixes[0.0] = first
        tune = partial(tune_selection, dev, words, types=scorer.graph.types, start=self._record.selection)
        tuned = {share: tune(scores, weigher=self._weigher) for share, scores in mixes.items()}
        f1, best = tuned[share := max(tuned, key=lambda share: tuned[share][0])]
        handicap = _CLEAR_LOSS / math.sqrt(1 + sum(len(sentence.labels) for sentence in dev))
        if (weigher := self._weigher) and weigher.trust.concept_types:
            f1 += handicap
            for weaker in map(weigher.with_share, (weigher.share / 2, weigher.share / 4)):
                if (own := tune(mixes[share], weigher=weaker))[0] > f1:
                    (f1, best), weigher = own, weaker
        finder = MentionFinder(scorer, best, weigher=weigher)
        chosen = {"threshold": best.threshold, "agreement": best.agreement, "spelling_share": share}
        chosen |= {"dictionary_share": weigher.share} if weigher else {}
        curve = f1_by_threshold(dev, words, mixes[most], scorer.graph.types, self._record.selection, weigher)
        scored = evaluate(finder, dev, finder(dev, mixes[share]))
        metrics = {"tuned": chosen, "dev": scored, "f1_by_threshold": curve}
        return metrics if weigher is self._weigher else metrics | {"handicap": handicap}

    def _count_found_in_train(self) -> int:
        """Return how many mentions the model finds in some training sentences that have labels."""
        words = self._data.words
        tried = np.unique(words.sentences[self._labels.spans.starts])[:_TRIED_SENTENCES]
        return len(self._finder().find(words.take(tried)).mentions.scores)

    def _score_epoch(self, epoch: int, log_level: int) -> None:
        """Score dev, log the epoch in metrics.jsonl, and save the weights if they are the best so far."""
        model, state = self._model, self._state
        self._scorer.refresh_states()
        scored: dict[str, Any] = {"tuned": {}, "dev": None} | (self._score_dev() if self._dev else {})
        self._count_time()
        loss, state.epoch_loss = state.epoch_loss / len(self._plan[epoch]), 0.0
        metrics = {"epoch": epoch + 1, "step": state.step, "seconds": round(state.seconds, 1), "loss": loss}
        state.epochs.append(metrics | scored)
        dev = scored["dev"]
        if state.best_epoch is state.epochs[-1]:
            write_tensors(self._folder / WEIGHTS, model.state_dict())
        with staged_file(self._folder / METRICS) as staged:
            staged.write_text("".join(json.dumps(line) + "\n" for line in state.epochs))
        scores = f", dev P {dev['precision']:.2f} R {dev['recall']:.2f} F1 {dev['f1']:.2f}" if dev else ""
        log.log(log_level, f"Epoch {epoch + 1}/{len(self._plan)}: loss {loss:.4f}{scores}{self._time_left()}")

    def _finish(self, is_fold: bool) -> None:
        """Write the model card and the finished record, and delete the checkpoint."""
        best = self._state.best_epoch
        n_found = best["dev"]["predicted"] if best["dev"] else self._count_found_in_train()
        record = replace(self._record, finished=True, best_epoch=best, finds_nothing=not n_found)
        record = replace(record, dev_hashes=sample_hashes(self._dev), **best.get("tuned", {}))
        read_arrays(self._folder / WEIGHTS)  # while there is still a checkpoint
        write_card(self._folder, record, EntityGraph.open(self._folder / GRAPH))
        record.with_checksums(self._folder, WEIGHTS, METRICS).write(self._folder)
        (self._folder / CHECKPOINT).unlink(missing_ok=True)
        if is_fold:
            log.info("Its best F1 was %.1f, after epoch %d.", best["dev"]["f1"], best["epoch"])
            return
        why = f"dev F1 {best['dev']['f1']:.2f}" if best["dev"] else "the last, as no dev split was held out"
        log.info("Kept epoch %d (%s) in %s", best["epoch"], why, self._folder)
        if tuned := best.get("tuned"):
            keys = [key for key in tuned if key != "spelling_share" or record.settings.has_second_network]
            log.info("Chosen on dev: %s.", ", ".join(f"{key} = {tuned[key]:g}" for key in keys))
        if record.finds_nothing:
            log.warning("The model finds no mention at all. Train with more --epochs or more sentences.")
        elif best["dev"] and best["dev"]["gold"] < _ENOUGH_DEV_MENTIONS:
            low, high = best["dev"]["f1_interval"]
            log.warning(
                f"Dev has only {best['dev']['gold']:,} mentions, so its F1 is uncertain: the 95% interval is "
                f"{low:.1f} to {high:.1f}, and choosing the best epoch on it flatters it too. "
                "For a surer score, train with --folds 5."
            )
