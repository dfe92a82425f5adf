"""What a plan says of the reservations, and its record of those that are in force."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

from ..._engine.context import Context
from ..._inventory.instants import format_instant
from ..._inventory.settings import Portion, Reservation, Settings
from ..._inventory.wording import join_truncated, table
from ..._kube.kueue_api import flavor_names
from ..._kube.names import ACCEPTED_RESERVATIONS_ANNOTATION, RESERVATIONS_ANNOTATION, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, digest, labels_of, with_metadata
from ..._model.maintenance import closing_time
from ..._model.pool_record import RECORD


def _in_force(settings: Settings) -> list[str]:
    def start(each: Reservation) -> datetime:
        return closing_time(each, None) if each.maintenance else each.start

    return sorted(
        each.name for each in settings.reservations if settings.now and start(each) <= settings.now < each.until
    )


def _digest(each: Reservation) -> str:
    def of(parts: dict[str, Portion]) -> Obj:
        return {name: [str(part.quantity), str(part.percent), of(part.by_resource)] for name, part in parts.items()}

    return digest([each.name, each.team, str(each.start), str(each.until), of(each.quota), *each.taken_from])[:8]


def with_reservation_record(settings: Settings, record: Obj) -> Obj:
    """Add to the record of the pools, which a run writes last, what it has applied and found possible."""
    entries = {
        RESERVATIONS_ANNOTATION: ",".join(_in_force(settings)),
        ACCEPTED_RESERVATIONS_ANNOTATION: ",".join(
            sorted(_digest(each) for each in settings.reservations if each.team)
        ),
    }
    given = {key: text for key, text in entries.items() if text}
    return with_metadata(record, "annotations", given) if given else record


def _recorded(live: Objects, key: str) -> list[str]:
    return list(filter(None, (dig(live.get(RECORD), "metadata", "annotations", key) or "").split(",")))


def accepted_reservations(context: Context) -> set[str]:
    """Return the names of the reservations that an earlier run has accepted as they are."""
    recorded = _recorded(context.cluster.objects, ACCEPTED_RESERVATIONS_ANNOTATION)
    return {each.name for each in context.settings.reservations if _digest(each) in recorded}


def before_the_boundary(settings: Settings, live: Objects) -> Settings | None:
    """Return the settings with the reservations that the last run applied, or None if they are today's."""
    applied = _recorded(live, RESERVATIONS_ANNOTATION)
    if not settings.now or applied == _in_force(settings):
        return None
    always = datetime.max.replace(tzinfo=UTC)
    kept = [replace(each, start=settings.now, until=always) for each in settings.reservations if each.name in applied]
    return replace(settings, reservations=kept)


def next_boundary(settings: Settings) -> tuple[datetime, str] | None:
    """Return when the reservations next need a run, and what happens then."""
    events: dict[datetime, list[str]] = defaultdict(list)
    for each in sorted(settings.reservations, key=lambda each: each.name):
        events[each.start].append(f"{each.name} begins")
        events[each.until].append(f"{each.name} ends")
        if each.maintenance:
            closing = {closing_time(each, queue) for team in settings.teams for queue in team.all_queues}
            for time in closing - {each.start}:
                events[time].append(f"queues close for {each.name}")
    first = min((time for time in events if settings.now and time > settings.now), default=None)
    return (first, join_truncated(events[first])) if first else None


def reservation_lines(settings: Settings) -> list[str]:
    if not (settings.reservations and (now := settings.now)):
        return []
    coming = sorted(
        (each for each in settings.reservations if each.until > now), key=lambda each: (each.start, each.name)
    )
    rows = [
        (each.name, _purpose(each), *map(format_instant, (each.start, each.until)), _state(each, now))
        for each in coming
    ]
    lines = table(("RESERVATION", "FOR", "FROM", "UNTIL", "NOW"), rows) or [""]
    at = f"This plan is as at {format_instant(now)}, by gpufleet_now. " if "now" in settings.given else ""
    if boundary := next_boundary(settings):
        when = format_instant(boundary[0])
        how = "The next scheduled run applies it." if settings.cron_job else "It takes a run of site.yml."
        return [*lines, f"{at}Next boundary: {when}, when {boundary[1]}. {how}"]
    return [*lines, f"{at}Every reservation is over."]


def _purpose(each: Reservation) -> str:
    return f"{each.team or 'maintenance'} in {join_truncated(each.pools)}"


def _state(each: Reservation, now: datetime) -> str:
    if each.holds_at(now):
        return "in force"
    return "closing" if each.maintenance and closing_time(each, None) <= now else "ahead"


def check_maintenance(context: Context, after: Objects) -> None:
    """Report what a window that is not over yet cannot close."""
    settings = context.settings
    for each in (
        each for each in settings.reservations if each.maintenance and settings.now and each.until > settings.now
    ):
        if context.kueue.ignores("pods"):
            cause = "needs a quota of pods, which resources.excludeResourcePrefixes in Kueue's configuration hides."
            context.problems.error(f"{each.path}.maintenance", cause)
        queues = (queue for team in settings.teams for queue in team.all_queues)
        if long := [queue.key for queue in queues if (queue.max_runtime or 0) > each.lead_time]:
            context.problems.warn(
                f"Jobs of {join_truncated(long)} can run into the maintenance {each.name}, as their max_runtime is "
                "longer than its lead_time."
            )
        others = (queue for queue in after.of("ClusterQueue") if TEAM_LABEL not in labels_of(queue))
        if names := sorted(Ref.of(queue).name for queue in others if flavor_names(queue) & set(each.maintenance)):
            context.problems.warn(
                f"The maintenance {each.name} does not close {join_truncated(names)}, which are no team's queues. "
                "Give them the stopPolicy Hold meanwhile."
            )
