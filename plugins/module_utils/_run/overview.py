"""What an approver needs to know of a plan: as data, and as the lines that follow the summary's tables."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from .._engine.changes import Change, Steps
from .._engine.plan import Plan
from .._inventory.wording import count, join_truncated
from .._kube.objects import Obj
from .holdings import pool_changes, pool_moves, quota_changes
from .render import headline

_STOPPING = ("evict", "suspend", "drain")
_WIDTH = 110


def overview(plan: Plan, stages: Mapping[str, Steps], needed: Sequence[str] = ()) -> Obj:
    changes = [change for steps in stages.values() for change in steps.changes]
    pools = pool_changes(plan)
    quotas = quota_changes(plan, pools)
    return {
        "pools": pools,
        "quotas": [{**holder._asdict(), **row} for holder, rows in quotas.items() for row in rows],
        "nodes": pool_moves(plan),
        "lost_nodes": [change.ref.name for change in changes if change.ref.kind == "Node" and not change.write],
        "stopped_jobs": [
            _job(change) for change in changes if change.action in _STOPPING and change.ref.kind != "Node"
        ],
        "jobs_at_risk": plan.jobs_at_risk,
        "consents_needed": list(needed),
        "consents_given": sorted(set(plan.context.settings.allow)),
        "counts": _counts(changes),
        "stages": {name: headline(steps.changes) for name, steps in stages.items() if steps.changes},
    }


def _counts(changes: Sequence[Change]) -> Obj:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        counts[change.action][change.ref.kind] += 1
    return {action: dict(kinds) for action, kinds in counts.items()}


def _job(change: Change) -> str:
    """Name the job as its owner knows it. The change of a Workload has that name as its only key."""
    return next(iter(change.before or ())) if change.ref.kind == "Workload" else str(change.ref)


def verdict(data: Obj, with_kinds: bool = False) -> str:
    def part(action: str, kinds: dict[str, int]) -> str:
        detail = f" ({', '.join(count(number, kind) for kind, number in kinds.items())})" if with_kinds else ""
        return f"{sum(kinds.values())} to {action}{detail}"

    counts = ", ".join(part(*each) for each in data["counts"].items())
    return f"Plan: {counts}." if counts else "No changes. The cluster is as the inventory says."


def consequences(data: Obj, most: int = 5) -> list[str]:
    """Return a sentence for each kind of thing that needs a person's attention."""
    moves = defaultdict(list)
    for move in data["nodes"]:
        moves[move["before"] or "no pool", move["after"] or "no pool"].append(move["node"])
    lines = [
        f"Nodes that move from {before} to {after}: {join_truncated(names, most)}."
        for (before, after), names in sorted(moves.items())[:most]
    ]
    if len(moves) > most:
        lines.append(f"Nodes also move between {count(len(moves) - most, 'further pair')} of pools.")
    at_risk = {f"{each['kind']} {each['job']}": bool(each["evicted_at_once_by"]) for each in data["jobs_at_risk"]}
    named = {
        "Nodes that an autoscaler replaces or removes": data["lost_nodes"],
        "Jobs that lose their queue or are stopped": [job for job in data["stopped_jobs"] if job not in at_risk],
    }
    lines += [f"{title}: {join_truncated(names, most)}." for title, names in named.items() if names]
    if at_risk:
        at_once = sum(at_risk.values())
        lines.append(
            f"Jobs at risk: {at_once:,} at once and {len(at_risk) - at_once:,} later. The warnings or errors name them."
        )
    if data["counts"]:
        risks = "" if at_risk or any(named.values()) else "Jobs at risk: none. "
        given = f" Given: {', '.join(data['consents_given'])}." if data["consents_given"] else ""
        lines.append(f"{risks}Consents needed: {', '.join(data['consents_needed']) or 'none'}.{given}")
    return lines


def overview_lines(data: Obj) -> list[str]:
    sentences = (*consequences(data), verdict(data, with_kinds=True))
    return ["", *(line for each in sentences for line in textwrap.wrap(each, _WIDTH, subsequent_indent="    "))]
