"""Reads the file that CONVOY_REPORT_FILE names. docs/settings.md has its format."""

import json
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

_Record = TypeVar("_Record", "Row", "Totals", "Cause")


@dataclass(frozen=True)
class Totals:
    """Summed over the ranks."""

    calls: int
    bytes: int
    seconds: float


@dataclass(frozen=True)
class Cause(Totals):
    """Of calls that did not stay on the GPUs."""

    reason: str
    remedy: str


@dataclass(frozen=True)
class Row(Totals):
    call: str
    communicator: str | None
    size: int
    world_ranks: str | None
    route: str
    algorithm: str | None
    link: str | None
    reason: str | None
    ranks: int


@dataclass(frozen=True)
class Summary:
    device: Totals
    on_gpus: Totals
    seconds_behind_program: float
    causes: list[Cause]


@dataclass(frozen=True)
class Report:
    convoy: str
    ranks: int
    rows: list[Row]
    summary: Summary | None


def _record(kind: type[_Record], members: dict[str, Any]) -> _Record:
    # A later Convoy may add members.
    return kind(**{field.name: members[field.name] for field in fields(kind)})


def _summary(members: dict[str, Any]) -> Summary:
    return Summary(
        _record(Totals, members["device"]),
        _record(Totals, members["on_gpus"]),
        members.get("seconds_behind_program", 0.0),
        [_record(Cause, cause) for cause in members["causes"]],
    )


def read_report(path: str | os.PathLike[str]) -> Report:
    """Raises ValueError if the file is not a report that this version can read."""
    try:
        whole = json.loads(Path(path).read_bytes())
        if (whole["format"], whole["version"]) != ("convoy-report", 1):
            raise ValueError(f"it is version {whole['version']} of {whole['format']}")
        rows = [_record(Row, row) for row in whole["rows"]]
        summary = _summary(whole["summary"]) if "summary" in whole else None
        return Report(whole["convoy"], whole["ranks"], rows, summary)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks the member {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not version 1 of Convoy's report: {cause}") from error
