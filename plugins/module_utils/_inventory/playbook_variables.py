"""The variables that no stage reads: those of the connection and of the other playbooks."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from .durations import Duration
from .fields import NUMBER_TEXT, AnyMapping, Boolean, Field, ListOf, MapOf, Number, Option, Text, as_structure
from .instants import Instant
from .kubernetes_fields import DNS_LABEL, NAME_IN_NAMESPACE, OBJECT_NAME
from .problems import Problems
from .shape import ANY_TEXT, Numbers, Shape, any_case


@dataclass
class ReadElsewhere(Field):
    """A variable that is not checked here, because the connection or another playbook reads it."""

    # What that reader accepts.
    like: Field | Shape

    def convert(self, value: Any, path: str, problems: Problems) -> None:
        return None

    def shape(self) -> Shape:
        return self.like if isinstance(self.like, Shape) else self.like.shape()


# Kubernetes grants no other lifetimes.
TOKEN_LIFETIME = Duration(600, 2**32)
IDLE_DURATION = Duration(600, 90 * 86_400)
PRICES = MapOf(OBJECT_NAME, Number(0, 10**9, whole=False))
REPORT_ROWS = Number(1, 100_000)


class _Nodes(Field):
    """A file's path, or the number and size of each pool's nodes."""

    _SIZE = r"[1-9][0-9]{0,3} *[xX*] *(0|[1-9][0-9]{0,2})"

    def __init__(self) -> None:
        self._counts = MapOf(DNS_LABEL, Text(self._bad_size, self._SIZE, "nodes times GPUs, such as 16x8"))

    def _bad_size(self, text: str) -> str | None:
        return (
            None if re.fullmatch(self._SIZE, text) else "is not a number of nodes and the GPUs of each, such as 16x8."
        )

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        if isinstance(sizes := as_structure(value), dict):
            texts = {pool: str(size) if isinstance(size, int) else size for pool, size in sizes.items()}
            return self._counts.convert(texts, path, problems)
        return Text().convert(value, path, problems)

    def shape(self) -> Shape:
        return replace(Text(summary="a path").shape() | self._counts.shape(), type="raw")


SIMULATION_FIELDS: dict[str, Field] = {
    "history": Text(),
    "nodes": _Nodes(),
    "against": Text(),
    "checkpoint": Duration(1, 365 * 86_400),
    "dest": Text(),
}
_SIMULATION = {
    "history": "The jobs that the playbook simulate plays: a CSV file, or the output of sacct.",
    "nodes": "Its nodes: a file of them, or counts by pool. By default those of the cluster.",
    "against": "A file of variables that replace the inventory's, for a second simulation beside the first.",
    "checkpoint": "How often jobs save their work. Unset, an evicted job starts from zero.",
    "dest": "Folder for its JSON and its page.",
}
# What other readers accept.
_KUBECONFIG = Shape("a path", "path", (ANY_TEXT,)) | replace(AnyMapping().shape(), summary="the content of one")
_TEXT_OR_NUMBER = Shape("text", "str", (ANY_TEXT,), numbers=(Numbers(),))
_ADDRESS = Shape(
    "an address such as https://example.com:9090", "str", (f"(?:{any_case(['http', 'https'])})://[^@\\s]+",)
)
_PERCENT = Shape("a percentage above 0", "raw", (rf"{NUMBER_TEXT}\s*%?",), numbers=(Numbers(0, 100),))
_METRIC_LABEL = Text(pattern="[A-Za-z_][A-Za-z0-9_]*", summary="a name of letters, digits and '_'")
_METRIC_PREFIX = Text(pattern="[A-Za-z_:][A-Za-z0-9_:]*", summary="a name of letters, digits, '_' and ':'")


CONNECTION_VARIABLES = {
    "kubeconfig": Option(ReadElsewhere(_KUBECONFIG), "Path or content of a kubeconfig."),
    "context": Option(ReadElsewhere(_TEXT_OR_NUMBER), "Context in the kubeconfig."),
    "validate_certs": Option(ReadElsewhere(Boolean()), "False sends the credentials to a server that is not verified."),
}
PLAYBOOK_VARIABLES = {
    "report_dir": Option(ReadElsewhere(Text()), "Folder for the files of the playbooks report and usage."),
    "report_rows": Option(
        ReadElsewhere(REPORT_ROWS), "Most rows of a table that the playbooks report and usage print."
    ),
    "explain_job": Option(
        ReadElsewhere(Text(pattern=NAME_IN_NAMESPACE, summary="a name or namespace/name")),
        "The job to explain, as name or namespace/name.",
    ),
    "explain_namespace": Option(ReadElsewhere(DNS_LABEL), "The namespace whose waiting jobs are explained."),
    "explain_limit": Option(ReadElsewhere(Number(1, 10_000)), "Most jobs to describe."),
    "usage_from": Option(ReadElsewhere(Instant()), "Where the period of the playbook usage begins."),
    "usage_until": Option(ReadElsewhere(Instant()), "Where it ends."),
    "prices": Option(ReadElsewhere(PRICES), "The price of one GPU-hour in each pool."),
    **{f"simulate_{key}": Option(ReadElsewhere(SIMULATION_FIELDS[key]), text) for key, text in _SIMULATION.items()},
    "token_team": Option(ReadElsewhere(DNS_LABEL), "The team that the kubeconfig playbook writes a file for."),
    "token_service_account": Option(ReadElsewhere(OBJECT_NAME), "Its account, if it has several."),
    "token_namespace": Option(ReadElsewhere(DNS_LABEL), "The account's namespace."),
    "token_lifetime": Option(ReadElsewhere(TOKEN_LIFETIME), "How long the token lasts."),
    "token_server": Option(ReadElsewhere(Text()), "The address at which the team reaches the API server."),
    "token_dest": Option(ReadElsewhere(Text()), "The file to write."),
    "prometheus_url": Option(ReadElsewhere(_ADDRESS), "The Prometheus that scrapes Kueue and the GPU exporters."),
    "prometheus_token": Option(ReadElsewhere(_TEXT_OR_NUMBER), "A bearer token for it."),
    "prometheus_username": Option(ReadElsewhere(Text()), "A user for basic authentication."),
    "prometheus_password": Option(ReadElsewhere(Text()), "That user's password."),
    "prometheus_tenant": Option(
        ReadElsewhere(Text(pattern="[!-~]+", summary="one word")), "The tenant, for Mimir or Cortex."
    ),
    "prometheus_ca_cert": Option(ReadElsewhere(Text()), "Path of the CA that signed its certificate."),
    "prometheus_validate_certs": Option(ReadElsewhere(Boolean()), "Whether its certificate is verified."),
    "prometheus_labels": Option(ReadElsewhere(MapOf(_METRIC_LABEL, Text())), "Labels that pick this cluster's series."),
    "prometheus_metric_prefixes": Option(
        ReadElsewhere(ListOf(_METRIC_PREFIX, words=True, most=8)), "Further prefixes of metric names."
    ),
    "prometheus_timeout": Option(ReadElsewhere(Number(1, 3600)), "Seconds that each query may take."),
    "idle_window": Option(ReadElsewhere(IDLE_DURATION), "The time over which utilisation is averaged."),
    "idle_threshold": Option(ReadElsewhere(_PERCENT), "The utilisation below which a GPU is idle."),
    "idle_min_age": Option(ReadElsewhere(IDLE_DURATION), "The age from which a pod is judged."),
    "idle_namespaces": Option(ReadElsewhere(ListOf(DNS_LABEL, words=True)), "The namespaces to look at."),
    "import_src": Option(ReadElsewhere(ListOf(Text())), "Files and folders that the import playbook reads."),
    "import_dest": Option(ReadElsewhere(Text()), "The file or folder that it writes to."),
    "import_overwrite": Option(ReadElsewhere(Boolean()), "Whether it may replace a different file."),
}
