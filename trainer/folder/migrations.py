"""Bringing the `model.json` of an earlier release up to today's format, in memory.

To change the format, append a step to `MIGRATIONS`. That raises the format's version by one.
"""

from collections.abc import Callable
from typing import Any

from trainer.folder.origins import new_paths_key
from trainer.settings.schema import FORMAT_1_VALUES

Migration = Callable[[dict[str, Any]], dict[str, Any]]


def adding_settings(**old_values: Any) -> Migration:
    """Return a step that gives each new setting the value that older models were in effect trained with."""
    return lambda stored: stored | {"settings": stored.get("settings", {}) | old_values}


def _to_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a version 1 record with spellings, spacing, the span table and tuning turned off."""
    unused: dict[str, Any] = {"spelling_rows": 50_000, "spelling_units": 96, "spelling_learning_rate": 5e-3}
    unused |= {"teacher": "", "unlabelled": ""}
    tuned = {"threshold": None, "agreement": 0.0, "spelling_share": 0.0}
    return adding_settings(**FORMAT_1_VALUES, **unused)(stored) | tuned


def _to_version_3(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a version 2 record with a key for its local paths, which leave it when it is next written."""
    stored = adding_settings(
        proposer="all",
        piece_vectors="",
        types_per_span="one",
        dictionary_share=0.0,
        conv_relu=True,
        adversarial_step=0.0,
        guess_weight=0.0,
    )(stored)
    stored["settings"].pop("smoothing", None)  # which only training read
    unknown: dict[str, Any] = {"semantic_encoder": "", "preset": None, "fitted": [], "dev_hashes": None}
    return stored | unknown | {"paths_key": new_paths_key(), "folds": None, "dictionary_share": 0.0}


# The first takes version 1 to version 2, and so on.
MIGRATIONS: list[Migration] = [_to_version_2, _to_version_3]


def newest_version() -> int:
    """Return the format version that new models are written in."""
    return 1 + len(MIGRATIONS)


def migrate(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a `model.json` of any version as the newest version would hold it."""
    for step in MIGRATIONS[int(stored["format_version"]) - 1 :]:
        stored = step(stored)
    return stored
