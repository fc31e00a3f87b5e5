"""Results → the tables and plots of the docs."""

import statistics
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

_DOCS = Path(__file__).parent.parent / "docs"
Runs = Mapping[str, Sequence[Mapping[str, Any]]]  # by the label of their arm


def cell(values: Sequence[float]) -> str:
    """The mean ± the sample deviation."""
    if not values:
        return "not run"
    return f"{statistics.mean(values):.2f}" + (f" ± {statistics.stdev(values):.2f}" if values[1:] else "")


def write_table(
    name: str, header: Sequence[str], rows: Sequence[Sequence[str]], file: str = "results.md"
) -> None:
    """Between the comments `name` and `end`."""
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    page = (_DOCS / file).read_text(encoding="utf-8")
    start = page.index(opening := f"<!-- {name} -->\n") + len(opening)
    page = page[:start] + table + page[page.index("<!-- end -->", start) :]
    (_DOCS / file).write_text(page, encoding="utf-8")


def plot_costs(points: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    """By label, the minutes and the F1 of each seed."""
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (label, own), marker in zip(points.items(), cycle("osD^vP*Xh")):
        axes.plot(*zip(*own, strict=True), marker, alpha=0.75, label=label.replace("`", ""))
    axes.set(xscale="log", xlabel="CPU minutes of training, on a log scale", ylabel="GENIA test F1")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(_DOCS / "accuracy.png", dpi=100, metadata={"Software": None})


def plot_ablations(ladder: Runs, sweeps: Runs) -> None:
    """A dot for each seed, and a bar at their mean."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for row, arms in zip(figure.subplots(2, 2, sharex="col", sharey="row"), (ladder, sweeps), strict=True):
        for axes, key, name in zip(
            row, ("f1", "unseen_recall"), ("F1", "recall on unseen entities"), strict=True
        ):
            for height, runs in enumerate(arms.values()):
                if values := [run["dev"][key] for run in runs]:
                    axes.plot(values, [-height] * len(values), "o", color="tab:blue", alpha=0.6)
                    axes.plot(statistics.mean(values), -height, "|", color="black", markersize=14)
            axes.set_yticks([-height for height in range(len(arms))], list(arms))
            axes.set_xlabel(f"GENIA dev {name}")
            axes.tick_params(labelbottom=True)
            axes.grid(alpha=0.3)
    figure.savefig(_DOCS / "ablations.png", dpi=100, metadata={"Software": None})
