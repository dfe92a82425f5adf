"""The fields that Exostellar documents for ExoNodeClass and ExoNodePool."""

from __future__ import annotations

import re
from typing import Any

from ..._inventory.autoscale_settings import Exostellar
from ..._inventory.fields import AnyMapping, Boolean, ListOf, MapOf, Number, Option, Record, Text
from ..._inventory.kubernetes_fields import DNS_LABEL
from ..._kube.objects import Obj


def camel_case(**fields: Any) -> Obj:
    """Spell a record's keys as the API does."""
    return {re.sub(r"_(.)", lambda match: match[1].upper(), key): value for key, value in fields.items()}


def _form(pattern: str, example: str) -> Text:
    cause = f"does not have the form of {example}."
    return Text(lambda text: None if re.fullmatch(pattern, text) else cause, pattern, f"text like {example}")


def _exostellar(
    workload_optimizer: bool,
    infrastructure_optimizer: bool,
    resources: Obj | None = None,
    namespace: str | None = None,
    **node_class: Any,
) -> Exostellar:
    return Exostellar(
        camel_case(**node_class), workload_optimizer, infrastructure_optimizer, resources or {}, namespace
    )


_TAGS = MapOf(Text(), Text(), empty="")
_GIGABYTES = Number(1, 65_536)
_PROFILE = Option(Text(), "Its IAM instance profile.")
_FAMILIES = ListOf(_form(r"[a-z][a-z0-9-]*(\.[a-z0-9-]+)?:[0-9]{1,4}", "m5:0, a family and its priority"), words=True)
_TAG_TERM = Option(_TAGS, "Tags that must all match. The value * matches any.")

_SUBNET = Record(
    {"id": Option(_form(r"subnet-[0-9a-z]+", "subnet-0a1b2c"), "A subnet's id."), "tags": _TAG_TERM},
    shorthand="id",
)
_SECURITY_GROUP = Record(
    {
        "id": Option(_form(r"sg-[0-9a-z]+", "sg-0a1b2c"), "A security group's id."),
        "name": Option(Text(), "Its name."),
        "tags": _TAG_TERM,
    },
    shorthand="id",
)
_CONTROLLER = Record(
    {
        "instance_profile": _PROFILE,
        "instance_type": Option(_form(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", "c5.large"), "Its EC2 instance type."),
        "volume_size_gb": Option(_GIGABYTES, "Size of its volume."),
        "tags": Option(_TAGS, "Its EC2 tags."),
    },
    camel_case,
)
_WORKER = Record(
    {
        "instance_profile": _PROFILE,
        "instance_types": Option(_FAMILIES, "On-demand families, each as family:priority."),
        "spot_types": Option(_FAMILIES, "Spot families, each as family:priority."),
        "tags": Option(_TAGS, "Their EC2 tags."),
    },
    camel_case,
)
_XCOMPUTE = Record(
    {
        "version": Option(
            _form(r"[a-z]+-[0-9]+\.[0-9]+\.[0-9]+[-+.\w]*", "xspot-3.2.2"), "The release.", required=True
        ),
        "node_image_name": Option(Text(), "An image on the management server.", required=True),
        "node_volume_size_gb": Option(_GIGABYTES, "Size of a node's volume."),
        "log_path": Option(_form(r"/.*", "/var/log/x, an absolute path"), "A path on the management server."),
        "enable_balloon": Option(Boolean(), "Memory ballooning."),
        "enable_hyperthreading": Option(Boolean(), "Hyperthreading."),
        "max_controllers": Option(Number(1, 10_000), "Most controllers of the profile."),
        "prefix_count": Option(Number(0, 10_000), "Used in the names of virtual machines."),
        "tags": Option(_TAGS, "EC2 tags of controllers and workers."),
        "controller": Option(_CONTROLLER, "The controllers."),
        "worker": Option(_WORKER, "The workers."),
    },
    camel_case,
)

EXOSTELLAR = Record(
    {
        "subnet_selector_terms": Option(ListOf(_SUBNET), "Subnets that match any one term.", required=True),
        "security_group_selector_terms": Option(
            ListOf(_SECURITY_GROUP), "Groups that match any one term.", required=True
        ),
        "xcompute": Option(_XCOMPUTE, "The machines behind the nodes.", required=True),
        "userdata": Option(Text(), "A script for new nodes."),
        "kubelet": Option(AnyMapping(), "Settings of the kubelet, which only the server checks."),
        "workload_optimizer": Option(Boolean(), "Whether the Workload Optimizer is on.", required=True),
        "infrastructure_optimizer": Option(Boolean(), "Whether the Infrastructure Optimizer is on.", required=True),
        "resources": Option(AnyMapping(), "The template's resource needs, which only the server checks."),
        "namespace": Option(DNS_LABEL, "For a cluster in which these kinds are namespaced."),
    },
    _exostellar,
)
