"""Draws a run's whole jobs: bench/run --json F && python3 bench/chart.py F >docs/jobs.svg"""

import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

# Each job's title, and how the name of its figure begins.
JOBS = {
    "Paths in rising time, counted": "Paths of up to 4 edges",
    "LSQB's query 1, 33M edges": "LSQB's query 1",
    "The ten nodes with the most weight": "The ten nodes",
    "Two hops in a new window": "2 hops, with a new window",
    "Two hops, 8M edges": "2 hops, one client",
    "Resident subgraph of 100,000 nodes": "Subgraph of 100,000 nodes, warm",
    "Subgraph after a one-row write": "Subgraph of 1,000 nodes, after another's row",
    "Table to subgraph, frozen table": "Cold call: table",
    "The same, ordinary table, 17M edges": "Cold call, wide table",
    "Four node features into a table": "Four node features into a table, by node_features",
    "A batch and its step, 2 workers": "A batch and a GraphSAGE step, 2 workers",
}
LEFT, DECADE, ROW, WIDTH = 240, 85, 36, 860
# The bars start at the first of these times, which must be below every figure.
MARKS = 0.01, 0.1, 1, 10, 100, 1000


def x_of(milliseconds: float) -> float:
    return round(LEFT + DECADE * math.log10(milliseconds / MARKS[0]), 1)


def bar(y: float, milliseconds: float, colour: str, name: str) -> None:
    time = f"{milliseconds:,.0f}" if milliseconds >= 100 else f"{milliseconds:.3g}"
    print(f'<path d="M{LEFT} {y}H{x_of(milliseconds)}" stroke="{colour}" stroke-width="12"/>')
    print(f'<text x="{x_of(milliseconds) + 5}" y="{y + 4}">{time} ms {escape(name)}</text>')


def main() -> None:
    figures: list[dict[str, Any]] = json.loads(Path(sys.argv[1]).read_text())
    bottom = ROW * (len(JOBS) + 1)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 25}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        '<text x="10" y="18" font-weight="bold">Whole jobs on 67 million edges, timed at the client:'
        " gpugraph in blue, and what it is compared with in grey</text>"
    )
    for mark in MARKS:
        print(f'<path d="M{x_of(mark)} 28V{bottom}" stroke="#e4e4e4"/>')
        print(f'<text x="{x_of(mark)}" y="{bottom + 15}" text-anchor="middle">{mark:,} ms</text>')
    for row, (title, start) in enumerate(JOBS.items()):
        figure, y = next(f for f in figures if f["work"].startswith(start)), ROW * (row + 1.4)
        print(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{escape(title)}</text>')
        bar(y - 7, figure["ours"], "#2b7bba", "")
        bar(y + 7, figure["peer"], "#aaa", figure["peer_name"])
    print("</svg>")


if __name__ == "__main__":
    main()
