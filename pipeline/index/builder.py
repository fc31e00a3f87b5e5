"""Builds an index folder from corpus files, and sums up what it holds."""

import hashlib
import shutil
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import defaults, limits
from pipeline.corpus.corpus import (
    Corpus,
    find_splits,
    fit_splitter,
    read_splits,
    segment_corpus,
    warn_of_oddities,
)
from pipeline.corpus.datasets import DATASETS, dataset_paths
from pipeline.corpus.labels import TypeNames
from pipeline.corpus.reader import Reader, as_paths
from pipeline.disk.atomic_writes import check_vacant, hidden_sibling, is_vacant, locked, staged_folder
from pipeline.disk.metadata import checksum_of, digest_of
from pipeline.files.in_memory import DICTIONARY_CELLS, PathsOrData, paths_or_file
from pipeline.files.paths import InMemory, visible_files
from pipeline.graph.join import SpanJoin
from pipeline.graph.pieces import choose_by_language, load_piece_splitter
from pipeline.graph.search import build_postings
from pipeline.graph.similarity import Similarity
from pipeline.index.data_frames import Index
from pipeline.index.edge_files import EdgeFiles, RayJoin
from pipeline.index.entities import add_names, count_mentions, number_documents, number_entities
from pipeline.index.manifest import FILE_NAME, INDEX_FORMAT, PLACES, Manifest
from pipeline.index.sentence_table import write_hashes, write_places, write_sentences
from pipeline.index.stored import StoredIndex
from pipeline.linking.concepts import Concept
from pipeline.linking.dictionaries import (
    in_corpus_types,
    read_dictionary,
    under_concepts,
    warn_of_lacking_ids,
)
from pipeline.linking.entries import DictionaryOptions
from pipeline.linking.folder import FOLDER, LinkerRecord, foreign_files
from pipeline.linking.queries import documents_of
from pipeline.messages.errors import SpangraphError
from pipeline.messages.logs import log
from pipeline.text.passage import Passage
from pipeline.text.segments import SentenceTable, table_of
from pipeline.text.sentence import SPLITS, Sentence, default_max_width
from pipeline.text.splitter import WordSplitter

_MOST_SPANS_LINKED, _FEWEST_MENTIONS_LINKED, _FEWEST_SPANS_LINKED = 0.5, 0.05, 0.002


def _check_replaceable(out: Path, force: bool) -> None:
    """Raise `SpangraphError` unless `out` is vacant, or holds only an index and `force` is set."""
    if is_vacant(out):
        return
    try:
        manifest = Manifest.read(out, (INDEX_FORMAT,))
    except SpangraphError:
        raise SpangraphError(
            f"{out} exists and is not an index that spangraph can read, so it is kept, even with --force. "
            "Choose another --out; or if it is a damaged index, delete it."
        ) from None
    if not force:
        raise SpangraphError(
            f"{out} already holds an index. Replace it with --force, or choose another --out."
        )
    own = {FILE_NAME, *(Path(name).parts[0] for name in manifest.files)}
    if foreign := sorted({file.name for file in out.iterdir()} - own) or foreign_files(out):
        raise SpangraphError(
            f"{out} holds files that are not part of the index: {', '.join(foreign)}. "
            "Move them away, or choose another --out."
        )


def _describe_source(path: Path | InMemory) -> dict[str, Any]:
    """Return the name, size and checksum of a corpus file or folder, for the manifest.

    A folder's checksum is that of its files' checksums, without the hidden ones.
    """
    if isinstance(path, InMemory):
        return {
            "name": path.name,
            "bytes": len(path.content),
            "sha256": hashlib.sha256(path.content).hexdigest(),
        }
    if path.is_file():
        return {"name": path.name} | checksum_of(path)
    files = [checksum_of(file) for file in visible_files(path)]
    n_bytes = sum(file["bytes"] for file in files)
    return {"name": path.resolve().name, "bytes": n_bytes, "sha256": digest_of(files)}


def _check_options(dataset: str | None, data_dir: object, paths: Collection[str], dev_share: float) -> None:
    """Raise `SpangraphError` if the options that choose the corpus conflict or are out of range."""
    if (dataset and set(paths) & set(SPLITS)) or not (
        dataset or "train" in paths or set(paths) == {"dictionary"}
    ):
        raise SpangraphError(
            "Give either --dataset, or --train with an optional --dev and --test, or only a --dictionary."
        )
    if data_dir and not dataset:
        raise SpangraphError("--data-dir is for a --dataset. Leave it out, and give --train the whole path.")
    if not 0 <= dev_share < 1:
        raise SpangraphError(f"--dev-share is {dev_share}. Give a share below 1, or 0 for no dev split.")
    if dataset and dev_share != defaults.DEV_SHARE:
        raise SpangraphError(f"{dataset} has its own dev split. Leave out --dev-share.")


def _read_splits(
    reader: Reader, dataset: str | None, paths: Mapping[str, list[Path]], dev_share: float, merge_dev: bool
) -> dict[str, list[Passage]]:
    """Return the passages of each split of the corpus at `paths`."""
    with reader:
        if dataset:
            passages = DATASETS[dataset].read(reader, paths[dataset])
        else:
            files = find_splits(reader, {split: paths.get(split, []) for split in SPLITS})
            passages = read_splits(reader, files, 0 if merge_dev else dev_share)
        if merge_dev:
            passages["train"] += passages.pop("dev", [])
        if not any(passage.labels for passage in passages["train"]):
            raise SpangraphError("--types drops every mention of the training split. Keep a type.")
    return passages


def _read_dictionary(
    reader: Reader, paths: Sequence[Path], type_: str | None, under: Sequence[str], options: DictionaryOptions
) -> list[Concept]:
    """Return the concepts at `paths`, if any, and log what was mended in them."""
    if (type_ or under or options.chosen) and not paths:
        option = "--under" if under else "--dictionary-type" if type_ else "A column's name"
        raise SpangraphError(f"{option} is for a --dictionary. Give one, or leave it out.")
    concepts = read_dictionary(reader, paths, type_, options) if paths else []
    reader.repairs.report()
    return under_concepts(concepts, under) if under else concepts


def _write_linker(folder: Path, concepts: Sequence[Concept], tables: Mapping[str, SentenceTable]) -> None:
    """Write the index's linker, if the dictionary or the training mentions have concepts."""
    if concepts or tables["train"].labels.concepts.any():
        from pipeline.linking.builder import build_linker  # here, as SciPy loads slowly

        if concepts:
            warn_of_lacking_ids(concepts, tables)
        build_linker(folder / FOLDER, concepts, list(documents_of(list(tables.get("train", ())))))


def _write_corpus(
    folder: Path,
    manifest: Manifest,
    corpus: Corpus,
    concepts: Sequence[Concept],
    tokenizer: str | Path | None,
    max_width: int | None,
    ray_join: RayJoin | None,
) -> Manifest:
    """Write the corpus's sentences, graphs and any linker, and return `manifest` filled in."""
    splits, word_splitter, train = corpus.splits, corpus.splitter, corpus.splits["train"]
    tokenizer = tokenizer or choose_by_language(
        defaults.TOKENIZER, defaults.MULTILINGUAL_TOKENIZER, train.words, "--tokenizer"
    )
    piece_splitter = load_piece_splitter(str(tokenizer))
    max_width = max_width or default_max_width(train.mentions.widths)
    documents = number_documents(train.docs.tolist())
    similarity = Similarity(alpha=tuple(manifest.alpha), tau=manifest.tau)
    with ThreadPoolExecutor(1) as second_core:
        writing = second_core.submit(write_sentences, folder / "sentences.parquet", splits, documents)
        warn_of_oddities(corpus)
        write_places(folder / PLACES, train)
        write_hashes(folder, hashes := np.unique(corpus.hashes["train"]), [True] * len(hashes))
        mention_counts = count_mentions(train, documents)
        concepts = in_corpus_types(concepts, {type_ for _, type_ in mention_counts})
        _write_linker(folder, concepts, splits)
        add_names(mention_counts, concepts, word_splitter, piece_splitter, max_width)
        entities = number_entities(mention_counts, piece_splitter, similarity)
        totals = entities.write(folder, int(documents.max()) + 1, piece_splitter)
        writing.result()
    del train, writing
    splits |= {split: table.without_text() for split, table in splits.items()}  # in the corpus too
    join = SpanJoin(build_postings(entities.grams, similarity), similarity, max_width, manifest.max_neighbors)
    edge_files, types = EdgeFiles(folder, entities, splits, piece_splitter, join), sorted(set(entities.types))
    del entities, mention_counts  # the join needs the room
    totals |= edge_files.write(ray_join)
    _warn_of_tau(totals["splits"], similarity.tau)
    return replace(
        manifest,
        max_width=max_width,
        tokenizer=str(tokenizer),
        word_splitter=asdict(word_splitter),
        types=types,
        counts=totals,
    )


def build_index(
    *,
    dataset: str | None = None,
    data_dir: str | Path | None = None,
    train: PathsOrData = None,
    dev: PathsOrData = None,
    test: PathsOrData = None,
    out: str | Path | None = None,
    format: str | None = None,
    encoding: str | None = None,
    types: TypeNames | None = None,
    language: str = defaults.LANGUAGE,
    dev_share: float = defaults.DEV_SHARE,
    tau: float = defaults.TAU,
    alpha: Sequence[float] = defaults.ALPHA,
    max_width: int | None = None,
    max_neighbors: int = defaults.MAX_NEIGHBORS,
    tokenizer: str | Path | None = None,
    force: bool = False,
    ray: str | None = None,
    merge_dev: bool = False,
    dictionary: PathsOrData = None,
    dictionary_type: str | None = None,
    id_column: str | int | None = None,
    name_column: str | int | None = None,
    synonym_columns: str | int | Sequence[str | int] = (),
    under: str | Sequence[str] = (),
    line_breaks: str | None = None,
    skip_bad: bool = False,
) -> Index:
    """Build an index from a named `dataset`, or from `train`, `dev` and `test`, and return it.

    The arguments are the options of `build-index`. The folder `out` appears whole or not at all.
    With only a `dictionary`, the index links, and tags with no model. That and each split is
    one path or several, or else records, `Sentence`s or a table.
    """
    given = {split: paths_or_file(own, split) for split, own in zip(SPLITS, (train, dev, test), strict=True)}
    given["dictionary"] = paths_or_file(dictionary, "dictionary", DICTIONARY_CELLS)
    paths = {key: as_paths(path) for key, path in given.items() if path}
    _check_options(dataset, data_dir, paths, dev_share)
    if not (out or dataset):
        raise SpangraphError("Give --out, the folder to write, like indexes/mine")
    if max_neighbors < 0:
        raise SpangraphError(f"--max-neighbors is {max_neighbors}. Give a count, or 0 for all.")
    if max_width is not None and not 1 <= max_width <= limits.SPAN_WIDTH:
        raise SpangraphError(f"--max-width is {max_width}. Give from 1 to {limits.SPAN_WIDTH} words.")
    new_reader = partial(Reader, format=format, encoding=encoding, types=types, skip_bad=skip_bad)
    similarity = Similarity(alpha=tuple(map(float, alpha)), tau=float(tau))
    out = Path(out or f"indexes/{dataset}")
    shards = hidden_sibling(out.resolve(), "shards")

    with locked(out), staged_folder(out, partial(_check_replaceable, force=force)) as folder:
        paths = dataset_paths(dataset, data_dir) | paths if dataset else paths
        roots = [under] if isinstance(under, str) else under
        options = DictionaryOptions(id_column, name_column, synonym_columns, language)
        dictionary_reader = new_reader()
        concepts = _read_dictionary(
            dictionary_reader, paths.get("dictionary", []), dictionary_type, roots, options
        )
        manifest = Manifest(
            format=INDEX_FORMAT,
            alpha=list(similarity.alpha),
            tau=similarity.tau,
            max_width=max_width or 1,
            max_neighbors=max_neighbors,
            tokenizer="",
            word_splitter={},
            types=[],
            counts={"splits": {}},
            sources={},
            files={},
        )
        if set(paths) == {"dictionary"}:
            manifest = replace(manifest, word_splitter=asdict(fit_splitter([], language, line_breaks)))
            _write_linker(folder, concepts, {})
        else:
            reader = new_reader()
            reader.found_types |= dictionary_reader.found_types  # as --types may name those
            corpus = segment_corpus(
                _read_splits(reader, dataset, paths, dev_share, merge_dev), language, line_breaks
            )
            ray_join = RayJoin(ray, shards) if ray else None
            manifest = _write_corpus(folder, manifest, corpus, concepts, tokenizer, max_width, ray_join)
        sources = {key: list(map(_describe_source, files)) for key, files in paths.items()}
        replace(manifest, sources=sources).write(folder)
    shutil.rmtree(shards, ignore_errors=True)
    return Index.open(out)


def write_other_splits(source: StoredIndex, splits: Mapping[str, Sequence[Sentence]], out: Path) -> None:
    """Write to `out` an index of `splits`, with the settings, tokenizer and dictionary of `source`."""
    from pipeline.linking.lexicon import read_dictionary_of  # here, as SciPy loads slowly

    manifest, concepts = source.manifest, []
    if linker := source.graph.linker_folder:
        concepts = read_dictionary_of(partial(LinkerRecord.read(linker).file, linker))
    tables = {split: table_of(sentences) for split, sentences in splits.items()}
    corpus = Corpus(splits=tables, splitter=WordSplitter(**manifest.word_splitter), out_of_reach={})
    tokenizer = source.graph.file("tokenizer.json")
    with staged_folder(out, check_vacant) as folder:
        written = _write_corpus(folder, manifest, corpus, concepts, tokenizer, manifest.max_width, None)
        replace(written, tokenizer=manifest.tokenizer).write(folder)


def _warn_of_tau(splits: Mapping[str, Mapping[str, int]], tau: float) -> None:
    """Log a warning if `tau` links too many spans that are no mention, or hardly any span.

    It judges by the dev split where there is one, as a training mention always finds itself.
    """
    counts = splits.get("dev", splits["train"])
    others = counts["other_spans_with_neighbor"] / max(1, counts["other_spans"])
    if "dev" in splits and counts["mentions"]:
        linked, least = counts["mentions_with_neighbor"] / counts["mentions"], _FEWEST_MENTIONS_LINKED
    else:
        linked, least = others, _FEWEST_SPANS_LINKED
    if others > _MOST_SPANS_LINKED:
        log.warning(
            f"At τ = {tau}, {others:.0%} of the spans that are no mention have a neighbor, so having one "
            "says little. Raise --tau, or give a --tokenizer that knows the language."
        )
    elif linked < least:
        log.warning(
            f"At τ = {tau} hardly any span has a neighbor but its exact matches. Try --tau {tau / 2:g}"
        )


def summary_rows(splits: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Return the formatted rows of an index's summary: a row for each figure, a column for each split."""
    totals = {name: name for name in ("sentences", "words", "mentions", "spans")}
    totals["span-entity edges"] = "edges"
    shares = {
        "recall that the width allows": ("mentions_within_width", "mentions"),
        "mentions with a neighbor": ("mentions_with_neighbor", "mentions"),
        "other spans with a neighbor": ("other_spans_with_neighbor", "other_spans"),
    }
    rows = [[label, *(f"{counts[key]:,}" for counts in splits.values())] for label, key in totals.items()]
    for label, (part, whole) in shares.items():
        rows.append([label, *(f"{c[part] / c[whole]:.1%}" if c[whole] else "-" for c in splits.values())])
    return rows
