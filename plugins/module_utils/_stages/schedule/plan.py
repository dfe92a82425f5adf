"""Plans the CronJob with all that it needs, and which idle jobs give way."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._cluster.reader import LIMITS_AND_POOL_RECORD, our_objects
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._engine.stage_reader import StageReader
from ..._idle.options import read_options
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._inventory.wording import join_truncated
from ..._kube.client import ignoring_forbidden
from ..._kube.failure import Failure
from ..._kube.kinds import kind_info
from ..._kube.names import SCHEDULE_NAME, SYSTEM_NAMESPACE
from ..._kube.objects import Obj, Objects, Ref, digest, labels_of, new_object, with_stage_labels
from ..._kube.selectors import selector_matches
from ..._model.idle_stops import STOPS
from ..._model.schedule_record import SCHEDULE_RECORD, schedule_record, schedule_trouble
from ..._model.scheduling.workload import Workload
from ..._policy.validating import BINDING, POLICY
from .cron_job import cron_job
from .idle_jobs import IdleFacts, giving_way, idle_options, limited_queues, read_idle_jobs
from .rights import plan_account
from .stored import CA_KEY, StoredSettings

VARIABLE = "gpufleet_schedule"
SECRET = Ref("Secret", SYSTEM_NAMESPACE, SCHEDULE_NAME)
_OF_RIGHTS = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", POLICY, BINDING)
LISTED_KINDS = tuple(map(kind_info, ("CronJob", *_OF_RIGHTS)))
_MOST_BYTES = 10**6


@dataclass(frozen=True)
class ScheduleFacts:
    idle: IdleFacts = field(default_factory=IdleFacts)
    prometheus_ca: bytes = b""
    lacks_secret: bool = False


@dataclass
class SchedulePlan(Desired):
    # It is not among the objects, as it is neither read nor shown.
    secret: Obj | None = None
    giving_way: Sequence[Workload] = ()


def read_schedule(reader: StageReader) -> ScheduleFacts:
    settings, ca, lacks_secret = reader.settings, b"", False
    reader.list_all(LIMITS_AND_POOL_RECORD)
    # The record is written first and removed last, so without it there is nothing else.
    if SCHEDULE_RECORD in reader.cluster.objects and not settings.is_scheduled:
        reader.list_all(our_objects(LISTED_KINDS))
        with ignoring_forbidden():
            lacks_secret = not reader.client.exists(kind_info("Secret").path(SECRET.namespace, SECRET.name))
    if reader.uninstalling:
        return ScheduleFacts()
    if settings.cron_job and not settings.is_scheduled and (path := settings.prometheus.get("prometheus_ca_cert")):
        try:
            ca = Path(str(path)).read_bytes()
        except OSError as error:
            reader.problems.error("gpufleet_prometheus_ca_cert", f"cannot read {path}: {error.strerror}.")
    return ScheduleFacts(read_idle_jobs(reader), ca, lacks_secret)


def check_max_idle(settings: Settings, problems: Problems) -> Settings:
    if limited_queues(settings):
        faults = Problems()
        try:
            read_options(idle_options(settings), faults)
        except Failure:
            problems.errors += faults.errors
    return settings


def plan_schedule(context: Context, facts: ScheduleFacts | None, after: Objects) -> SchedulePlan:
    settings, live, facts, plan = context.settings, context.cluster.objects, facts or ScheduleFacts(), SchedulePlan()
    if not context.problems.errors:
        plan.giving_way = giving_way(context, facts.idle, after)
    if settings.is_scheduled:
        return plan
    _check(context, after)
    if limited_queues(settings):
        plan.objects.append(new_object(STOPS.kind, STOPS.name, STOPS.namespace))
    if schedule := settings.cron_job:
        stored = StoredSettings.of(settings)
        plan.secret = _secret(stored, facts.prometheus_ca, context.problems)
        plan.objects += [schedule_record(schedule.every), *plan_account(context)]
        plan.objects.append(cron_job(schedule, digest([stored.id, facts.prometheus_ca.hex()])))
        context.problems.warnings += schedule_trouble(live.get(SCHEDULE_RECORD), context.cluster.read_at)
    # Even without pruning, as a CronJob that stayed would have outdated settings.
    plan.pruned = prunable_objects(live, plan.objects, "schedule")
    return plan


def plan_schedule_removal(context: Context, facts: ScheduleFacts, objects: Objects) -> SchedulePlan:
    return SchedulePlan(pruned=prunable_objects(objects, [], "schedule"))


def _secret(stored: StoredSettings, ca: bytes, problems: Problems) -> Obj:
    files = {**{name: text.encode() for name, text in stored.files().items()}, CA_KEY: ca}
    if (size := sum(map(len, files.values()))) > _MOST_BYTES:
        problems.error(VARIABLE, f"the settings take {size:,} bytes, and a Secret holds {_MOST_BYTES:,}. Use external.")
    data = {name: base64.b64encode(content).decode() for name, content in files.items()}
    return with_stage_labels(new_object(SECRET.kind, SECRET.name, SECRET.namespace, data=data), "schedule")


def _check(context: Context, after: Objects) -> None:
    settings, problems = context.settings, context.problems
    if not (settings.schedule or problems.has_error_at(VARIABLE)) and (rules := list(_timed_rules(settings))):
        problems.error(
            VARIABLE,
            f"is required, as nothing else makes {join_truncated(rules)} take effect on time. Set it to "
            "{image: <the collection's image>} for a CronJob in the cluster, or to `external` if AWX or cron runs "
            "site.yml.",
        )
    if (settings.cron_job or limited_queues(settings)) and SYSTEM_NAMESPACE not in after.names("Namespace"):
        problems.error(VARIABLE, f"needs the namespace {SYSTEM_NAMESPACE}. Run the role queues first.")
    config = context.kueue.config or {}
    if settings.cron_job and config.get("manageJobsWithoutQueueName"):
        own = after.get(Ref("Namespace", "", SYSTEM_NAMESPACE))
        labels = {**(labels_of(own) if own else {}), "kubernetes.io/metadata.name": SYSTEM_NAMESPACE}
        if selector_matches(config.get("managedJobsNamespaceSelector") or {}, labels):
            problems.error(
                VARIABLE,
                "would never run, as Kueue suspends jobs that name no queue. Leave the namespace "
                f"{SYSTEM_NAMESPACE} out of Kueue's managedJobsNamespaceSelector.",
            )
    if limited_queues(settings):
        unseen = settings.workers or [pool.name for pool in settings.pools if pool.scheduler != "kueue"]
        if unseen:
            problems.warn(f"max_idle stops no job in {join_truncated(unseen)}, whose pods this Kueue does not run.")


def _timed_rules(settings: Settings) -> Iterator[str]:
    yield from (f"the reservation {r.name}" for r in settings.reservations if settings.now and r.until > settings.now)
    for team in settings.teams:
        if team.budget and team.budget.when_spent != "warn":
            yield f"the budget of {team.name}"
        if any(queue.max_idle for queue in team.all_queues):
            yield f"the max_idle of {team.name}"
