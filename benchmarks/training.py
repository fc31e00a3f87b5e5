"""`train` on GENIA, bare or with a preset: time, peak memory and dev scores."""

import json
from pathlib import Path
from typing import Any

import click

from benchmarks.measuring import provenance, record, run_process


def _headline(scores: dict[str, Any]) -> dict[str, Any]:
    return {key: scores[key] for key in ("precision", "recall", "f1", "f1_interval")}


@click.command(help=__doc__)
@click.option("--index", default="indexes/genia")
@click.option("--preset")
def main(index: str, preset: str | None) -> None:
    suffix, origin = f"-{preset}" if preset else "", provenance("torch", "transformers")
    out = Path(f"runs/genia{suffix}")
    cost = run_process(
        "trainer", "train", "--index", index, "--out", out, *(["--preset", preset] if preset else [])
    )

    epochs = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    result = {
        "settings": json.loads((out / "model.json").read_bytes())["settings"],
        "process": cost,
        "epochs": [epoch | {"dev": _headline(epoch["dev"])} for epoch in epochs],
    }
    record(f"training{suffix}", origin | result)


if __name__ == "__main__":
    main()
