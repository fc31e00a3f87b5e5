"""Words a second of the models that `benchmarks.accuracy` has trained on GENIA."""

import click

from benchmarks.measuring import provenance, record
from benchmarks.prediction import time_taggers
from benchmarks.publishing import write_table


@click.command(help=__doc__)
@click.option("--cpu", default="runs/accuracy/cpu-0")
@click.option("--quick", default="runs/accuracy/quick-0")
@click.option("--spancat", default="runs/accuracy/spancat-0/model-best")
@click.option("--index", default="indexes/accuracy-genia")
def main(cpu: str, quick: str, spancat: str, index: str) -> None:
    origin = provenance("torch", "transformers", "spacy")
    taggers = {"cpu": ("spangraph", cpu), "quick": ("spangraph", quick), "spancat": ("spancat", spancat)}
    results = time_taggers(taggers, index, "cpu")
    record("trained_speed", origin | {"contenders": results})
    rows = [
        [
            f"`{name}`",
            f"{own['words_per_second']:,}",
            "{median:.2f} ({least:.2f} to {most:.2f})".format(**own["speed_over_spangraph"]),
            f"{own['peak_mb'] / 1000:.1f} GB",
        ]
        for name, own in results.items()
    ]
    write_table("trained speed", ["", "words a second", "speed over `cpu`'s", "peak memory"], rows)


if __name__ == "__main__":
    main()
