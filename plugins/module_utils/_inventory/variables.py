"""Every `gpufleet_*` variable: its shape and its meaning."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from .._kube.limits import MAX_POOLS, MAX_TEAMS
from .._kube.objects import Obj
from .._kube.version import OLDEST_KUEUE, Version
from .._stages.autoscaling.variables import AUTOSCALE, NODE_OVERLAYS
from .._stages.kai.variables import KAI_VARIABLES, SHARD
from .fields import (
    NUMBER_TEXT,
    AnyMapping,
    Boolean,
    Choice,
    Field,
    Invalid,
    ListOf,
    MapOf,
    Number,
    Option,
    Record,
    Text,
    as_boolean,
    as_number,
    as_structure,
    boolean_shape,
    describe,
    trimmed,
)
from .kubernetes_fields import (
    DNS_LABEL,
    LABEL_KEY,
    LABELS,
    NAME_IN_LABEL,
    OBJECT_NAME,
    QUANTITY_SHAPE,
    TAINT,
    Amount,
    Resources,
    Selector,
    bad_dns_label,
    bad_subdomain,
    read_amount,
)
from .problems import Problems
from .settings import (
    Members,
    NamespaceLimits,
    PoolSettings,
    Portion,
    PriorityClass,
    QueueNamespace,
    Team,
    WrittenObject,
    WrittenQueue,
)
from .shape import ANY_TEXT, Numbers, Shape, any_case

PREFIX = "gpufleet_"
RISKS = ("overcommit", "shrink", "drain", "replace", "adopt", "node_replacement")
_ROLE_PATTERN = r"[A-Za-z0-9][A-Za-z0-9:._-]{0,200}"
ADMISSION_MODE = Choice(("deny", "warn", "audit", "disabled"), booleans={False: "disabled"})


class PortionField(Field):
    """A quantity, a percentage, or a mapping of resource to either."""

    def __init__(self, nested: bool = False) -> None:
        self.nested = nested

    def convert(self, value: Any, place: str, problems: Problems) -> Portion:
        value = as_structure(value)
        if isinstance(value, dict) and not self.nested:
            return Portion(place, by_resource=MapOf(LABEL_KEY, PortionField(True)).convert(value, place, problems))
        if isinstance(value, str) and trimmed(value).endswith("%"):
            percent = as_number(trimmed(value)[:-1])
            if not 0 <= percent <= 100:
                raise Invalid(f"must be from 0% to 100%, not {describe(value)}.")
            return Portion(place, percent=percent)
        read_amount("", value)
        return Portion(place, quantity=value)

    def shape(self) -> Shape:
        portion = QUANTITY_SHAPE | Shape("a percentage", "raw", (rf"{NUMBER_TEXT}\s*%",))
        if self.nested:
            return portion
        by_resource = MapOf(LABEL_KEY, PortionField(True)).shape()
        return portion | replace(by_resource, summary="a mapping of resource to either")


class SwitchOr(Field):
    """True, false, or something finer. The numbers 0 and 1 are never a switch here."""

    def __init__(self, finer: Field) -> None:
        self.finer = finer

    def convert(self, value: Any, place: str, problems: Problems) -> Any:
        switch = None if trimmed(str(value)).isdigit() else as_boolean(value)
        return self.finer.convert(value, place, problems) if switch is None else switch

    def shape(self) -> Shape:
        switch = Boolean().shape()
        words = tuple(f"(?![01])(?:{text})" for text in switch.texts)
        return replace(switch, numbers=(), texts=words) | self.finer.shape()


class PerPool(MapOf):
    def convert(self, value: Any, place: str, problems: Problems) -> dict[str, Any]:
        if not isinstance(as_structure(value), dict):
            raise Invalid(f"must name the pool, as in {{h100: 8}}, not {describe(value)}.")
        return super().convert(value, place, problems)

    def shape(self) -> Shape:
        return replace(super().shape(), summary=f"a mapping of pool to {self.value.shape().summary}")


class ExcludedNodes(Selector):
    def convert(self, value: Any, place: str, problems: Problems) -> Any:
        if as_boolean(value) is True:
            raise Invalid("must be a label selector, or false to exclude no node.")
        selector: Obj | bool | None = False if as_boolean(value) is False else super().convert(value, place, problems)
        return selector

    def shape(self) -> Shape:
        return super().shape() | boolean_shape(False)


class KueueVersion(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> Version:
        text = trimmed(str(value)).lower()
        version = Version.parse(text) if re.fullmatch(r"v?[0-9.]+", text) else None
        if not version or version.patch is None:
            raise Invalid(f"{describe(value)} is not a release. Give all three numbers, as in v0.19.2.")
        if version.series < OLDEST_KUEUE:
            raise Invalid(f"{version} is older than {Version(*OLDEST_KUEUE)}, the oldest supported Kueue.")
        return version

    def shape(self) -> Shape:
        return Shape("a release with all three numbers, such as v0.19.2", "str", (r"[Vv]?[0-9]+\.[0-9]+\.[0-9]+",))


class Checksum(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> str:
        match = re.fullmatch(r"(?:sha256:|sha512:)?([0-9a-f]{64}|[0-9a-f]{128})", trimmed(str(value)).lower())
        if not match:
            raise Invalid(f"{describe(value)} is not a checksum. Write sha256: and 64 hexadecimal digits.")
        return f"sha{len(match[1]) * 4}:{match[1]}"

    def shape(self) -> Shape:
        pattern = f"(?:{any_case(['sha256:', 'sha512:'])})?(?:[0-9A-Fa-f]{{64}}){{1,2}}"
        return Shape("sha256: or sha512: and a hexadecimal digest", "str", (pattern,))


class Lifetime(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> int:
        match = re.fullmatch(r"([0-9]{1,9}) ?([smhd])", trimmed(str(value)).lower())
        if not match:
            raise Invalid(f"{describe(value)} is not a duration such as 90m, 8h or 7d.")
        seconds = int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[match[2]]
        if not 600 <= seconds <= 2**32:
            raise Invalid(f"{describe(value)} is out of range: Kubernetes grants from 10 minutes to 136 years.")
        return seconds

    def shape(self) -> Shape:
        return Shape("a duration such as 90m, 8h or 7d", "str", ("[0-9]{1,9} ?[SsMmHhDd]",))


@dataclass
class ReadElsewhere(Field):
    """Not checked here: the connection or another playbook reads it."""

    # What that reader accepts.
    like: Field | Shape

    def convert(self, value: Any, place: str, problems: Problems) -> None:
        return None

    def shape(self) -> Shape:
        return self.like if isinstance(self.like, Shape) else self.like.shape()


def _bad_service_account(text: str) -> str | None:
    namespace, slash, name = text.rpartition("/")
    if text.startswith("system:serviceaccount:"):
        return "is a user name. Write namespace/name, or list it under users."
    return bad_subdomain(name) or (bad_dns_label(namespace) if slash else None)


def _bad_role_name(text: str) -> str | None:
    return None if re.fullmatch(_ROLE_PATTERN, text) else "is not the name of a ClusterRole."


_IN_NAMESPACE = f"(?:{DNS_LABEL.pattern}/)?{OBJECT_NAME.pattern}"
_SERVICE_ACCOUNT = Text(_bad_service_account, _IN_NAMESPACE, "a name or namespace/name")
_ROLE_NAME = Text(_bad_role_name, _ROLE_PATTERN, "the name of a ClusterRole")

# What other readers accept.
_KUBECONFIG = Shape("a path", "path", (ANY_TEXT,)) | replace(AnyMapping().shape(), summary="the content of one")
_TEXT_OR_NUMBER = Shape("text", "str", (ANY_TEXT,), numbers=(Numbers(),))
_ADDRESS = Shape(
    "an address such as https://example.com:9090", "str", (f"(?:{any_case(['http', 'https'])})://[^@\\s]+",)
)
_DURATION = Shape("a duration such as 30m, 1h30m or 7d", "str", ("(?:[0-9][0-9. ]*[WwDdHhMmSs] *)+",))
_PERCENT = Shape("a percentage above 0", "raw", (rf"{NUMBER_TEXT}\s*%?",), numbers=(Numbers(0, 100),))
_METRIC_LABEL = Text(pattern="[A-Za-z_][A-Za-z0-9_]*", summary="a name of letters, digits and '_'")
_METRIC_PREFIX = Text(pattern="[A-Za-z_:][A-Za-z0-9_:]*", summary="a name of letters, digits, '_' and ':'")

_POOL = Record(
    {
        "name": Option(DNS_LABEL, "Name of the pool and of its flavor.", required=True),
        "selector": Option(
            Selector(), "Its nodes. Without one, the entry configures the discovered pool of that name."
        ),
        "taint": Option(Boolean(), "Keep unqueued pods off its nodes. The flavor carries the toleration."),
        "taints": Option(ListOf(TAINT), "Further taints for its nodes, which the flavor tolerates too."),
        "tolerate": Option(ListOf(LABEL_KEY, words=True), "Keys of other people's taints that its jobs may ignore."),
        "labels": Option(LABELS, "Further labels for its nodes."),
        "topology": Option(ListOf(LABEL_KEY, words=True), "Node labels for topology-aware scheduling, widest first."),
        "reserve": Option(Resources(), "Kept out of quota on each node, on top of DaemonSet requests."),
        "scheduler": Option(Choice(("kueue", "kai")), "Who keeps its quota."),
        "shard": Option(SHARD, "How KAI schedules it."),
        "autoscale": Option(AUTOSCALE, "Its nodes come and go, and its quota follows from their declared maximum."),
    },
    PoolSettings,
    placed=True,
)

_CAPS = SwitchOr(PerPool(Text(), SwitchOr(PortionField())))

_MEMBERS = Record(
    {
        "users": Option(ListOf(Text()), "User names, as the cluster authenticates them."),
        "groups": Option(ListOf(Text()), "Group names."),
        "service_accounts": Option(
            ListOf(_SERVICE_ACCOUNT, words=True),
            "A name is created in each of the team's namespaces. `namespace/name` is an account that exists elsewhere.",
        ),
        "cluster_roles": Option(ListOf(_ROLE_NAME), "Further ClusterRoles for them there, such as edit."),
    },
    Members,
)

_LIMITS = Record(
    {
        "objects": Option(
            MapOf(OBJECT_NAME, Number(0, 2**31 - 1)), "Most objects of each resource, such as jobs or secrets."
        ),
        "storage": Option(Amount("storage"), "Most storage that its PersistentVolumeClaims may request in all."),
        "default_requests": Option(Resources(), "Requests for containers that state none."),
    },
    NamespaceLimits,
)

_TEAM = Record(
    {
        "name": Option(DNS_LABEL, "Name of the team and of its queues.", required=True),
        "namespaces": Option(ListOf(DNS_LABEL, words=True), "Its namespaces. By default one, named after the team."),
        "quota": Option(PerPool(Text(), PortionField()), "What it is owed in each pool."),
        "share": Option(Number(0, 10**6, whole=False), "Its weight in what fixed quotas leave over."),
        "borrow": Option(_CAPS, "Whether it may use idle quota of others, or how much in each pool."),
        "lend": Option(_CAPS, "Whether others may use its idle quota, or how much in each pool."),
        "reclaim": Option(
            Choice(("any", "lower_priority", "never"), booleans={True: "any", False: "never"}),
            "Which borrowers are evicted when it needs its quota back.",
        ),
        "preempt_lower_priority": Option(Boolean(), "Let its jobs evict its own jobs of lower priority."),
        "default_queue": Option(Boolean(), "Queue unlabelled work instead of refusing it."),
        "admission_mode": Option(ADMISSION_MODE, "Its own mode, in place of gpufleet_admission_mode."),
        "members": Option(_MEMBERS, "Who may submit and watch jobs in its namespaces."),
        "limits": Option(_LIMITS, "Limits for each of its namespaces, on what Kueue does not count."),
    },
    Team,
    shorthand="name",
    placed=True,
)

_PRIORITY_CLASS = Record(
    {
        "name": Option(NAME_IN_LABEL, "Name of the WorkloadPriorityClass.", required=True),
        "value": Option(Number(-(2**31), 2**31 - 1), "Higher goes first.", required=True),
        "description": Option(Text(), "When to use it."),
    },
    PriorityClass,
    placed=True,
)

_WRITTEN = Record(
    {
        "name": Option(OBJECT_NAME, "Name of the object.", required=True),
        "spec": Option(AnyMapping(), "Its whole spec."),
    },
    WrittenObject,
    shorthand="name",
    placed=True,
)

_QUEUE_NAMESPACE = Record(
    {
        "name": Option(DNS_LABEL, "The namespace.", required=True),
        "local_queue": Option(NAME_IN_LABEL, "Name of its LocalQueue. By default the ClusterQueue's."),
        "spec": Option(AnyMapping(), "Further fields of that LocalQueue, such as fairSharing."),
    },
    QueueNamespace,
    shorthand="name",
    placed=True,
)

_QUEUE = Record(
    {
        "name": Option(OBJECT_NAME, "Name of the ClusterQueue.", required=True),
        "spec": Option(AnyMapping(), "A whole ClusterQueueSpec, in either API version.", required=True),
        "namespaces": Option(ListOf(_QUEUE_NAMESPACE, words=True), "Namespaces that get a LocalQueue for it."),
    },
    WrittenQueue,
    placed=True,
)

VARIABLES = {
    PREFIX + name: option
    for name, option in {
        "kubeconfig": Option(ReadElsewhere(_KUBECONFIG), "Path or content of a kubeconfig."),
        "context": Option(ReadElsewhere(_TEXT_OR_NUMBER), "Context in the kubeconfig."),
        "kueue_install": Option(Choice(("manifest", "helm", "external")), "How Kueue is installed."),
        "kueue_version": Option(KueueVersion(), "The release of Kueue. Unset keeps what is installed."),
        "kueue_manifest": Option(Text(), "Path or URL of the release manifest."),
        "kueue_checksum": Option(Checksum(), "Checksum of the release manifest."),
        "kueue_config": Option(AnyMapping(), "Merged over the release's controller Configuration."),
        "kueue_prometheus": Option(Boolean(), "Install the release's ServiceMonitor."),
        "kueue_prometheus_manifest": Option(Text(), "Path or URL of prometheus.yaml, if not beside the manifest."),
        "kueue_visibility_apf": Option(Boolean(), "Install flow control for the visibility API."),
        "kueue_visibility_apf_manifest": Option(
            Text(), "Path or URL of visibility-apf.yaml, if not beside the manifest."
        ),
        "kueue_chart": Option(Text(), "Reference or path of the Helm chart."),
        "kueue_helm_values": Option(AnyMapping(), "Further values for the chart."),
        "kueue_helm_binary": Option(Text(), "Name or path of the helm program."),
        "kueue_delete_crds": Option(Boolean(), "Whether the uninstall playbook deletes Kueue's CRDs too."),
        "pools": Option(ListOf(_POOL, most=MAX_POOLS), "Declared pools. Other nodes are pooled by discovery."),
        "exclude_nodes": Option(ExcludedNodes(), "Nodes that join no pool, besides tainted control-plane nodes."),
        "capacity": Option(Choice(("installed", "healthy")), "Which devices count toward quota."),
        "teams": Option(ListOf(_TEAM, words=True, most=MAX_TEAMS), "The teams and what each is owed."),
        "priority_classes": Option(ListOf(_PRIORITY_CLASS), "Priorities that jobs can name."),
        "topologies": Option(ListOf(_WRITTEN), "Hand-written topologies."),
        "resource_flavors": Option(ListOf(_WRITTEN), "Hand-written flavors."),
        "cohorts": Option(ListOf(_WRITTEN), "Hand-written cohorts."),
        "cluster_queues": Option(ListOf(_QUEUE, most=MAX_TEAMS), "Hand-written queues."),
        "admission_mode": Option(ADMISSION_MODE, "What happens to work that breaks a policy."),
        "admission_exempt_users": Option(ListOf(Text()), "Users and service accounts that no policy applies to."),
        "admission_check_node_size": Option(Boolean(), "Refuse pods that are larger than any node of today."),
        **KAI_VARIABLES,
        "node_overlays": Option(NODE_OVERLAYS, "Prices and capacity that Karpenter reckons with."),
        "wait": Option(Boolean(), "Wait until everything is usable."),
        "wait_timeout": Option(Number(1, 86_400), "Seconds that each wait may take."),
        "prune": Option(Boolean(), "Remove what an earlier run made and the inventory no longer lists."),
        "require_plan": Option(Boolean(), "Make only the changes that the artifact kueue_plan lists."),
        "report_dir": Option(ReadElsewhere(Text()), "Folder for the report's HTML, JSON and text files."),
        "report_rows": Option(ReadElsewhere(Number(1, 100_000)), "Most team rows and warnings that the report prints."),
        "explain_job": Option(
            ReadElsewhere(Text(pattern=_IN_NAMESPACE, summary="a name or namespace/name")),
            "The job to explain, as name or namespace/name.",
        ),
        "explain_namespace": Option(ReadElsewhere(DNS_LABEL), "The namespace whose waiting jobs are explained."),
        "explain_limit": Option(ReadElsewhere(Number(1, 10_000)), "Most jobs to describe."),
        "token_team": Option(ReadElsewhere(DNS_LABEL), "The team that the kubeconfig playbook writes a file for."),
        "token_service_account": Option(ReadElsewhere(OBJECT_NAME), "Its account, if it has several."),
        "token_namespace": Option(ReadElsewhere(DNS_LABEL), "The account's namespace."),
        "token_lifetime": Option(ReadElsewhere(Lifetime()), "How long the token lasts."),
        "token_server": Option(ReadElsewhere(Text()), "The address at which the team reaches the API server."),
        "token_dest": Option(ReadElsewhere(Text()), "The file to write."),
        "prometheus_url": Option(ReadElsewhere(_ADDRESS), "The Prometheus that the idle playbook asks."),
        "prometheus_token": Option(ReadElsewhere(_TEXT_OR_NUMBER), "A bearer token for it."),
        "prometheus_username": Option(ReadElsewhere(Text()), "A user for basic authentication."),
        "prometheus_password": Option(ReadElsewhere(Text()), "That user's password."),
        "prometheus_ca_cert": Option(ReadElsewhere(Text()), "Path of the CA that signed its certificate."),
        "prometheus_validate_certs": Option(ReadElsewhere(Boolean()), "Whether its certificate is verified."),
        "prometheus_labels": Option(
            ReadElsewhere(MapOf(_METRIC_LABEL, Text())), "Labels that pick this cluster's series."
        ),
        "prometheus_metric_prefixes": Option(
            ReadElsewhere(ListOf(_METRIC_PREFIX, words=True, most=8)), "Further prefixes of metric names."
        ),
        "prometheus_timeout": Option(ReadElsewhere(Number(1, 3600)), "Seconds that each query may take."),
        "idle_window": Option(ReadElsewhere(_DURATION), "The time over which utilisation is averaged."),
        "idle_threshold": Option(ReadElsewhere(_PERCENT), "The utilisation below which a GPU is idle."),
        "idle_min_age": Option(ReadElsewhere(_DURATION), "The age from which a pod is judged."),
        "idle_namespaces": Option(ReadElsewhere(ListOf(DNS_LABEL, words=True)), "The namespaces to look at."),
        "import_src": Option(ReadElsewhere(ListOf(Text())), "Files and folders that the import playbook reads."),
        "import_dest": Option(ReadElsewhere(Text()), "The file or folder that it writes to."),
        "import_overwrite": Option(ReadElsewhere(Boolean()), "Whether it may replace a different file."),
        "allow": Option(ListOf(Choice(RISKS), words=True), "Consent for one kind of risk each."),
    }.items()
}
