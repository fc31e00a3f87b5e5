"""Mentions drawn over their text, as HTML with no script, for Jupyter."""

import zlib
from collections import deque
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainer.tagging.prediction import ScoredMention

_BOX = "color:#222;border:1px solid #999;border-radius:4px;padding:1px 3px"


def _layers(mentions: Sequence["ScoredMention"]) -> list[deque["ScoredMention"]]:
    """Boxes cannot cross, so a mention that would gets another copy of the text."""
    layers: list[deque[ScoredMention]] = [deque()]
    for new in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        layer = next((own for own in layers if not any(new.start < old.end < new.end for old in own)), None)
        if layer is None:
            layers.append(layer := deque())
        layer.append(new)
    return layers


def _draw(content: str | Sequence[str], queue: deque["ScoredMention"], start: int, end: int) -> str:
    """Takes from the front of `queue` the mentions that start before `end`."""

    def text(first: int, stop: int) -> str:
        part = content[first:stop]
        return escape(part if isinstance(part, str) else f" {' '.join(part)} ")

    parts = []
    while queue and queue[0].start < end:
        mention = queue.popleft()
        hue = zlib.crc32(mention.type.encode()) % 360
        style = f"background:hsl({hue} 75% 90%);{_BOX}"
        inner = _draw(content, queue, mention.start, mention.end)
        label = f'<b style="font-size:70%;margin-left:4px">{escape(mention.type)}</b>'
        parts += [
            text(start, mention.start),
            f'<mark style="{style}" title="{mention.score:.2f}">{inner}{label}</mark>',
        ]
        start = mention.end
    return "".join([*parts, text(start, end)])


def draw_mentions(content: str | Sequence[str], mentions: Sequence["ScoredMention"]) -> str:
    # The classes keep MathJax away from a text with two $ in it.
    opening = '<div class="tex2jax_ignore mathjax_ignore" dir="auto" style="line-height:2.2">'
    return "".join(f"{opening}{_draw(content, layer, 0, len(content))}</div>" for layer in _layers(mentions))
