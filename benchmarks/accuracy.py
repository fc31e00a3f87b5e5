"""Train the contenders of `benchmarks/contenders.py`, and `spancat`, and score each on its test split once.

It runs what has no result yet, then rewrites the tables and the plot. Stop it at any time and run it again.
To repeat a run, delete its file in benchmarks/results/accuracy and its folder in runs/accuracy.
Several copies can run at once, each taking the next free run: give each OMP_NUM_THREADS=1.
"""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import torch

from benchmarks.accuracy_docs import write_docs
from benchmarks.accuracy_results import HEADLINE, best_option, result_of, trial_name
from benchmarks.contenders import (
    CONTENDERS,
    DEFAULT,
    MEMBERS,
    N_RAW_ABSTRACTS,
    Changes,
    Contender,
    Trials,
)
from benchmarks.corpora import benchmark_index, raw_abstracts
from benchmarks.measuring import provenance, read_result, record, unless_taken
from benchmarks.parts import dev_variants, scores_and_mentions
from benchmarks.spancat import find_mentions, train_spancat
from pipeline import Index, Mention, Sentence
from pipeline.commands.options import Command
from trainer import train
from trainer.scoring.scores import score, unit_counts
from trainer.settings.schema import Settings
from trainer.tagging.evaluation import evaluate
from trainer.tagging.loader import load_finder
from trainer.training.ensembles import ensemble

_WORK = Path("runs/accuracy")


@contextmanager
def _metered(name: str) -> Iterator[dict[str, Any]]:
    """The processor time of a run, over all its resumptions. None if one was killed before it could tell."""
    meter = _WORK / f"{name}.minutes"
    before = json.loads(meter.read_bytes()) if meter.exists() and (_WORK / name).exists() else 0
    meter.write_text("null")
    cost: dict[str, Any] = {"threads": torch.get_num_threads()}
    started = time.process_time()
    try:
        yield cost
    finally:
        minutes = (time.process_time() - started) / 60
        cost["cpu_minutes"] = None if before is None else round(before + minutes, 2)
        meter.write_text(json.dumps(cost["cpu_minutes"]))


def _train(name: str, index: Index, settings: Settings) -> dict[str, Any]:
    origin, out = provenance("torch", "transformers"), _WORK / name
    with _metered(name) as cost:
        train(index=index, out=out, settings=asdict(settings), resume=True, device="cpu")
    model = json.loads((out / "model.json").read_bytes())
    epochs = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return origin | {
        **cost,
        "settings": model["settings"],
        "tuned": model["best_epoch"].get("tuned"),
        "dev_f1_by_epoch": [round(epoch["dev"]["f1"], 2) for epoch in epochs if epoch["dev"]],
        "dev": (dev := model["best_epoch"]["dev"]) and {key: dev[key] for key in HEADLINE},
    }


def _by_document(sentences: Sequence[Sentence], found: Sequence[Sequence[Mention]]) -> dict[str, list[int]]:
    """All that a paired bootstrap needs, so that no model and no text has to be kept."""
    right, total = unit_counts([s.labels for s in sentences], found, [s.doc for s in sentences])
    return {"right": right.tolist(), "gold_plus_predicted": total.tolist()}


def _run_trial(contender: Contender, trials: Trials, option: Changes) -> None:
    name = trial_name(contender, option)
    settings = replace(contender.settings(0, option), epochs=1)
    result = _train(name, benchmark_index(contender.dataset, trials.share), settings)
    record(f"accuracy/{name}", result | {"dataset": contender.dataset, "share": trials.share})
    shutil.rmtree(_WORK / name)


def _run(contender: Contender, seed: int, option: Changes) -> None:
    name = f"{contender.name}-{seed}"
    index = benchmark_index(contender.dataset, contender.share, merge_dev=contender.merges_dev)
    if raw := contender.changes.get("unlabelled"):
        Path(raw).write_text("".join(raw_abstracts(Path(raw).stem)[: N_RAW_ABSTRACTS[raw]]), encoding="utf-8")
    result = _train(name, index, contender.settings(seed, option)) | {"dataset": contender.dataset}
    finder = load_finder(_WORK / name, "cpu")
    test = benchmark_index(contender.dataset).read_split("test")
    scores, found = scores_and_mentions(finder, test)
    result |= {"test": scores, "documents": _by_document(test, found)}
    if contender is DEFAULT and seed == 0:
        result["dev_variants"] = dev_variants(_WORK / name, index.read_split("dev"))
    if contender.preset.startswith("gnner"):
        flat = evaluate(finder.overridden("flat", None), test)
        result["test_flat"] = {key: flat[key] for key in HEADLINE}
    record(f"accuracy/{name}", result)


def _run_ensemble(name: str) -> None:
    """Join the trained `MEMBERS` of `name`, as `spangraph ensemble` does, and score them as one model."""
    origin, out = provenance("torch", "transformers"), _WORK / f"{name}-0"
    runs = [read_result(f"accuracy/{member}") for member in MEMBERS[name]]
    if not out.exists():
        ensemble(models=[_WORK / member for member in MEMBERS[name]], out=out, device="cpu")
    finder = load_finder(out, "cpu")
    dev, test = (
        json.loads((out / "model.json").read_bytes())["dev"],
        benchmark_index("genia").read_split("test"),
    )
    scores, found = scores_and_mentions(finder, test)
    result = {
        "cpu_minutes": round(sum(run["cpu_minutes"] for run in runs), 2),
        "settings": {"precision": runs[0]["settings"]["precision"]},
        "tuned": asdict(finder.selection),
        "dev": dev and {key: dev[key] for key in HEADLINE},
    }
    record(f"accuracy/{name}-0", origin | result | {"test": scores, "documents": _by_document(test, found)})


def _run_spancat() -> None:
    origin, index, folder = provenance("spacy"), benchmark_index("genia"), _WORK / "spancat-0"
    splits = {split: index.read_split(split) for split in index.splits}
    shutil.rmtree(folder, ignore_errors=True)  # spaCy does not resume
    with _metered(folder.name) as cost:
        folder.mkdir()
        nlp = train_spancat(splits, folder, seed=0, max_steps=0)
    found = {split: find_mentions(nlp, splits[split]) for split in ("dev", "test")}
    result = {split: score([s.labels for s in splits[split]], found[split]) for split in found}
    result["documents"] = _by_document(splits["test"], found["test"])
    schedule = {key: nlp.config["training"][key] for key in ("patience", "eval_frequency", "max_steps")}
    record("accuracy/spancat-0", origin | cost | {"settings": schedule | {"seed": 0}} | result)


def _once(name: str, run: Callable[[], None]) -> None:
    """Unless `name` has a result, or another copy is at work on it."""
    with unless_taken(f"accuracy/{name}") as is_mine:
        if is_mine and not result_of(name):
            run()


def _work_on(contender: Contender) -> None:
    if trials := contender.trials:
        for tried in trials.options:
            _once(trial_name(contender, tried), partial(_run_trial, contender, trials, tried))
    option = best_option(contender)
    if option is None:  # another copy has the last trial, and goes on from there
        return
    for seed in range(contender.n_seeds):
        _once(f"{contender.name}-{seed}", partial(_run, contender, seed, option))


_OTHER_RUNS = {name: partial(_run_ensemble, name) for name in MEMBERS} | {"spancat": _run_spancat}


@click.command(cls=Command, help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*CONTENDERS, *_OTHER_RUNS]))
@click.option("--docs-only", is_flag=True, help="Train nothing.")
def main(names: tuple[str, ...], docs_only: bool) -> None:
    (_WORK / "trials").mkdir(parents=True, exist_ok=True)
    for name in () if docs_only else names or [*CONTENDERS, *_OTHER_RUNS]:
        if name in CONTENDERS:
            _work_on(CONTENDERS[name])
        else:
            _once(f"{name}-0", _OTHER_RUNS[name])
    write_docs()


if __name__ == "__main__":
    main()
