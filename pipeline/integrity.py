"""Checksums, and the versioned JSON files that mark a folder as ours and guard its other files."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from pipeline.errors import SpangraphError
from pipeline.storage import staged_file

Checksum = dict[str, Any]  # a file's bytes and sha256


def damaged(path: Path, how: str = "was changed or cut short after it was written") -> SpangraphError:
    return SpangraphError(f"{path} {how}. Restore it from a copy, or make its folder again.")


def checksum_of(path: Path) -> Checksum:
    with path.open("rb") as file:
        return {"bytes": path.stat().st_size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def check_file(path: Path, checksum: Checksum | None) -> Path:
    if not path.is_file():
        raise damaged(path, "is missing")
    if checksum_of(path) != checksum:
        raise damaged(path)
    return path


def digest_of(value: Any) -> str:
    """Of what JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_versioned(path: Path, content: dict[str, Any]) -> None:
    """`content` has a `format` and a `format_version`. Its own checksum goes with it."""
    with staged_file(path) as partial:
        partial.write_text(json.dumps(content | {"sha256": digest_of(content)}, indent=2) + "\n")


def read_versioned(path: Path, formats: tuple[str, ...], newest: int, hint: str) -> dict[str, Any]:
    """`hint` says what to do if the folder is none of ours."""
    if not path.is_file():
        problem = f"it has no {path.name}" if path.parent.is_dir() else "there is no such folder"
        raise SpangraphError(f"{path.parent}: {problem}. {hint}")
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"is damaged ({error})") from error
    if not isinstance(stored, dict) or stored.get("format") not in formats:
        raise SpangraphError(f"{path} is not of the format {formats[0]}. {hint}")
    if stored.get("format_version") not in range(1, newest + 1):
        raise SpangraphError(
            f"{path} has format version {stored.get('format_version')}, and this spangraph reads up to "
            f"{newest}. Upgrade spangraph."
        )
    if stored.pop("sha256", None) != digest_of(stored):
        raise damaged(path)
    return stored


def known_fields(record_class: type, stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """The values of a dataclass's fields. All must be there: today's defaults must not fill an old file."""
    names = [field.name for field in fields(record_class)]
    if missing := [name for name in names if name not in stored]:
        raise damaged(path, f"lacks {', '.join(missing)}")
    return {name: stored[name] for name in names}
