"""Draws the speed-ups of a run: bench/run --json F && python3 bench/chart.py F >docs/speedups.svg"""

import json
import math
import sys
from html import escape
from pathlib import Path

LEFT, DECADE, ROW = 450, 105, 22


def x_of(speedup: float) -> float:
    return round(LEFT + DECADE * (math.log10(speedup) + 1), 1)


def main() -> None:
    figures = [f for f in json.loads(Path(sys.argv[1]).read_text()) if f["speedup_target"]]
    bottom = ROW * (len(figures) + 1.5)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{x_of(30000)}" height="{bottom + 25}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        '<text x="10" y="18" font-weight="bold">Speed-up over the peer; the tick is the target</text>'
    )
    for power in (0.1, 1, 10, 100, 1000):
        print(f'<path d="M{x_of(power)} {ROW}V{bottom}" stroke="#ccc"/>')
        print(f'<text x="{x_of(power)}" y="{bottom + 15}" text-anchor="middle">{power}×</text>')
    for row, figure in enumerate(figures):
        y, speedup = ROW * (row + 2), figure["peer"] / figure["ours"]
        end, target = x_of(speedup), x_of(figure["speedup_target"])
        colour = "#2b7bba" if speedup >= figure["speedup_target"] else "#e08a2c"
        label = escape(f"{figure['work']} (vs {figure['peer_name']})")
        print(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{label}</text>')
        print(f'<path d="M{x_of(1)} {y}H{end}" stroke="{colour}" stroke-width="14"/>')
        print(f'<path d="M{target} {y - 9}v18" stroke="black" stroke-width="2"/>')
        print(f'<text x="{max(end, target, x_of(1)) + 6}" y="{y + 4}">{speedup:,.1f}×</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
