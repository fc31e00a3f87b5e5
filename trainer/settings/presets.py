"""Named settings, and the order in which settings are filled: a preset, then a TOML file, then flags."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.messages.errors import SpangraphError
from trainer.settings.schema import FORMAT_1_VALUES, SPELLING, Settings

_BERT = "google-bert/bert-base-cased"

# Section 4.3 of Wan et al. Where it gives a range, this is the middle of it.
_PAPER = Settings(
    **FORMAT_1_VALUES,
    encoder=_BERT,
    layer_pooling="last",
    word_shapes=False,
    char_units=30,
    lstm_units=150,
    span_representation="max",
    types_per_span="one",
    decode="raw",
    entity_encoder="shared",
    gcn_units=400,
    gcn_fan_out=5,
    span_fan_out=5,
    hop_fan_out=5,
    link_exact=False,
    edge_features=False,
    weigh_evidence=False,
    neighbor_dropout=0,
    no_graph_share=0,
    unseen_weight=1,
    adversarial_step=0,
    epochs=50,
    negatives=100,
    batch_pieces=160,
    learning_rate=5e-4,
    encoder_learning_rate=2e-5,
    weight_decay=1e-8,
    warmup_share=0.01,
)

# Section 3.1 of Zaratiana et al.
_GNNER = Settings(
    **FORMAT_1_VALUES,
    encoder=_BERT,
    layer_pooling="last",
    piece_pooling="first",
    word_shapes=False,
    lstm_units=0,
    dropout=0.1,
    max_width=6,
    span_representation="concat",
    types_per_span="one",
    span_units=128,
    width_units=128,
    cls_and_width=False,
    decode="raw",
    graph="none",
    adversarial_step=0,
    epochs=50,
    batch_pieces=320,
    learning_rate=1e-5,
    encoder_learning_rate=1e-5,
    weight_decay=0,
    warmup_share=0,
    schedule="constant",
)

PRESETS = {
    "fast": Settings(
        encoder=SPELLING,
        word_shapes=False,
        proposer="learned",
        span_units=128,
        span_table_units=0,
        cls_and_width=False,
        learning_rate=4e-3,
    ),
    "quick": Settings(encoder_learning_rate=0),
    "cpu": Settings(),
    "accurate": Settings(
        encoder="sentence-transformers/all-mpnet-base-v2", encoder_learning_rate=3e-5, learning_rate=1e-3
    ),
    "paper": _PAPER,
    "spert": replace(_PAPER, char_units=0, lstm_units=0, graph="none"),
    "gnner-baseline": replace(_GNNER, span_units=256),  # as wide as gnner-conv's output
    "gnner-conv": replace(_GNNER, overlap="conv"),
    "gnner-at": replace(_GNNER, overlap="attention"),
}

_SMALL_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL = {
    "quick": _SMALL_MULTILINGUAL,
    "cpu": _SMALL_MULTILINGUAL,
    "accurate": "FacebookAI/xlm-roberta-base",
}


def preset_settings(name: str) -> Settings:
    """Return the settings of the preset `name`, or raise with the names to choose from."""
    if name not in PRESETS:
        raise SpangraphError(f"There is no preset {name!r}. Choose from: {', '.join(PRESETS)}.")
    return PRESETS[name]


def _with_file(settings: Settings, path: Path) -> Settings:
    """Return `settings` changed by the TOML file at `path`. An error names the line of its key."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        changes = tomllib.loads(text)
    except OSError as error:
        raise SpangraphError(f"{path}: {error.strerror}. Give --config a TOML file.") from error
    except ValueError as error:
        raise SpangraphError(f'{path}: {error}. Write UTF-8 lines like: graph = "none"') from error
    for key, value in changes.items():
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = f":{text.count(chr(10), 0, found.start()) + 1}" if found else ""
        if key == "preset":
            raise SpangraphError(
                f"{path}{line}: a preset is no setting. Remove it, and give --preset {value}"
            )
        settings = settings.updated({key: value}, f"{path}{line}")
    return settings


def fill_settings(base: Settings, config: str | Path | None, flags: Mapping[str, Any]) -> Settings:
    """Return `base` changed by the TOML file `config`, and then by those `flags` that are not None."""
    settings = _with_file(base, Path(config)) if config else base
    return settings.updated({key: value for key, value in flags.items() if value is not None}, "Options")
