"""A tiny encoder, an index of the demo corpus and a model trained on it, all made here without a network."""

import gc
import json
import os
import string
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from pipeline import build_index, read_corpus
from pipeline.index.stored import StoredIndex
from trainer.commands.cli import spangraph

DEMO = Path(__file__).parent.parent / "demo"
WINDOW = 40
FAST = {
    "spelling_rows": 2000,
    "spelling_units": 16,
    "lstm_units": 16,
    "span_units": 32,
    "batch_pieces": 200,
    "learning_rate": 1e-2,
    "piece_vectors": "",
    "adversarial_step": 0,
}
# The slowest first, so that no worker starts a long file when the other has nearly finished.
SLOW_FILES = [
    "test_shards.py",
    "test_interruptions.py",
    "test_presets.py",
    "test_process_group.py",
    "test_training.py",
    "test_sharing.py",
    "test_second_device.py",
    "test_genia.py",
    "test_pages.py",
    "test_limits.py",
]

settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would hand out the files with the most tests first
    gc.set_threshold(100_000)  # importing torch makes a million objects, and no garbage


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("corpus") and not os.environ.get("SPANGRAPH_DATA"):
        pytest.skip("needs the real corpora: set SPANGRAPH_DATA")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Escape the names of files that are not UTF-8 in captured logs, which xdist could not send."""
    report = yield
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report


def make_tokenizer(pieces):
    vocabulary = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *pieces])
    tokenizer = Tokenizer(
        models.WordPiece({piece: i for i, piece in enumerate(vocabulary)}, unk_token="[UNK]")
    )
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def build_stored(**options):
    return StoredIndex.open(build_index(**options).path)


def network_of(folder):
    from trainer.folder.parts import load_network
    from trainer.folder.record import ModelRecord

    return load_network(folder, ModelRecord.read(folder))


def run(*arguments, stdin=None):
    """Run a command. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(spangraph, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def refusal(*arguments, stdin=None):
    """The message of a command that must fail."""
    result = run(*arguments, stdin=stdin)
    assert result.exit_code != 0
    return result.stderr


@pytest.fixture(scope="session")
def tokenizer():
    counts = Counter(word for sentence in read_corpus(DEMO / "train.jsonl") for word in sentence.words)
    letters = string.ascii_letters + string.digits
    pairs = [a + b for a in string.ascii_lowercase for b in string.ascii_lowercase]
    common = sorted(word for word, count in counts.items() if count > 1)
    return make_tokenizer([*letters, *string.punctuation, *(f"##{p}" for p in [*letters, *pairs]), *common])


def save_encoder(folder, tokenizer, *, units):
    import torch
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    config = BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=units,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=2 * units,
        max_position_embeddings=WINDOW,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]", pad_token="[PAD]").save_pretrained(
        folder
    )
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory, tokenizer):
    return save_encoder(tmp_path_factory.mktemp("encoder"), tokenizer, units=32)


@pytest.fixture(scope="session")
def index(tmp_path_factory, encoder):
    files = {split: DEMO / f"{split}.jsonl" for split in ("train", "dev", "test")}
    return build_index(**files, out=tmp_path_factory.mktemp("indexes") / "demo", tokenizer=encoder, tau=0.4)


@pytest.fixture(scope="session")
def stored(index):
    return StoredIndex.open(index.path)


@pytest.fixture(scope="session")
def config(tmp_path_factory, encoder):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(
        f"encoder = '{encoder}'\nlstm_units = 32\nspan_units = 48\ngcn_units = 16\nepochs = 2\n"
        "spelling_rows = 2000\nspelling_units = 16\nspan_table_units = 8\nadversarial_step = 0\n"
        "batch_pieces = 300\nlearning_rate = 1e-2\nencoder_learning_rate = 3e-3\n"
    )
    return path


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, index, config):
    from trainer import train

    out = tmp_path_factory.mktemp("runs") / "demo"
    train(index=index, out=out, config=config, epochs=10, device="cpu")
    return out


@pytest.fixture(scope="session")
def tagger(model_folder):
    from trainer import Tagger

    return Tagger.load(model_folder, device="cpu")


@pytest.fixture(scope="session")
def fast_folder(tmp_path_factory, index, encoder):
    from trainer import train

    out = tmp_path_factory.mktemp("runs") / "fast"
    train(index=index, out=out, preset="fast", epochs=4, settings=FAST, piece_vectors=encoder, device="cpu")
    return out


@pytest.fixture(scope="session")
def diseases(tmp_path_factory):
    """The tagger of an index that has only a dictionary."""
    from trainer import Tagger

    concepts = [("D1", "myotonic dystrophy"), ("D2", "cystic fibrosis"), ("=D3", "SEPT2")]
    out = tmp_path_factory.mktemp("indexes") / "diseases"
    return Tagger.load(build_index(dictionary=concepts, dictionary_type="Disease", out=out).path)
