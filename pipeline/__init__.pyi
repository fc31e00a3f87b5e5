from .corpus.reading import read_corpus as read_corpus
from .corpus.sentence import Mention as Mention
from .corpus.sentence import Sentence as Sentence
from .corpus.sentence import Unreachable as Unreachable
from .errors import SpangraphError as SpangraphError
from .index.building import build_index as build_index
from .index.index import Index as Index
