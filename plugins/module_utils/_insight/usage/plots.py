"""Stacked columns over time, made of plain elements so that they scale with the page."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..._kube.objects import Obj
from ..report.markup import Html, tag

# Okabe and Ito's colours, which readers with the common kinds of colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#8b95a3")
NAMED = len(_COLOURS) - 1
PLOT_STYLE = (
    "".join(f".c{index} {{ background: {colour}; }}" for index, colour in enumerate(_COLOURS))
    + """
.plot { display: grid; grid-template-columns: auto 1fr; gap: 2px 8px; margin: 6px 0;
  color: var(--soft); font-size: 13px; }
.scale { display: flex; flex-direction: column; justify-content: space-between; text-align: right; line-height: 0; }
.columns { display: flex; height: 200px; min-width: 0; border-block: 1px solid var(--rule);
  background: linear-gradient(var(--rule), var(--rule)) center / 100% 1px no-repeat; }
.columns > div { position: relative; display: flex; flex-direction: column-reverse; flex: 1 1 0; min-width: 0; }
.columns.few > div { padding: 0 1px; } .columns i { flex: none; }
.gap { background: repeating-linear-gradient(45deg, var(--soft) 0 1.5px, transparent 1.5px 5px); }
.columns .gap { position: absolute; inset: 0 auto 0 0; opacity: .6; }
.times { grid-column: 2; display: flex; justify-content: space-between; gap: 12px; }
.figures { min-width: 720px; } .figures .chart { width: 18%; } .legend span { white-space: nowrap; }
"""
)


def plot(
    over_time: Obj, series: Mapping[str, Sequence[float]], colours: Mapping[str, int], until: str, least: float = 0
) -> Html:
    """Stack the series on a scale that reaches at least `least`. The part of a column without data is hatched."""
    starts, columns = over_time["from"], []
    top = _round_up(max([least, *map(sum, zip(*series.values(), strict=True))]))
    for index, start in enumerate(starts):
        shown = {name: values[index] for name, values in series.items() if values[index]}
        parts = [tag("i", class_=f"c{colours[n]}", style=f"height:{100 * v / top:.2f}%") for n, v in shown.items()]
        words = [f"{name} {value:,.1f}" for name, value in shown.items()]
        if missing := 1 - over_time["measured_seconds"][index] / over_time["seconds"][index]:
            parts.append(tag("i", class_="gap", style=f"width:{100 * missing:.1f}%"))
            words.append(f"no data for {missing:.0%}")
        columns.append(tag("div", *parts, title=f"{start}: {', '.join(words) or 'nothing'}"))
    keys = [tag("span", tag("i", class_=f"c{colours[name]}"), name) for name in series]
    if over_time["measured_seconds"] != over_time["seconds"]:
        keys.append(tag("span", tag("i", class_="gap"), "no data"))
    style = "columns few" if len(starts) <= 72 else "columns"
    return tag(
        "div",
        tag("div", *(tag("span", f"{top * part:,g}") for part in (1, 0.5, 0)), class_="scale"),
        tag("div", *columns, class_=style, role="img", aria_label=f"{', '.join(series)} over time"),
        tag("div", *(tag("span", time.removesuffix("T00:00Z")) for time in (starts[0], until)), class_="times"),
        tag("div", *keys, class_="legend", style="grid-column:2"),
        class_="plot",
    )


def _round_up(most: float) -> float:
    if most <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * power >= most * 0.9999)
