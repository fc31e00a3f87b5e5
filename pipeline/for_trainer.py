"""What `trainer` may use of `pipeline` beside its public names. This is no part of the users' API."""

from pipeline import defaults
from pipeline.cluster import map_on_ray
from pipeline.corpus.additions import read_additions
from pipeline.corpus.bounds import check_length
from pipeline.corpus.corpus import OUT_OF_REACH
from pipeline.corpus.files import File
from pipeline.corpus.formats.fields import is_words
from pipeline.corpus.inputs import Input, files_to_tag, holds_rows, read_file, read_inputs
from pipeline.corpus.normalizing import composed, content_hash, squeezed
from pipeline.corpus.oddities import out_of_reach
from pipeline.corpus.passage import Passage
from pipeline.corpus.reading import Paths, Reader, read_passages
from pipeline.corpus.records import json_line
from pipeline.corpus.repairs import warn_with_places
from pipeline.corpus.segmenting import blind_sentences, guided_sentences
from pipeline.corpus.sentence import AnyMention, as_text, overlapping_pairs, spaced_offsets
from pipeline.corpus.splitter import Offsets, WordSplitter, check_text
from pipeline.corpus.terms import Term
from pipeline.corpus.type_names import TypeNames
from pipeline.errors import first_line
from pipeline.extras import import_extra
from pipeline.graph.compiled import kernel
from pipeline.graph.language import choose_by_language
from pipeline.graph.pieces import PieceSplitter
from pipeline.graph.ragged import Edges, offsets_of, ranges, rows_of
from pipeline.graph.spans import count_spans, list_spans, span_position
from pipeline.index.editing import GraphEdit
from pipeline.index.entity_graph import DocumentCounts, EntityGraph
from pipeline.index.lookup import edges_of, reach
from pipeline.index.semantic_files import Embed, link_semantically
from pipeline.index.stored import StoredIndex
from pipeline.index.suspects import find_suspects
from pipeline.integrity import (
    Checksum,
    check_file,
    checksum_of,
    damaged,
    digest_of,
    known_fields,
    read_versioned,
    write_versioned,
)
from pipeline.messages import log, progress
from pipeline.storage import (
    check_new_file,
    check_vacant,
    clear_scratch,
    is_vacant,
    locked,
    scratch_beside,
    staged_file,
    staged_folder,
)

__all__ = [
    "OUT_OF_REACH",
    "AnyMention",
    "Checksum",
    "DocumentCounts",
    "Edges",
    "Embed",
    "EntityGraph",
    "File",
    "GraphEdit",
    "Input",
    "Offsets",
    "Passage",
    "Paths",
    "PieceSplitter",
    "Reader",
    "StoredIndex",
    "Term",
    "TypeNames",
    "WordSplitter",
    "as_text",
    "blind_sentences",
    "check_file",
    "check_length",
    "check_new_file",
    "check_text",
    "check_vacant",
    "checksum_of",
    "choose_by_language",
    "clear_scratch",
    "composed",
    "content_hash",
    "count_spans",
    "damaged",
    "defaults",
    "digest_of",
    "edges_of",
    "files_to_tag",
    "find_suspects",
    "first_line",
    "guided_sentences",
    "holds_rows",
    "import_extra",
    "is_vacant",
    "is_words",
    "json_line",
    "kernel",
    "known_fields",
    "link_semantically",
    "list_spans",
    "locked",
    "log",
    "map_on_ray",
    "offsets_of",
    "out_of_reach",
    "overlapping_pairs",
    "progress",
    "ranges",
    "reach",
    "read_additions",
    "read_file",
    "read_inputs",
    "read_passages",
    "read_versioned",
    "rows_of",
    "scratch_beside",
    "spaced_offsets",
    "span_position",
    "squeezed",
    "staged_file",
    "staged_folder",
    "warn_with_places",
    "write_versioned",
]
