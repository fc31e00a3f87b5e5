"""The arms of the frozen-encoder comparisons. Each is the preset `quick`, bare, with a few changes."""

from dataclasses import dataclass, field, replace
from typing import Any

from pipeline import defaults
from trainer.settings.presets import PRESETS
from trainer.settings.schema import FORMAT_1_VALUES, Settings


@dataclass(frozen=True)
class Arm:
    name: str
    label: str
    changes: dict[str, Any] = field(default_factory=dict)
    n_seeds: int = 1
    dataset: str = "genia"
    tau: float = defaults.TAU
    semantic: bool = False

    def settings(self, seed: int) -> Settings:
        return replace(PRESETS["quick"], seed=seed, adversarial_step=0, **FORMAT_1_VALUES | self.changes)


# The graph as Wan et al. have it: states only, edges only from τ up, attention over two hops.
_THEIRS = {
    "link_exact": False,
    "edge_features": False,
    "weigh_evidence": False,
    "neighbor_dropout": 0,
    "no_graph_share": 0,
    "unseen_weight": 1,
    "span_fan_out": 5,
    "hop_fan_out": 5,
}
_QUICK = Arm("quick", "the default's form of the graph", n_seeds=3)

TABLES = {
    "ladder": [
        Arm("no-graph", "no graph", {"graph": "none"}, 3),
        Arm("span-entity", "+ span-entity graph", _THEIRS | {"graph": "span", "beta": 0}, 3),
        Arm("entity-entity", "+ entity-entity graph", _THEIRS | {"beta": 0}, 3),
        Arm("multitask", "+ multitask", _THEIRS, 3),
        Arm("nothing-hidden", "the same, nothing hidden", _THEIRS | {"hide_own_document": False}, 3),
        _QUICK,
        Arm("semantic", "the same, with semantic edges", n_seeds=3, semantic=True),
    ],
    "sweeps": [
        replace(_QUICK, label="τ = 0.8, K = 2, β = 0.1", n_seeds=1),
        *(Arm(f"tau-{tau}", f"τ = {tau}", tau=tau) for tau in (0.5, 1.1)),
        *(Arm(f"hops-{hops}", f"K = {hops}", {"hops": hops}) for hops in (1, 3)),
        *(Arm(f"beta-{beta}", f"β = {beta}", {"beta": beta}) for beta in (0, 0.5)),
    ],
}
