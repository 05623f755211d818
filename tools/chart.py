#!/usr/bin/env python3
"""Draw docs/speed.svg from the table under "Training steps" in docs/performance.md. Needs matplotlib."""

import argparse
import re
import sys
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"
HEADING, OURS, THEIRS = "Training steps", "Weft compiled", "Best peer"
# Text stays text, which keeps the file small, and a fixed salt keeps its ids the same.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "weft", "font.sans-serif": ["DejaVu Sans", "Arial"], "font.size": 10}


class Row(NamedTuple):
    workload: str
    # In ms, as the table writes them.
    ours: str
    theirs: str


def table_under_heading(page: str) -> list[dict[str, str]]:
    section = re.search(rf"^#+ {HEADING}\n(.*?)(?=^##+ |\Z)", page, re.MULTILINE | re.DOTALL)
    lines = section[1].splitlines() if section else []
    table = takewhile(lambda line: line.startswith("|"), dropwhile(lambda line: not line.startswith("|"), lines))
    cells = [[re.sub("[*`]", "", cell).strip() for cell in line.strip().strip("|").split("|")] for line in table]
    if len(cells) < 3 or not {"Workload", OURS, THEIRS} <= set(cells[0]):
        raise ValueError(f'no table under "{HEADING}" has the columns Workload, {OURS} and {THEIRS}')
    return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]


def time_in(row: dict[str, str], column: str) -> str:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:\(.*\))?", row[column])
    if not match or float(match[1]) == 0:
        raise ValueError(f'{row["Workload"]} has "{row[column]}" under {column}, which is not a time')
    return match[1]


def draw(rows: list[Row]) -> Figure:
    """The times span three orders of magnitude, so each pair of bars is scaled to its peer's."""
    figure = Figure(figsize=(7, 0.8 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for label, color, shift, times in (
        (OURS, "#1f6fb2", -0.19, [row.ours for row in rows]),
        (THEIRS, "#b4b9bf", 0.19, [row.theirs for row in rows]),
    ):
        shares = [float(time) / float(row.theirs) for time, row in zip(times, rows, strict=True)]
        bars = axes.barh([i + shift for i in range(len(rows))], shares, 0.36, color=color, label=label)
        axes.bar_label(bars, [f"{time} ms" for time in times], padding=4, fontsize=9)
    axes.set_yticks(range(len(rows)), [row.workload for row in rows])
    axes.set(xticks=[], xlabel="Time of a training step, relative to the best peer's. Shorter is faster.")
    axes.margins(x=0.13, y=0.02)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, default=DOCS / "performance.md")
    parser.add_argument("--output", type=Path, default=DOCS / "speed.svg", help="an .svg or a .png")
    args = parser.parse_args()
    try:
        table = table_under_heading(args.page.read_text())
        rows = [Row(row["Workload"], time_in(row, OURS), time_in(row, THEIRS)) for row in table]
    except (OSError, ValueError) as error:
        sys.exit(f"{args.page}: {error}")
    with matplotlib.rc_context(STYLE):
        draw(rows).savefig(args.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
