"""Changes as text, for the task's message."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from .._engine.changes import Change, Steps
from .._engine.encoding import encode, pack_steps
from .._engine.execute import Wait
from .._engine.lock import Ticket
from .._inventory.wording import count
from .._kube.objects import digest
from .diffs import diffs


def packed_stage(steps: Steps, ticket: Ticket, timeout: int, with_diff: bool) -> dict[str, Any]:
    """Return what the action plugin `apply` needs to report a stage and to run its steps."""
    outlook = [headline(steps.changes)] if steps.changes else []
    if waits := [step.what for step in steps.ordered if isinstance(step, Wait)]:
        outlook.append(f"waiting up to {timeout} s each for {', '.join(dict.fromkeys(waits))}")
    return {
        "headline": headline(steps.changes) or "nothing to change",
        "outlook": "; ".join(outlook),
        "changes": list(map(str, steps.changes)),
        "diff": diffs(steps.changes) if with_diff else [],
        "steps": pack_steps(steps.ordered) if steps.ordered else None,
        "ticket": asdict(ticket),
        "timeout": timeout,
    }


def headline(changes: Sequence[Change]) -> str:
    by_action: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        by_action[change.action][change.ref.kind] += 1
    return "; ".join(
        f"{action} " + ", ".join(count(number, kind) for kind, number in kinds.items())
        for action, kinds in by_action.items()
    )


def changes_with_digests(stages: Iterable[Steps]) -> list[str]:
    """Return each change with a digest of what it writes, so that two quotas for one queue are different changes."""
    return [
        f"{change} [{digest([change.after, encode(change.write)])}]" for steps in stages for change in steps.changes
    ]
