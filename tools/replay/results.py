"""The runs of a comparison, and the JSON file that holds them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .metrics import Figures
from .model import ReplayError
from .report import render, spreads
from .setups import REFERENCE, SETUPS
from .targets import Results, judge

_FORMAT = 1
_MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Run:
    setup: str
    trace: str
    fingerprint: str
    figures: Figures


def group(runs: Sequence[Run]) -> Results:
    check_comparable([(run.trace, run.fingerprint) for run in runs])
    order = [*SETUPS, REFERENCE]
    results: Results = {}
    for run in sorted(runs, key=lambda run: order.index(run.setup) if run.setup in order else len(order)):
        repetitions = results.setdefault(run.setup, {}).setdefault(run.trace, [])
        # A run can come in through several files.
        if run.figures not in repetitions:
            repetitions.append(run.figures)
    return results


def check_comparable(fingerprints: Sequence[tuple[str, str]]) -> None:
    seen: dict[str, str] = {}
    for trace, fingerprint in fingerprints:
        if seen.setdefault(trace, fingerprint) != fingerprint:
            raise ReplayError(f"Runs of {trace} differ in their jobs, nodes or times, so they cannot be compared.")


def save(path: Path, runs: Sequence[Run]) -> None:
    results = group(runs)
    document = {
        "format": _FORMAT,
        "summary": {setup: spreads(results, setup) for setup in results},
        "targets": {setup: list(map(asdict, judge(results, setup))) for setup in results if setup != REFERENCE},
        "runs": list(map(asdict, runs)),
    }
    try:
        path.write_text(json.dumps(document, indent=1) + "\n")
    except OSError as error:
        raise ReplayError(f"Cannot write {path}: {error.strerror}.") from None


def load(path: Path) -> list[Run]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ReplayError(f"{path} is larger than the limit of {_MAX_BYTES // 2**20} MiB.")
        document = json.loads(path.read_bytes())
        if document["format"] != _FORMAT:
            raise ReplayError(f"{path} was written by another version of the replay.")
        runs = [Run(**run) for run in document["runs"]]
        # A missing figure must show now, not after the replay.
        render(group(runs))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ReplayError(f"{path} is not a file that --json wrote: {error!r}") from None
    return runs
