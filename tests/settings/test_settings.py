import json
import re
import tomllib
from dataclasses import fields

import numpy as np
import pytest

from pipeline import SpangraphError
from tests.conftest import DEMO
from trainer.settings.presets import PRESETS, fill_settings
from trainer.settings.schema import Settings


def test_flags_beat_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "a.toml").write_text("\ufeffseed = 3\r\nepochs = 4\r\nbeta = 1\r\n")
    settings = fill_settings(PRESETS["accurate"], tmp_path / "a.toml", {"seed": 9, "epochs": None})
    assert (settings.seed, settings.epochs, settings.beta) == (9, 4, 1)
    assert settings.encoder == PRESETS["accurate"].encoder != Settings().encoder


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learning_rat = 1", "a.toml:2: there is no setting 'learning_rat'. Did you mean 'learning_rate'?"),
        ("epochs = 1.5", "a.toml:2: epochs is 1.5. Give a whole number from 0 up."),
        ("epochs = true", "Give a whole number"),
        ("dropout = 1", "from 0 to below 1"),
        ("beta = nan", "Give a number"),
        ("graph = 'all'", "one of 'none', 'span', 'full'"),
        ("link_exact = 'no'", "true or false"),
        ("preset = 'fast'", "a.toml:2: a preset is no setting. Remove it, and give --preset fast"),
        ("graph = none", "line 2"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, message):
    (tmp_path / "a.toml").write_text(f"seed = 1\n{line}\n")
    with pytest.raises(SpangraphError, match=re.escape(message)):
        fill_settings(Settings(), tmp_path / "a.toml", {})


def test_numpys_numbers_are_taken_as_plain_ones():
    settings = Settings().updated({"learning_rate": np.float64(0.5), "seed": np.int64(3)}, "a sweep")
    assert json.dumps([settings.learning_rate, settings.seed]) == "[0.5, 3]"


def test_the_docs_give_every_setting_with_its_default():
    rows = dict(
        re.findall(r"^\| `(\w+)` \| `(.+?)` \|", (DEMO.parent / "docs/settings.md").read_text(), re.M)
    )
    documented = tomllib.loads("\n".join(f"{name} = {value}" for name, value in rows.items()))
    assert documented == {setting.name: setting.default for setting in fields(Settings)}
