"""How the cost of reading and indexing grows with each thing that has a limit: four times as much of it."""

import json
import logging
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from benchmarks.measuring import provenance, record
from benchmarks.publishing import write_table
from pipeline import build_index, limits

_Records = list[dict[str, Any]]


def _words(count: int) -> list[str]:
    rng = random.Random(count)
    return [f"w{rng.randrange(3000)}" for _ in range(count)]


def _text(n_characters: int) -> _Records:
    sentence, n_sentences = "The IL-2 gene is found in the cells of the blood. ", n_characters // 50
    entities = [[50 * n + 4, 50 * n + 8, "X"] for n in range(n_sentences)]
    return [{"text": sentence * n_sentences, "entities": entities}]


def _word(n_characters: int) -> _Records:
    return [{"text": "a " + "b" * (n_characters - 2), "entities": [[0, 1, "X"]]}]


def _sentences(n_words: int) -> _Records:
    entities = [[start, start + 2, "X"] for start in range(0, n_words - 2, 5)]
    return [{"tokens": _words(n_words), "entities": entities}] * 20


def _nested(depth: int) -> _Records:
    return [{"tokens": _words(130), "entities": [[start, start + 64, "X"] for start in range(depth)]}] * 500


def _plain(_: int) -> _Records:
    return [{"tokens": _words(2000), "entities": [[0, 2, "X"]]}] * 30


_SHAPES: dict[str, tuple[Callable[[int], _Records], int]] = {
    "characters in a text": (_text, limits.TEXT_CHARACTERS),
    "characters in one word": (_word, limits.TEXT_CHARACTERS),
    "words in a sentence": (_sentences, limits.SENTENCE_WORDS),
    "mentions over a word": (_nested, limits.NESTING_DEPTH),
    "`--max-width`": (_plain, limits.SPAN_WIDTH),
}


def _seconds(records: _Records, max_width: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "train.jsonl").write_text("".join(json.dumps(own) + "\n" for own in records))
        started = time.process_time()
        build_index(train=file, out=Path(folder) / "index", dev_share=0, max_width=max_width)
        return time.process_time() - started


@click.command(help=__doc__)
def main() -> None:
    logging.disable()
    for warm_up in (_text(1000), _nested(16)):  # the tokenizer loads, and every kernel compiles
        _seconds(warm_up, 10)
    seconds = {
        name: [round(_seconds(make(size), size if make is _plain else 10), 2) for size in (most // 4, most)]
        for name, (make, most) in _SHAPES.items()
    }
    record("growth", provenance("numba") | {"cpu_seconds": seconds})
    rows = [
        [name, f"{_SHAPES[name][1]:,}", f"{large:.1f} s", f"{large / small:.1f}×"]
        for name, (small, large) in seconds.items()
    ]
    write_table(
        "growth", ["", "at its limit", "processor time", "over that at a quarter of it"], rows, "speed.md"
    )


if __name__ == "__main__":
    main()
