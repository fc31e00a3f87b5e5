"""What a release wrote still opens, and what it offered is still there."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.conftest import DEMO
from tests.released.surface import python_names, surface
from tests.released.write import MODELS, observed
from trainer import add, train

RELEASES = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("v*")), ids=lambda own: own.name
)


@RELEASES
def test_its_folders_give_what_they_gave(release):
    then, now = json.loads((release / "observed.json").read_text()), observed(release)
    assert now["sizes"] == then["sizes"]
    for old_rows, rows in zip(then["tables"], now["tables"], strict=True):
        assert all(old.items() <= row.items() for old, row in zip(old_rows, rows, strict=True))
    for name in MODELS:
        assert now[name] == {text: pytest.approx(scores, abs=1e-4) for text, scores in then[name].items()}


@RELEASES
def test_its_folders_can_be_worked_on(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "copy")
    resumed = train(index=copy / "index", out=copy / "unfinished", resume=True, device="cpu")
    assert len((copy / "unfinished/metrics.jsonl").read_text().splitlines()) == 2
    (tmp_path / "terms.csv").write_text(f"Zugspitze,{resumed.types[0]}\n")
    edited = add(model=copy / "model", path=tmp_path / "terms.csv", out=tmp_path / "edited", device="cpu")
    [explanation] = edited.explain("Zugspitze", spans=["Zugspitze"])
    assert "Zugspitze" in [neighbor.text for neighbor in explanation.neighbors]


@RELEASES
def test_its_names_arguments_and_flags_remain(release):
    then, now = set((release / "surface.txt").read_text().splitlines()), set(surface())
    assert not {line for line in then - now if " needs " not in line}
    assert not {line for line in now - then if line.partition(" needs ")[0] in then}


def test_the_reference_page_has_every_public_name():
    page = set(re.findall(r"\w+", (DEMO.parent / "docs/reference.md").read_text()))
    assert (
        not {
            word
            for line in python_names()
            for word in re.findall(r"\w+", re.sub(r" at \d+| needs", "", line))
        }
        - page
    )
