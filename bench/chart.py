"""Draws each case's ratio as a bar."""

from pathlib import Path

from matplotlib import pyplot
from report import GROUPS, Row, group_ratio

TICKS = [2.0**power for power in range(-2, 7)]


def draw(groups: dict[str, list[Row]], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "plait", "font.size": 9})
    counts = [len(rows) for rows in groups.values()]
    figure, axes = pyplot.subplots(
        len(groups),
        sharex=True,
        squeeze=False,
        height_ratios=counts,
        figsize=(8, 0.19 * sum(counts) + 0.5 * len(groups) + 0.5),
        layout="constrained",
    )
    for panel, (group, rows) in zip(axes[:, 0], groups.items(), strict=True):
        colours = ["#2b7bba" if row.ratio >= 1 else "#d1603d" for row in rows]
        lengths = [row.ratio - 1 for row in rows]
        bars = panel.barh([row.name for row in rows], lengths, left=1, color=colours)
        panel.bar_label(bars, [f"{row.ratio:.2f}" for row in rows], padding=3)
        panel.set_title(f"{group}. {GROUPS[group]}: {group_ratio(rows):.2f}", loc="left")
        panel.axvline(2, color="grey", linestyle=":")
        panel.set(xscale="log", xlim=(0.2, 100), ylim=(len(rows) - 0.4, -0.6))
        panel.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        panel.minorticks_off()
    axes[-1, 0].set_xlabel("The fastest peer's time over Plait's")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
