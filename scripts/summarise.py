"""Sums up the runs of scripts/compare, as summary.md.

usage: summarise.py FOLDER NAME FILE [NAME FILE]...

A NAME is "peer, setting", and its FILE the JSON that convoy-bench wrote in that run.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

FORMAT = 1
CAPTION = "The fastest peer's time over Convoy's. Above 1, Convoy is faster."


@dataclass(frozen=True)
class Figure:
    """One peer with one setting beside Convoy, in one case."""

    collective: str
    size: int
    peer: str
    setting: str
    ratio: float
    convoy_us: float
    on_engine: bool


# By collective and size.
Grid = dict[str, dict[int, Figure]]


def read_run(name: str, path: Path) -> Iterator[Figure]:
    run = json.loads(path.read_text(encoding="utf-8"))
    if run["format"] != FORMAT:
        sys.exit(f"{path} has format {run['format']}, not {FORMAT}")
    peer, _, setting = name.partition(", ")
    convoy = {
        (r["collective"], r["bytes"]): r for r in run["results"] if r["contender"] == "convoy"
    }
    for result in run["results"]:
        if result["contender"] == "convoy":
            continue
        own = convoy[result["collective"], result["bytes"]]
        algorithm = result["contender"].partition("-")[2]
        yield Figure(
            collective=result["collective"],
            size=result["bytes"],
            peer=peer,
            setting=f"{algorithm}, {setting}" if algorithm else setting,
            ratio=result["ratio"],
            convoy_us=own["time_us"],
            on_engine=(own["route"] or "").startswith("engine"),
        )


def fastest(figures: Iterable[Figure]) -> Grid:
    """Times drift between runs, so the fastest is the one with the lowest ratio within its own."""
    grid: Grid = {}
    for figure in figures:
        row = grid.setdefault(figure.collective, {})
        if figure.size not in row or figure.ratio < row[figure.size].ratio:
            row[figure.size] = figure
    return grid


def mean(row: dict[int, Figure]) -> float:
    return geometric_mean(figure.ratio for figure in row.values())


def size_name(size: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.4g} {unit}"
    return f"{size} B"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def describe(figure: Figure) -> str:
    mark = "" if figure.on_engine else "†"
    return f"{figure.ratio:.2f}{mark} ({figure.peer}, {figure.setting})"


def markdown(figures: Sequence[Figure]) -> str:
    best = fastest(figures)
    # Rounding up to whole blocks may make a size differ a little among collectives.
    head = ["", *(size_name(size) for size in next(iter(best.values())))]
    ratios = table(
        [*head, "Geometric mean"],
        ([c, *map(describe, row.values()), f"**{mean(row):.2f}**"] for c, row in best.items()),
    )
    if not all(figure.on_engine for row in best.values() for figure in row.values()):
        ratios += "\n† Convoy left this call to the MPI underneath.\n"
    by_peer = {
        peer: fastest(figure for figure in figures if figure.peer == peer)
        for peer in dict.fromkeys(figure.peer for figure in figures)
    }
    means = table(
        ["", *by_peer],
        ([c, *(f"{mean(g[c]):.2f}" if c in g else "-" for g in by_peer.values())] for c in best),
    )
    times = table(
        head, ([c, *(f"{f.convoy_us:,.1f}" for f in row.values())] for c, row in best.items())
    )
    return (
        f"{CAPTION}\n\n{ratios}\n"
        f"Geometric means against each peer, with its best setting at each size:\n\n{means}\n"
        f"Convoy's microseconds, in the run with the fastest peer:\n\n{times}"
    )


def main(arguments: Sequence[str]) -> None:
    if len(arguments) < 3 or len(arguments) % 2 == 0:
        sys.exit(__doc__)
    folder = Path(arguments[0])
    runs = zip(arguments[1::2], arguments[2::2], strict=True)
    figures = [figure for name, file in runs for figure in read_run(name, Path(file))]
    if not figures:
        sys.exit("None of these peers has any of these collectives.")
    (folder / "summary.md").write_text(markdown(figures), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
