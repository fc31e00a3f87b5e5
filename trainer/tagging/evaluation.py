"""A model's scores on labelled sentences, and the choice on dev of how probabilities become mentions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.corpus.corpus import OUT_OF_REACH
from pipeline.corpus.oddities import unreachable_places
from pipeline.corpus.reader import Paths, read_passages
from pipeline.index.entity_graph import EntityGraph
from pipeline.index.stored import StoredIndex
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import log, tracked
from pipeline.messages.repairs import warn_with_places
from pipeline.text.characters import content_hash
from pipeline.text.segments import split_ignoring_labels
from pipeline.text.sentence import Mention, Sentence, overlapping_pairs
from pipeline.text.spans import Mentions, SpanScores
from pipeline.text.words import Words, mentions_of_sentences
from trainer.folder.record import (
    FIRST_FOLD,
    GRAPH,
    ModelRecord,
    is_index,
    member_folders,
    open_training_index,
)
from trainer.scoring.scores import (
    CHOSE_SETTINGS,
    analyse,
    calibration,
    from_counts,
    interval,
    resampled_f1,
    score,
    widened,
)
from trainer.settings.schema import Selection
from trainer.tagging.finder import Found, MentionFinder
from trainer.tagging.links import evaluate_links
from trainer.tagging.selection import agreed, decode, passing
from trainer.tagging.table import chunks
from trainer.tagging.weighing import Weigher, likely

THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
_NOISE = 0.3  # in F1
_SAMPLED, _LEAST_SHARED = 64, 0.25  # splits of one corpus may share a few stock sentences
_NOTABLE_SHARE = 0.05  # of the scored sentences: so many from training raise F1 by a point or two


def trained_hashes(model: Path) -> set[int]:
    """Return the hashes of the sentences that `model` or a member of it learned. An index has none."""
    graphs = (member / GRAPH for member in member_folders(model))
    return {hash_ for graph in graphs if graph.is_dir() for hash_ in EntityGraph.open(graph).sentence_hashes}


def _known_share(model: Path, sentences: Sequence[Sentence]) -> float:
    """Return the share of the distinct `sentences` that `model` learned."""
    hashes = {content_hash(sentence.words) for sentence in sentences if sentence.words}
    return len(hashes & trained_hashes(model)) / max(1, len(hashes))


def warn_if_trained_on(sentences: Sequence[Sentence], model: Path) -> None:
    """Warn of those `sentences` that `model` was trained on, or was given by `add`."""
    known = trained_hashes(model)
    seen = [
        sentence.place or f"sentence {number}"
        for number, sentence in enumerate(sentences, start=1)
        if sentence.words and content_hash(sentence.words) in known
    ]
    if seen:
        warn_with_places(
            f"Sentences that the model was trained on, of {len(sentences):,}, which flatter its score", seen
        )


def sample_hashes(sentences: Sequence[Sentence]) -> list[int]:
    """Return the lowest hashes of `sentences`: a fair sample, by which `chose_settings` knows them again."""
    return sorted({content_hash(sentence.words) for sentence in sentences if sentence.words})[:_SAMPLED]


def chose_settings(model: Path, sentences: Sequence[Sentence]) -> bool:
    """Return whether a good part of `sentences` is the dev split that chose the settings of `model`."""
    own = sample_hashes(sentences)
    for member in member_folders(model):
        with suppress(SpangraphError):  # as for an index that tags, or a model whose own index is gone
            if (dev := ModelRecord.read(member).dev_hashes) is None:
                dev = sample_hashes(open_training_index(member).read_split("dev"))
            comparable = [hash_ in dev for hash_ in own if dev and hash_ <= dev[-1]]
            if sum(comparable) > _LEAST_SHARED * len(comparable):
                return True
    return False


def caveat(model: Path, sentences: Sequence[Sentence]) -> str:
    """Return a sentence on why the scores of `model` on `sentences` are flattered, or "" if they are not."""
    if (share := _known_share(model, sentences)) > _NOTABLE_SHARE:
        return f"The model was trained on {share:.0%} of these sentences, which flatters its scores."
    return CHOSE_SETTINGS if chose_settings(model, sentences) else ""


def holding_out(model: Path, sentences: Sequence[Sentence]) -> Path:
    """Return `model`, or its first fold's model if only that one was not trained on `sentences`."""
    if (fold := model / FIRST_FOLD).is_dir() and (share := _known_share(model, sentences)) > _NOTABLE_SHARE:
        return fold if _known_share(fold, sentences) <= _LEAST_SHARED * share else model
    return model


def model_to_score(model: Path, sentences: Sequence[Sentence]) -> Path:
    """Return the model to score on `sentences`, and warn if it is not `model` or was trained on any."""
    if (scored := holding_out(model, sentences)) != model:
        log.warning(
            f"{model} was trained on these sentences, so its first fold, which was not, is scored in its "
            "place. The mean of all folds, in its README.md, is the surer figure."
        )
    warn_if_trained_on(sentences, scored)
    return scored


def read_labelled(paths: Paths, graph: EntityGraph, **options: Any) -> list[Sentence]:
    """Return the labelled sentences at `paths`, split as the model of `graph` splits raw text."""
    sentences = split_ignoring_labels(read_passages(paths, **options), graph.word_splitter)
    if places := unreachable_places(sentences):
        warn_with_places(OUT_OF_REACH.format("the data"), places)
    return sentences


def read_split(model: Path, split: str, index: Path | None) -> list[Sentence]:
    """Return the sentences of `split` in `index`, or by default in the index that `model` was trained on."""
    if is_index(model):
        return StoredIndex.open(index or model).read_split(split)
    return (StoredIndex.open(index) if index else open_training_index(model)).read_split(split)


def find_in_chunks(finder: MentionFinder, sentences: Sequence[Sentence]) -> list[Found]:
    """Return what is found in each sentence, and show the progress. No chunk ends inside a document."""
    documents: list[list[Sentence]] = []
    for before, sentence in zip([None, *sentences], sentences, strict=False):
        if not (sentence.doc and before and before.doc == sentence.doc):
            documents.append([])
        documents[-1].append(sentence)
    parts = list(chunks(documents, lambda own: sum(len(" ".join(s.words)) for s in own), finder.scale))
    return [found for part in tracked(parts, "Tagging", len(parts)) for found in finder(list(chain(*part)))]


def evaluate(
    finder: MentionFinder, sentences: Sequence[Sentence], findings: Sequence[Found] | None = None
) -> dict[str, Any]:
    """Return all scores of `spangraph evaluate` on labelled `sentences`, whose `findings` may be known."""
    graph, findings = finder.scorer.graph, findings or finder(sentences)
    gold = [sentence.labels for sentence in sentences]
    if unknown := sorted({label.type for labels in gold for label in labels} - set(graph.types)):
        log.warning("Types that the model does not know, which count as missed: %s", ", ".join(unknown))
    raw = [[Mention(*candidate[:3]) for candidate in own.candidates] for own in findings]
    found = [own.labels for own in findings]
    entities = graph.entities.select(["tokens", "type", "mentions"]).to_pylist()
    frequencies = {(tuple(entity["tokens"]), entity["type"]): entity["mentions"] for entity in entities}
    judged = (
        (one.score, Mention(*one[:3]) in wanted)
        for own, wanted in zip(findings, map(set, gold), strict=True)
        for one in own.mentions
    )
    bounds = interval(resampled_f1(gold, found, [sentence.doc for sentence in sentences]))
    scores = (
        score(gold, found)
        | {"f1_interval": widened(bounds, sum(map(len, gold)))}
        | analyse(sentences, found, frequencies, finder.scorer.max_width)
        | {"calibration": calibration(judged)}
        | {"overlaps": sum(1 for mentions in raw for _ in overlapping_pairs(mentions))}
    )
    if finder.linker:
        scores |= evaluate_links(finder.linker, sentences, findings)
    return scores


def f1_by_threshold(
    dev: Sequence[Sentence],
    words: Words,
    scores: SpanScores,
    types: Sequence[str],
    selection: Selection,
    weigher: Weigher | None = None,
) -> list[float]:
    """Return the F1 that `scores` give on `dev` with `selection`, at each threshold that is tried."""

    def numbered(mentions: Mentions) -> np.ndarray:
        """Return a number for each mention, which is equal where the span and the type are."""
        return mentions.spans.keys * len(types) + mentions.types

    gold, n_gold = numbered(mentions_of_sentences(dev, types)), sum(len(set(s.labels)) for s in dev)
    scores = agreed(words, scores, selection.agreement)
    scores = weigher(words, likely(scores)).scores if weigher else scores
    found = (numbered(decode(passing(scores, threshold), selection.decoding)) for threshold in THRESHOLDS)
    return [from_counts(int(np.isin(one, gold).sum()), n_gold, len(one))["f1"] for one in found]


def choose_threshold(f1s: Sequence[float]) -> tuple[float, float]:
    """Return the best F1 of `f1_by_threshold`, and the threshold to take.

    A threshold is judged by its mean F1 with the two beside it, so that the noise of a small dev split
    moves it little. Of those within noise of the best, the lowest is taken, as it finds more of the nested
    mentions.
    """
    means = np.convolve(f1s, np.ones(3) / 3, "valid")
    return float(means.max()), THRESHOLDS[1 + int(np.argmax(means >= means.max() - _NOISE))]


def tune_selection(
    dev: Sequence[Sentence],
    words: Words,
    scores: SpanScores,
    types: Sequence[str],
    start: Selection,
    weigher: Weigher | None = None,
) -> tuple[float, Selection]:
    """Return the best F1 that `scores` give on `dev`, and its selection: a threshold, and any agreement.

    The agreement finds more of the nested mentions, so it stays unless it loses by more than noise.
    """
    options = []
    for agreement in dict.fromkeys((start.agreement, 0.0)):
        selection = replace(start, agreement=agreement)
        f1, threshold = choose_threshold(f1_by_threshold(dev, words, scores, types, selection, weigher))
        options.append((f1, replace(selection, threshold=threshold)))
    return options[0] if options[0][0] >= options[-1][0] - _NOISE else options[-1]
