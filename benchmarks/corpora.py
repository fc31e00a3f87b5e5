"""Parts of GENIA, as the files that a user would bring."""

import gzip
import json
import os
import random
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from pathlib import Path

from filelock import FileLock

from pipeline import Index, Sentence, build_index
from pipeline.index.stored import StoredIndex


def shuffled_abstracts(sentences: Sequence[Sentence], seed: int) -> list[list[Sentence]]:
    abstracts = [list(own) for _, own in groupby(sentences, lambda sentence: sentence.doc)]
    random.Random(seed).shuffle(abstracts)
    return abstracts


def raw_abstracts(field: str) -> list[str]:
    """Return the unlabelled abstracts of a `field`, "molecular" or "clinical", each as a line."""
    path = Path(os.environ.get("SPANGRAPH_DATA", "data")) / "abstracts" / f"{field}.txt.gz"
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return file.readlines()


def write_words(sentences: Iterable[Sentence], path: Path) -> Path:
    records = (
        {"doc": s.doc, "tokens": s.words, "entities": [m._asdict() for m in s.mentions]} for s in sentences
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def benchmark_index(dataset: str, share: float = 1, *, merge_dev: bool = False) -> Index:
    """Return the index of `dataset`, or of a `share` of its training documents, building it on first use."""
    whole = Path("indexes") / f"accuracy-{dataset}{'-with-dev' * merge_dev}"
    part = whole if share == 1 else whole.with_name(f"{whole.name}-{share:.2f}")
    with FileLock(Path("runs/locks/index")):
        if not whole.exists():
            build_index(dataset=dataset, merge_dev=merge_dev, out=whole)
        if not part.exists():
            index = Index.open(whole)
            documents = shuffled_abstracts(index.read_split("train"), seed=0)
            sentences = chain.from_iterable(documents[: round(share * len(documents))])
            build_index(
                train=write_words(sentences, part.parent / "accuracy-train.jsonl"),
                dev=write_words(index.read_split("dev"), part.parent / "accuracy-dev.jsonl"),
                max_width=StoredIndex.open(whole).manifest.max_width,
                out=part,
            )
    return Index.open(part)
