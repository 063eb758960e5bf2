"""Prints the results as a Markdown table, and draws them. Usage: report.py RESULTS_JSON CHART_SVG"""

import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from workloads import SCANS, WORKLOADS, YARDSTICKS

NAMES = {
    "sastrugi": "Sastrugi",
    "sastrugi-views": "with views",
    "polars": "Polars",
    "duckdb": "DuckDB",
    "pyiceberg": "PyIceberg",
    "rust": "iceberg-rust",
    "rust-tuned": "tuned",
    "spark": "Spark",
    "java": "Java",
}
Results = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Lead:
    """Sastrugi against the fastest peer."""

    peer: str
    ratio: float


def lead(results: Results) -> Lead | None:
    walls = {peer: result["wall"] for peer, result in results.items() if result["status"] == "ok"}
    ours = [walls[peer] for peer in SCANS if peer in walls]
    others = [peer for peer in walls if peer not in (*SCANS, *YARDSTICKS)]
    if not ours or not others:
        return None
    fastest = min(others, key=lambda peer: walls[peer])
    return Lead(NAMES[fastest], walls[fastest] / min(ours))


def cell(result: dict[str, Any] | None) -> str:
    if result is None or result["status"] == "skipped":
        return ""
    if result["status"] == "ok":
        return f"{result['wall']:#.3g} / {result['peak_mib']:,}"
    return str(result["note"] if result["status"] in ("timeout", "memory") else result["status"])


def table(by_workload: dict[str, Results]) -> str:
    rows = [["", "Lead", *NAMES.values()], ["---"] * (len(NAMES) + 2)]
    for name, results in by_workload.items():
        ahead = lead(results)
        rows.append([name, f"**{ahead.ratio:.2f}×**" if ahead else "", *(cell(results.get(peer)) for peer in NAMES)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(by_workload: dict[str, Results]) -> str:
    """One bar for each workload, on a scale of doublings that starts at a tie."""
    leads = {name: ahead for name, results in by_workload.items() if (ahead := lead(results))}
    left, tie, doubling, step, top = 170, 230, 85, 22, 56
    bottom = top + step * len(leads)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {bottom + 28}" font-family="sans-serif"'
        ' font-size="13" fill="#222"><rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="28" font-size="16" font-weight="bold">'
        "Sastrugi's speed, as a multiple of the fastest other library's</text>",
    ]
    for power in range(5):
        x = tie + power * doubling
        parts.append(f'<path d="M{x} {top - 6}V{bottom}" stroke="{"#ddd" if power else "#222"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{2**power}×</text>')
    for line, (name, ahead) in enumerate(leads.items()):
        y, length = top + line * step, max(-0.6, min(4.5, math.log2(ahead.ratio))) * doubling
        bar = f'x="{tie + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" height="{step - 6}"'
        parts.append(f'<text x="{left}" y="{y + 13}" text-anchor="end">{escape(WORKLOADS[name].title)}</text>')
        parts.append(f'<rect {bar} fill="{"#2b6cb0" if length > 0 else "#c05621"}"/>')
        parts.append(f'<text x="{tie + max(length, 0) + 6:.0f}" y="{y + 13}">{ahead.ratio:.1f}× {ahead.peer}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    _, source, target = sys.argv
    results = json.loads(Path(source).read_text())
    by_workload = {name: {r["peer"]: r for r in results if r["workload"] == name} for name in WORKLOADS}
    by_workload = {name: results for name, results in by_workload.items() if results}
    print(table(by_workload))
    Path(target).write_text(chart(by_workload))


if __name__ == "__main__":
    main()
