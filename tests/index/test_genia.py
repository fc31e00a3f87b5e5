"""Counts that were computed apart from this code: Table 1 of Wan et al., and a SciPy product."""

import pytest

from tests.conftest import build_stored

pytestmark = pytest.mark.corpus


def test_the_counts_are_the_published_ones(tmp_path):
    index = build_stored(dataset="genia", out=tmp_path / "genia", max_neighbors=0)
    counts = index.manifest.counts

    def by_split(key):
        return [counts["splits"][split][key] for split in ("train", "dev", "test")]

    assert index.manifest.max_width == 10
    assert by_split("sentences") == [15_022, 1_669, 1_855]
    assert by_split("words") == [454_779, 48_922, 57_022]
    assert by_split("mentions") == [47_006, 4_461, 5_596]
    assert by_split("mentions_within_width") == [47_006 - 464, 4_461 - 36, 5_596 - 39]
    assert by_split("spans") == [3_872_871, 414_539, 486_840]
    assert (counts["entities"], counts["grams"], counts["entity_edges"]) == (16_487, 53_421, 1_654_470)
    assert counts["splits"]["dev"]["edges"] == 1_296_256
    two_types = [
        sum(len(s.mentions) - len({m[:2] for m in s.mentions}) for s in index.read_split(split))
        for split in index.splits
    ]
    assert two_types == [22, 4, 5]
