"""GENIA's test split tagged as whole abstracts of raw text, beside the same from its sentences and words."""

import tempfile
from itertools import groupby
from pathlib import Path

import click

from benchmarks.corpora import write_words
from benchmarks.measuring import provenance, record
from trainer import Tagger
from trainer.folder.record import open_training_index
from trainer.scoring.comparison import compare


@click.command(help=__doc__)
@click.option("--model", default="runs/genia")
@click.option("--split", default="test")
def main(model: str, split: str) -> None:
    sentences, tagger = open_training_index(Path(model)).read_split(split), Tagger.load(model)
    abstracts = [" ".join(s.text or "" for s in own) for _, own in groupby(sentences, lambda s: s.doc)]
    lines = {
        "words": (prediction.to_json() for prediction in tagger.predict(s.words for s in sentences)),
        "raw": (prediction.to_json() for prediction in tagger.predict(abstracts)),
    }
    with tempfile.TemporaryDirectory() as folder:
        gold, paths = write_words(sentences, Path(folder) / "gold"), [Path(folder) / name for name in lines]
        for path in paths:
            path.write_text("\n".join(lines[path.name]), encoding="utf-8")
        scores = compare(gold, paths, format=None)
    result = {"from_words": scores["f1"], "from_raw_text": scores["second"]["f1"]}
    record("raw_text", provenance("torch", "sentencex") | {"split": split} | result | scores["difference"])


if __name__ == "__main__":
    main()
