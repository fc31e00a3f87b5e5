"""The recorded results belong to the contenders that the docs put them under."""

from dataclasses import asdict

import pytest

from benchmarks.accuracy_results import best_option, runs_of
from benchmarks.contenders import CONTENDERS
from pipeline.disk.metadata import without_path
from trainer.folder.migrations import migrate

_AUTOMATIC = ("auto", None)  # a run records what it chose


@pytest.mark.parametrize("contender", CONTENDERS.values(), ids=CONTENDERS)
def test_each_result_was_made_with_its_contenders_settings(contender):
    for seed, run in enumerate(runs_of(contender)):
        wanted = asdict(contender.settings(seed, best_option(contender)))
        chosen = {key: value for key, value in wanted.items() if value not in _AUTOMATIC}
        del chosen["dictionary_share"]  # these corpora have none
        if chosen["overlap"] != "conv":
            del chosen["conv_relu"]
        if not (chosen["encoder"] == "spelling" or chosen["spelling_share"]):
            del chosen["guess_weight"]
        chosen |= {key: without_path(chosen[key]) for key in ("teacher", "unlabelled") if chosen[key]}
        recorded = migrate({"format_version": 1, "settings": {}})["settings"] | run["settings"]
        if contender.dataset != "genia":  # the others come as words, with no spacing to read
            chosen["spacing"] = False
        assert {key: recorded.get(key, "not recorded") for key in chosen} == chosen
