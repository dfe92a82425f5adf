"""What a job gets where it states nothing, for the cluster and for a team."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .._kube.limits import MAX_DEFAULT_VARIABLES, MAX_DEFAULT_VOLUMES
from .._kube.names import DEVICE_VARIABLES
from .._kube.quantity import MI
from .fields import Boolean, Choice, Field, Invalid, ListOf, MapOf, Option, Record, Text, as_structure, child, describe
from .kubernetes_fields import LABEL_KEY, OBJECT_NAME, Amount
from .problems import Problems
from .shape import Shape

SHARED_MEMORY_PATH = "/dev/shm"
# What a container runtime gives a pod.
_USUAL_SHARED_MEMORY = 64 * MI
_VARIABLE_NAME = "[-._A-Za-z][-._A-Za-z0-9]{0,252}"
_MOUNT_PATH = r"(?:/+[^\s/:]+)+/*"
_IMAGE = r"\S{1,500}"
_LONGEST_VALUE = 4096


@dataclass(frozen=True)
class Volume:
    claim: str
    mount_path: str
    path: str
    env: str = ""
    read_only: bool = False


@dataclass(frozen=True)
class WorkloadDefaults:
    scheduler_name: str = ""
    # In millicores and bytes. None stands for one GPU's part of its node.
    per_gpu: dict[str, int | None] = field(default_factory=dict)
    shared_memory: int = 0
    env: dict[str, str] = field(default_factory=dict)
    volumes: list[Volume] = field(default_factory=list)
    ray: dict[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) for each in fields(self))

    def under(self, own: WorkloadDefaults | bool) -> WorkloadDefaults:
        """Return these with a team's own merged over them. Its volume replaces one with the same claim or path."""
        if isinstance(own, bool):
            return self if own else WorkloadDefaults()
        taken = {text for volume in own.volumes for text in (volume.claim, volume.mount_path)}
        return WorkloadDefaults(
            own.scheduler_name or self.scheduler_name,
            {**self.per_gpu, **own.per_gpu},
            own.shared_memory or self.shared_memory,
            {**self.env, **own.env},
            [*(each for each in self.volumes if taken.isdisjoint((each.claim, each.mount_path))), *own.volumes],
            {**self.ray, **own.ray},
        )


@dataclass(frozen=True)
class MultiNode:
    # The node label of a topology's level.
    level: str
    required: bool


def _bad_variable_name(text: str) -> str | None:
    if text in DEVICE_VARIABLES:
        return "cannot be a default, as it can give a container other jobs' GPUs."
    return None if re.fullmatch(_VARIABLE_NAME, text) else "is not a variable's name: use letters, digits and '_'."


def _bad_value(text: str) -> str | None:
    if "\0" in text:
        return "holds a null character, with which no container starts."
    return f"is longer than {_LONGEST_VALUE:,} characters." if len(text) > _LONGEST_VALUE else None


def _bad_mount_path(text: str) -> str | None:
    if len(text) > _LONGEST_VALUE or not re.fullmatch(_MOUNT_PATH, text) or {".", ".."} & set(text.split("/")):
        return "is not a path such as /data: start with a slash, and use no space, colon or `..`."
    return None


def _bad_image(text: str) -> str | None:
    return None if re.fullmatch(_IMAGE, text) else "is not the name of an image."


_VARIABLE = Text(_bad_variable_name, _VARIABLE_NAME, "the name of an environment variable")


class _Volume(Record):
    def convert(self, value: Any, path: str, problems: Problems) -> Volume | None:
        if not (read := super().convert(value, path, problems)):
            return None
        return Volume(mount_path=posixpath.normpath("/" + read.pop("path").lstrip("/")), path=path, **read)


_VOLUME = _Volume(
    {
        "claim": Option(OBJECT_NAME, "A PersistentVolumeClaim in the job's namespace.", required=True),
        "path": Option(Text(_bad_mount_path, _MOUNT_PATH, "an absolute path"), "Where it is mounted.", required=True),
        "env": Option(_VARIABLE, "An environment variable that gets that path."),
        "read_only": Option(Boolean(), "Mount it read-only."),
    }
)


class _Environment(MapOf):
    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Any]:
        given = as_structure(value)
        first = given[0] if isinstance(given, list) and given else given
        if isinstance(first, dict) and "name" in first and first.keys() & {"value", "valueFrom"}:
            example = f"{{{str(first['name'])[:60]}: {describe(first.get('value', 'text'))}}}"
            raise Invalid(f"maps each name to its value, unlike a container's `env`. Write {example}.")
        return super().convert(value, path, problems)


class _PerGpu(Field):
    _AUTO = Choice(("auto",))
    _AMOUNTS = Record({name: Option(Amount(name), f"The {name} for each.") for name in ("cpu", "memory")})

    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, int | None]:
        if isinstance(as_structure(value), dict):
            return dict(self._AMOUNTS.convert(value, path, problems))
        try:
            self._AUTO.convert(value, path, problems)
        except Invalid:
            raise Invalid("must be auto, or amounts as in {cpu: 8, memory: 64Gi}.") from None
        return dict.fromkeys(self._AMOUNTS.options)

    def shape(self) -> Shape:
        return replace(self._AMOUNTS.shape() | self._AUTO.shape(), type="raw", choices=())


class _Defaults(Record):
    def convert(self, value: Any, path: str, problems: Problems) -> WorkloadDefaults:
        read: WorkloadDefaults = super().convert(value, path, problems)
        if 0 < read.shared_memory < _USUAL_SHARED_MEMORY:
            problems.error(child(path, "shared_memory"), "is less than the 64Mi that every pod has without it.")
        if len(read.env) > MAX_DEFAULT_VARIABLES:
            cause = f"has {len(read.env):,} entries, and the limit is {MAX_DEFAULT_VARIABLES}."
            problems.error(child(path, "env"), cause)
        seen = {SHARED_MEMORY_PATH: "shared_memory"}
        for volume in read.volumes:
            for key, text in (("claim", volume.claim), ("path", volume.mount_path)):
                if (other := seen.setdefault(text, volume.path)) != volume.path:
                    problems.error(child(volume.path, key), f"'{text}' is taken by {other}.")
        return read


WORKLOAD_DEFAULTS = _Defaults(
    {
        "scheduler_name": Option(OBJECT_NAME, "The scheduler for its pods, which must already run."),
        "per_gpu": Option(_PerGpu(), "Requests for each GPU of a container, or auto for one GPU's part of its node."),
        "shared_memory": Option(Amount("memory"), "The size of /dev/shm."),
        "env": Option(_Environment(_VARIABLE, Text(_bad_value), empty=""), "Environment variables."),
        "volumes": Option(ListOf(_VOLUME, most=MAX_DEFAULT_VOLUMES), "Volumes that many nodes can share."),
        "ray": Option(
            Record(
                {
                    "image": Option(Text(_bad_image, _IMAGE, "an image"), "The image of containers that name none."),
                    "head_memory": Option(Amount("memory"), "The memory that the head requests."),
                }
            ),
            "For Ray's kinds.",
        ),
    },
    WorkloadDefaults,
)


class _MultiNode(Record):
    def convert(self, value: Any, path: str, problems: Problems) -> MultiNode | None:
        read = super().convert(value, path, problems)
        if len(read) > 1:
            raise Invalid("takes require or prefer, but not both.")
        return next((MultiNode(level, key == "require") for key, level in read.items()), None)


MULTI_NODE = _MultiNode(
    {
        "require": Option(LABEL_KEY, "A level of the pool's topology. A job waits until it fits one such place."),
        "prefer": Option(LABEL_KEY, "A level of the pool's topology. A job spreads out if it does not fit one now."),
    }
)
