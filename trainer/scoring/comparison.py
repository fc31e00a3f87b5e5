"""Scores any system's output against the gold, however either one splits its words and sentences.

Mentions are compared by their character offsets in the whole corpus, with spacing left out. The columns of
conlleval, word, gold tag and predicted tag, are told from those of nested labels, which look alike.
"""

import os
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from pipeline.corpus.reader import Reader
from pipeline.files.paths import list_files
from pipeline.formats.detection import detect
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import log
from pipeline.text.characters import without_spacing
from pipeline.text.passage import Passage
from pipeline.text.segments import split_keeping_labels
from pipeline.text.sentence import Mention, Sentence
from pipeline.text.splitter import WordSplitter
from trainer.scoring.scores import interval, paired, resampled_f1, score, widened

GOLD_COLUMN, PREDICTED_COLUMN = -2, -1
_LEAST_F1 = 0.2  # of one column against the other; levels of nesting hardly ever repeat a mention
_QUOTED_CHARACTERS = 30


def _tag_column(path: Path, column: int, options: dict[str, Any]) -> list[Passage]:
    """Return the passages of the CoNLL files at `path` with one column's labels, and say nothing of them."""
    reader = Reader(**options, tag_column=column)
    files = [file for file in list_files(path) if detect(reader.source(file)) == "conll"]
    return [passage for file in files for passage in reader.stream(file)]


def _placed(passages: Iterable[Passage]) -> set[tuple[int, int, int, str]]:
    """Return each label with the number of its passage."""
    return {(number, *label[:3]) for number, passage in enumerate(passages) for label in passage.labels}


def _quoted(passages: Iterable[Passage]) -> list[tuple[str, str]]:
    """Return the labels' texts and types in order, which do not depend on how the texts are split."""
    return sorted((without_spacing(p.covered(label)), label.type) for p in passages for label in p.labels)


def has_gold_column(path: Path, options: dict[str, Any], gold: Sequence[Passage] = ()) -> bool:
    """Return whether the last two tag columns at `path` are the gold and a prediction.

    They are if the first repeats the given `gold`, or if the two often agree. `options` are a `Reader`'s.
    """
    before_last = _tag_column(path, GOLD_COLUMN, options)
    if not (first := _placed(before_last)):
        return False
    if _quoted(before_last) == _quoted(gold):
        return True
    last = _placed(_tag_column(path, PREDICTED_COLUMN, options))
    return 2 * len(first & last) >= _LEAST_F1 * (len(first) + len(last))


def predicted_column(path: Path, options: dict[str, Any], gold: Sequence[Passage]) -> int | None:
    """Return which tag column at `path` holds the predictions if another holds the gold, or else None.

    It is the last, unless only that one repeats the given `gold`.
    """
    if not has_gold_column(path, options, gold):
        return None
    first, last = (_quoted(_tag_column(path, column, options)) for column in (GOLD_COLUMN, PREDICTED_COLUMN))
    return GOLD_COLUMN if gold and first != last == _quoted(gold) else PREDICTED_COLUMN


def _mismatch_error(gold: Sequence[Passage], predicted: Sequence[Passage], path: Path) -> SpangraphError:
    """Return an error that quotes the first place where the predictions' text differs from the gold's."""
    texts = [[without_spacing(passage.text) for passage in side] for side in (gold, predicted)]
    position = len(os.path.commonprefix(["".join(side) for side in texts]))  # noqa: RUF071
    found = []
    for side, side_texts in zip((gold, predicted), texts, strict=True):
        passage = bisect_right(list(accumulate(map(len, side_texts))), position)
        quoted = "".join(side_texts)[position : position + _QUOTED_CHARACTERS]
        found.append(f"{side[passage].place} has {quoted!r}" if passage < len(side) else "there is no more")
    return SpangraphError(
        f"{path} is not of the gold text. In the gold, {found[0]}; in the predictions, {found[1]}. "
        "Predict on the very same texts; only spacing and the order of whole texts may differ."
    )


def _in_gold_order(gold: Sequence[Passage], predicted: Sequence[Passage], path: Path) -> Sequence[Passage]:
    """Return the predicted passages in the gold's order. Raise `SpangraphError` if the texts differ."""
    wanted, given = ([without_spacing(passage.text) for passage in side] for side in (gold, predicted))
    if "".join(wanted) == "".join(given):
        return predicted
    if sorted(filter(None, wanted)) != sorted(filter(None, given)):
        raise _mismatch_error(gold, predicted, path)
    by_text: dict[str, deque[Passage]] = defaultdict(deque)
    for text, passage in zip(given, predicted, strict=True):
        by_text[text].append(passage)
    return [by_text[text].popleft() for text in wanted if text]


def _to_corpus_offsets(sentences: Sequence[Sentence]) -> tuple[list[int], list[Mention]]:
    """Return the sentences' starts and their mentions, in characters of the whole corpus without spacing."""
    starts, mentions, position = [], [], 0
    for sentence in sentences:
        offsets = list(accumulate((len(without_spacing(word)) for word in sentence.words), initial=position))
        mentions += [Mention(offsets[start], offsets[end], type_) for start, end, type_ in sentence.mentions]
        starts.append(position)
        position = offsets[-1]
    return starts, mentions


def _by_sentence(mentions: Sequence[Mention], starts: Sequence[int]) -> list[list[Mention]]:
    """Return the mentions grouped by the sentence in which each starts, given the sentences' `starts`."""
    groups: list[list[Mention]] = [[] for _ in starts]
    for mention in mentions:
        groups[bisect_right(starts, mention.start) - 1].append(mention)
    return groups


def _read_gold(path: Path, options: dict[str, Any], *, needs_column: bool) -> list[Passage]:
    """Return the passages in `path` with their gold labels, which in conlleval's layout are one column."""
    has_column = has_gold_column(path, options)
    if needs_column and not has_column:
        raise SpangraphError(f"{path} does not have the columns word, gold tag, predicted tag. Give --gold.")
    if has_column:
        log.warning("%s has a gold and a predicted tag for each word. The first is taken as the gold.", path)
    with Reader(**options, tag_column=GOLD_COLUMN if has_column else None) as reader:
        return reader.passages(reader.find(path), "the gold")


def _read_predictions(path: Path, options: dict[str, Any], gold: Sequence[Passage]) -> list[Passage]:
    """Return the passages in `path` with their predicted labels, and without a column that repeats `gold`."""
    if column := predicted_column(path, options, gold):
        which = "last column" if column == PREDICTED_COLUMN else "column before the last"
        log.warning("%s has a gold and a predicted tag for each word. Only the %s is scored.", path, which)
    with Reader(**options, tag_column=column, predictions=True) as reader:
        return reader.passages(reader.find(path), "predictions", vote=False)


def compare(
    gold: Path | None, predictions: Sequence[Path], *, format: str | None, **options: Any
) -> dict[str, Any]:
    """Return the scores of one or two files of predictions against the corpus `gold`.

    The first system's scores are at the top level; a second adds the keys `second` and `difference`. `format`
    is the gold's, and `options` go to every `Reader`. Without `gold`, the first file must hold it too.
    """
    passages = _read_gold(gold or predictions[0], options | {"format": format}, needs_column=not gold)
    sentences = split_keeping_labels(passages, WordSplitter())
    starts, mentions = _to_corpus_offsets(sentences)
    wanted, docs = _by_sentence(mentions, starts), [sentence.doc for sentence in sentences]
    results: list[dict[str, Any]] = []
    resampled = []
    for path in predictions:
        known = () if gold and path.exists() and path.samefile(gold) else passages
        try:
            # As UTF-8 first, whatever the gold is in.
            predicted = _read_predictions(path, options | {"encoding": None}, known)
        except SpangraphError:
            predicted = _read_predictions(path, options, known)
        ordered = _in_gold_order(passages, predicted, path)
        found = _by_sentence(_to_corpus_offsets(split_keeping_labels(ordered, WordSplitter()))[1], starts)
        if unknown := {m.type for group in found for m in group} - {mention.type for mention in mentions}:
            log.warning(
                "Types in %s but not in the gold; rename them with --types: %s", path, sorted(unknown)
            )
        resampled.append(resampled_f1(wanted, found, docs))
        results.append(
            score(wanted, found) | {"f1_interval": widened(interval(resampled[-1]), len(mentions))}
        )
    if len(results) == 1:
        return results[0]
    difference = {"f1": results[1]["f1"] - results[0]["f1"]} | paired(*resampled)
    return results[0] | {"second": results[1], "difference": difference}
