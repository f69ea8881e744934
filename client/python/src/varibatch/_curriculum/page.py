"""A curriculum's estimates as a web page, which needs no script, other file or network."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_COLOURS = {
    "never solved": "#d55e00",
    "learning": "#009e73",
    "always solved": "#0072b2",
    "unseen": "#bbbbbb",
}
_ADVICE = {
    "never solved": "Look for a wrong answer, a broken checker, or too short a limit on length.",
    "always solved": "They are too easy, or their answer can be guessed or read off the prompt.",
    "learning": "These give the gradient.",
}
_BARS, _BAR_WIDTH, _HEIGHT = 40, 18, 240
_LISTED, _LONGEST_TEXT = 50, 400
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Varibatch prompts</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
td, th { text-align: left; vertical-align: top; padding: 0.2em 1em 0.2em 0 }
td:nth-child(5) { overflow-wrap: anywhere }
</style>
<h1>Prompts by their expected reward</h1>
"""


def page(
    visits: NDArray[np.int64],
    reward: NDArray[np.float64],
    spread: NDArray[np.float64],
    status: NDArray[Any],
    prompts: Sequence[Any] | None,
) -> str:
    groups = {name: np.flatnonzero(status == name) for name in _COLOURS}
    legend = " ".join(
        f'<span style="color:{_COLOURS[name]}">■</span> {name}: {len(rows):,}'
        for name, rows in groups.items()
    )
    parts = [_HEAD, f"<p>{legend}</p>", _picture(reward, groups) if visits.any() else ""]
    for name, advice in _ADVICE.items():
        listed = groups[name][np.argsort(-visits[groups[name]], kind="stable")[:_LISTED]]
        if len(listed) == 0:
            continue
        parts += [
            f"<h2>{name.capitalize()}</h2><p>{advice} The most visited come first.</p><table>",
            "<tr><th>row<th>visits<th>reward<th>spread" + ("" if prompts is None else "<th>prompt"),
        ]
        for row in listed.tolist():
            cells = [str(row), str(visits[row]), f"{reward[row]:.3g}", f"{spread[row]:.3g}"]
            if prompts is not None:
                cells.append(html.escape(str(prompts[row])[:_LONGEST_TEXT]))
            parts.append("<tr><td>" + "<td>".join(cells))
        parts.append("</table>")
    return "\n".join([*parts, "</html>\n"])


def _picture(reward: NDArray[np.float64], groups: dict[str, NDArray[Any]]) -> str:
    """A histogram, stacked by status."""
    lowest, highest = reward.min(), reward.max()
    places = (reward / 2 - lowest / 2) / (highest / 2 - lowest / 2 or 1)
    bars = np.minimum(places * _BARS, _BARS - 1).astype(int)
    tallest, width = np.bincount(bars).max(), _BARS * _BAR_WIDTH
    shapes, below = [], np.zeros(_BARS)
    for name, rows in groups.items():
        counts = np.bincount(bars[rows], minlength=_BARS)
        heights = counts / tallest * _HEIGHT
        below += heights
        shapes += [
            f'<rect x="{bar * _BAR_WIDTH}" y="{_HEIGHT - below[bar]:.1f}" width="{_BAR_WIDTH - 1}" '
            f'height="{heights[bar]:.1f}" fill="{_COLOURS[name]}">'
            f"<title>{name}: {counts[bar]:,}</title></rect>"
            for bar in np.flatnonzero(counts)
        ]
    labels = {
        (0, "start"): f"{lowest:.3g}",
        (width // 2, "middle"): f"expected reward (the tallest bar is {tallest:,} prompts)",
        (width, "end"): f"{highest:.3g}",
    }
    shapes += [
        f'<text x="{x}" y="{_HEIGHT + 20}" text-anchor="{anchor}">{text}</text>'
        for (x, anchor), text in labels.items()
    ]
    return f'<svg role="img" viewBox="0 0 {width} {_HEIGHT + 30}">{"".join(shapes)}</svg>'
