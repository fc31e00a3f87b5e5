"""The recorded results belong to the contenders that the docs put them under."""

from dataclasses import asdict

import pytest

from benchmarks.accuracy_results import best_option, runs_of
from benchmarks.contenders import CONTENDERS

_AUTOMATIC = ("auto", None)  # a run records what it chose


@pytest.mark.parametrize("contender", CONTENDERS.values(), ids=CONTENDERS)
def test_each_result_was_made_with_its_contenders_settings(contender):
    runs = runs_of(contender)
    assert len(runs) == contender.n_seeds
    for seed, run in enumerate(runs):
        wanted = asdict(contender.settings(seed, best_option(contender)))
        chosen = {key: value for key, value in wanted.items() if value not in _AUTOMATIC}
        assert {key: run["settings"].get(key, "not recorded") for key in chosen} == chosen
