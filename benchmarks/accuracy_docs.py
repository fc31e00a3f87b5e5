"""What `benchmarks.accuracy` has recorded → its tables and plot, beside the papers' figures."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.accuracy_results import HEADLINE, Result, best_option, runs_of, trial_scores
from benchmarks.contenders import (
    DEFAULT,
    ENSEMBLES,
    FAST,
    FEW_LABELS,
    GNNER,
    OTHER_CORPORA,
    PAPERS,
    SPANCAT,
    TAUGHT,
    WITH_DEV,
    Contender,
)
from benchmarks.parts import write_parts
from benchmarks.publishing import cell, plot_costs, write_table
from trainer.scoring.scores import paired, resample

_ON_GENIA = [DEFAULT, WITH_DEV, FAST, TAUGHT, *ENSEMBLES, *PAPERS, SPANCAT]
_PAPERS_PAGE = "reproduction.md"
# Tables 2 and 4 of Wan et al.: GENIA test, with BioBERT.
_WAN = {"SpERT in Wan et al.": ("77.24", "78.56", "77.89"), "Wan et al.": ("77.92", "80.74", "79.30")}
# Table 1 of Zaratiana et al.: recall, F1 and Num. Ov.
_ZARATIANA = {
    "scierc-gnner-baseline": ("69.89", "68.25", "87"),
    "scierc-gnner-conv": ("70.34", "68.57", "35"),
    "scierc-gnner-at": ("58.06", "60.53", "13"),
    "ncbi-gnner-baseline": ("89.59", "87.39", "43"),
    "ncbi-gnner-conv": ("88.93", "87.43", "16"),
}


def _values(runs: Sequence[Result], *keys: str) -> list[float]:
    found: list[Any] = list(runs)
    for key in keys:
        found = [own and own[key] for own in found]
    return [value for value in found if value is not None]


def _rounded(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.0f}" if values else ""


def _score_row(contender: Contender) -> list[str]:
    if not (runs := runs_of(contender)):
        return [contender.label, "not run", *[""] * 5]
    cost = (
        str(len(runs)),
        _rounded(_values(runs, "cpu_minutes")),
        cell(dev) if (dev := _values(runs, "dev", "f1")) else "",
    )
    return [contender.label, *cost, *(cell(_values(runs, "test", key)) for key in HEADLINE)]


def _resampled(runs: Sequence[Result]) -> np.ndarray:
    """For each draw of the test documents, the mean F1 of the seeds."""
    counts = ((run["documents"]["right"], run["documents"]["gold_plus_predicted"]) for run in runs)
    return np.mean([resample(np.array(right), np.array(total)) for right, total in counts], axis=0)


def _write_differences() -> None:
    ours, rows = runs_of(DEFAULT), []
    for other in _ON_GENIA:
        if other is not DEFAULT and ours and (theirs := runs_of(other)):
            gain = statistics.mean(_values(ours, "test", "f1")) - statistics.mean(
                _values(theirs, "test", "f1")
            )
            test = paired(_resampled(theirs), _resampled(ours))
            interval = "{:+.2f} to {:+.2f}".format(*test["f1_interval"])
            p = "< 0.001" if test["p"] < 0.001 else f"{test['p']:.3f}"
            rows.append([other.label, f"{gain:+.2f}", interval, p])
    write_table("differences", ["against", "the default's gain in test F1", "95% interval", "p"], rows)


def _write_breakdowns() -> None:
    done = {own.label: runs for own in (*PAPERS, DEFAULT) if (runs := runs_of(own))}
    first = next(iter(done.values()))[0]["test"]
    groups = [("nesting", "nested", "recall", "recall, nested")]
    groups += [("nesting", "not nested", "recall", "recall, not nested")]
    groups += [("frequency", "unseen", "recall", "recall, unseen in training")]
    groups += [("frequency", f"<={n}", "recall", f"recall, seen up to {n}×") for n in range(1, 5)]
    groups += [("widths", str(n), "f1", f"F1, {n} word{'s' * (n > 1)}") for n in range(1, 11)]
    rows = [
        [
            label,
            f"{first[table][group]['gold']:,}",
            *(cell(_values(runs, "test", table, group, key)) for runs in done.values()),
        ]
        for table, group, key, label in groups
    ]
    write_table("breakdowns", ["", "mentions", *done], rows, _PAPERS_PAGE)


def _write_trials() -> None:
    rows = []
    for contender in PAPERS:
        cells = [
            ("**{}: {:.2f}**" if option == best_option(contender) else "{}: {:.2f}").format(
                next(iter(option.values())), f1
            )
            for option, f1 in trial_scores(contender)
        ]
        rows.append([contender.label, "; ".join(cells) or "not run"])
    write_table("trials", ["", "what was tried: its dev F1"], rows, _PAPERS_PAGE)


def _gnner_row(contender: Contender) -> list[str]:
    runs = runs_of(contender)
    own = [
        *(cell(_values(runs, "test", key)) for key in ("recall", "f1")),
        ", ".join(map(str, _values(runs, "test", "overlaps"))),
    ]
    return [contender.label, *own, ", ".join(_ZARATIANA[contender.name])]


def _plot() -> None:
    points = defaultdict(list)
    for contender in _ON_GENIA:
        for run in runs_of(contender):
            if run["cpu_minutes"]:
                points[contender.label].append((run["cpu_minutes"], run["test"]["f1"]))
    plot_costs(points)


def write_docs() -> None:
    header = ["", "seeds", "CPU minutes", "dev F1", "test P", "test R", "test F1"]
    theirs = [[label, "", "", "", *figures] for label, figures in _WAN.items()]
    write_table("genia", header, [*map(_score_row, _ON_GENIA), *theirs])
    write_table("other corpora", header, list(map(_score_row, OTHER_CORPORA)))
    write_table("few labels", header, list(map(_score_row, FEW_LABELS)))
    header = ["", "R", "F1", "overlaps by seed", "their R, F1, overlaps"]
    write_table("gnner", header, list(map(_gnner_row, GNNER)), _PAPERS_PAGE)
    _write_trials()
    if runs_of(DEFAULT):
        _write_differences()
        _write_breakdowns()
        write_parts(runs_of(DEFAULT)[0]["dev_variants"])
        _plot()
