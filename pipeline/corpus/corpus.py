"""A user's paths, or a named data set → the sentences of each split, and the splitter that fits them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline import defaults
from pipeline.corpus.labels import TypeNames, warn_of_unlabelled_runs
from pipeline.corpus.oddities import (
    unreachable_places,
    warn_of_another_script,
    warn_of_odd_types,
    warn_of_shared_sentences,
)
from pipeline.corpus.reader import Reader, read_passages
from pipeline.corpus.splits import files_by_split, hold_out
from pipeline.files.in_memory import PathsOrData, paths_or_file
from pipeline.files.paths import File
from pipeline.messages.errors import InputError, SpangraphError
from pipeline.messages.logs import log
from pipeline.messages.repairs import warn_with_places
from pipeline.text.conventions import fit_abbreviations, fit_word_pattern
from pipeline.text.line_breaks import fit_line_breaks
from pipeline.text.passage import Passage, number_by_document
from pipeline.text.segments import (
    SentenceTable,
    split_keeping_labels,
    split_passages,
)
from pipeline.text.sentence import SPLITS, Sentence
from pipeline.text.splitter import WordSplitter
from pipeline.text.words import content_hashes

OUT_OF_REACH = "Mentions in {} that cut a word or cross a sentence's end, and so are out of reach"


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """The sentences of each split, and the splitter that was fitted to the training split."""

    splits: dict[str, SentenceTable]
    splitter: WordSplitter
    out_of_reach: dict[str, list[str]]  # in each split, the labels that `predict` could not find

    @cached_property
    def hashes(self) -> dict[str, np.ndarray]:
        """Return the `content_hash` of each sentence, by split."""
        return {split: content_hashes(sentences.words) for split, sentences in self.splits.items()}


def find_splits(reader: Reader, paths: Mapping[str, Sequence[Path]]) -> dict[str, list[File]]:
    """Return the corpus files of each split, from its paths. The paths of train may hold all three."""
    files = {split: reader.find(paths[split]) for split in paths if paths[split]}
    given = set(files) - {"train"}
    for split, split_files in files_by_split(files["train"], reader.repairs).items():
        if split not in given:
            files[split] = split_files
        for file in split_files if split in given else []:
            kind = f"Files of {split} under --train, left out as --{split} names others"
            reader.repairs.note(kind, str(file))
    return {split: files[split] for split in SPLITS if split in files}


def _hold_out_dev(passages: list[Passage], share: float) -> dict[str, list[Passage]]:
    """Return train and dev, with `share` of the documents as dev; or only train if either has no label."""
    train, dev = hold_out(passages, share)
    n_held, n_all = (len(set(number_by_document(part))) for part in (dev, passages))
    if all(any(passage.labels for passage in part) for part in (train, dev)):
        log.info(f"Held out {n_held:,} of {n_all:,} documents as dev, by a hash of their text.")
        if all(passage.doc is None for passage in passages):
            log.info("No document is named, so each text is one. If they share a source, that flatters dev.")
        return {"train": train, "dev": dev}
    log.warning(
        f"Too few labelled documents ({n_all:,}) to hold out a dev split, so training will give no scores. "
        "Give --dev, or a larger --dev-share."
    )
    return {"train": passages}


def read_splits(
    reader: Reader, files: Mapping[str, Sequence[File]], dev_share: float
) -> dict[str, list[Passage]]:
    """Return each split's passages, holding out `dev_share` of train if there is no dev.

    Raise an `InputError` if a split has no text, or train has no mention.
    """
    splits = {split: reader.passages(files[split], split) for split in files}
    for split, passages in splits.items():
        if not any(passage.text.strip() for passage in passages):
            mend = "Give a file that has some."
            raise InputError(files[split][0], f"leaves no text for {split}.", mend, colon=False)
        warn_of_unlabelled_runs(passages)
    if not any(passage.labels for passage in splits["train"]):
        keys = f" Its records have the keys {sorted(reader.keys)}." if reader.keys else ""
        mend = 'Put the labels under "entities", or check --format and --types.'
        raise InputError(files["train"][0], f"found no mention to learn from.{keys}", mend)
    if "dev" not in splits and dev_share:
        splits |= _hold_out_dev(splits["train"], dev_share)
    return {split: splits[split] for split in SPLITS if split in splits}


def fit_splitter(training: Sequence[Passage], language: str, line_breaks: str | None) -> WordSplitter:
    """Return the splitter for `--language` and `--line-breaks`, fitted to any `training` texts."""
    if not re.fullmatch(r"[a-z]{2,3}(-\w+)?", language):
        raise SpangraphError(f"--language is {language!r}. Give its code, like en or de.")
    warn_of_another_script(training, language)
    return WordSplitter(
        word_pattern=fit_word_pattern(training),
        language=language,
        line_breaks=fit_line_breaks(training, line_breaks),
    )


def segment_corpus(
    passages: Mapping[str, Sequence[Passage]], language: str, line_breaks: str | None = None
) -> Corpus:
    """Fit a splitter to the first split, and return the `Corpus` of all splits cut into sentences by it."""
    (first, training), *others = passages.items()
    splitter = fit_splitter(training, language, line_breaks)
    sentences, misfits = split_passages(training, splitter, keeps_labels=True)
    splitter = replace(splitter, abbreviations=fit_abbreviations(sentences))
    # Abbreviations only join sentences, so they put no label of another text out of reach.
    as_predicted = {split: split_passages(own, splitter)[0] for split, own in [(first, misfits), *others]}
    missed = {split: unreachable_places(table.with_unreachable()) for split, table in as_predicted.items()}
    splits = as_predicted | {first: sentences}
    return Corpus(splits=splits, splitter=splitter, out_of_reach=missed)


def warn_of_oddities(corpus: Corpus, n_shown: int = 3) -> None:
    """Log warnings of mentions out of reach, suspicious types, and sentences that are in two splits."""
    for split, places in corpus.out_of_reach.items():
        if places:
            learned = " of predict, though they are learned" if split == "train" else ""
            warn_with_places(OUT_OF_REACH.format(split) + learned, places, n_shown)
    warn_of_odd_types(corpus.splits)
    warn_of_shared_sentences(corpus.splits, corpus.hashes)


def read_corpus(
    path: PathsOrData,
    *,
    format: str | None = None,
    encoding: str | None = None,
    types: TypeNames | None = None,
    language: str = defaults.LANGUAGE,
    skip_bad: bool = False,
) -> list[Sentence]:
    """Return the labelled sentences of files, folders, archives, records or a table, in any known format.

    The arguments are the options of `build-index`. Texts are split so that every label is a mention, as
    training's are. That would flatter a score, so give `Tagger.evaluate` the path itself.
    """
    given = paths_or_file(path, "records")
    passages = read_passages(given, format=format, encoding=encoding, types=types, skip_bad=skip_bad)
    return split_keeping_labels(passages, WordSplitter(language=language))
