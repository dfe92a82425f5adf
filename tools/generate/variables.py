"""Every variable with its shape, its meaning and its default."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ansible_collections.gpufleet.kueue.plugins.module_utils._idle import options as idle
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import DEFAULT_LIMIT
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.durations import format_duration
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.settings import Settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.shape import Key, Keys, Shape, defaults_of
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.variables import PREFIX
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.wording import MOST_ROWS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.version import Version
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.variables import AdmissionSettings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.queues.variables import SharingSettings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGES, VARIABLES
from ansible_collections.gpufleet.kueue.plugins.modules.team_kubeconfig import DEFAULT_LIFETIME


def described_variables() -> dict[str, Key]:
    classes = [Settings, *(stage.settings for stage in STAGES if stage.settings)]
    defaults = {PREFIX + name: value for each in classes for name, value in defaults_of(each).items()}
    defaults |= _defaults_elsewhere()
    return {
        name: Key(option.field.shape(), option.description, default=defaults.get(name))
        for name, option in VARIABLES.items()
    }


def _defaults_elsewhere() -> dict[str, Any]:
    """Of the playbooks that do not read Settings."""
    options = idle.Options()
    durations = {name: format_duration(getattr(options, name)) for name in ("window", "min_age")}
    return {
        **{idle.VARIABLE_OF[name]: value for name, value in vars(replace(options, **durations)).items()},
        "gpufleet_start_timeout": format_duration(SharingSettings.start_timeout),
        "gpufleet_max_grace_period": format_duration(AdmissionSettings.max_grace_period),
        "gpufleet_worker_token_lifetime": format_duration(Settings.worker_token_lifetime),
        "gpufleet_report_rows": MOST_ROWS,
        "gpufleet_explain_limit": DEFAULT_LIMIT,
        "gpufleet_token_lifetime": format_duration(DEFAULT_LIFETIME),
    }


def written_default(key: Key) -> Any:
    """The default as a user would write it, or None where it only means "not set"."""
    value = key.default
    if isinstance(value, Version):
        return str(value)
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    if isinstance(value, list | tuple):
        return list(value) or None
    if isinstance(value, str | Mapping):
        return value or None
    return value if isinstance(value, int | float) else None


def entry_shape(shape: Shape) -> Shape:
    """The shape of a list's entries. Any other shape is returned as it is."""
    return shape.items.item if shape.type == "list" and shape.items else shape


def known_keys(shape: Shape) -> Mapping[str, Key] | None:
    match shape.mappings:
        case (Keys(keys),):
            return keys
    return None


def type_says_all(shape: Shape) -> bool:
    """Whether the shape's summary would add nothing to its type and its keys."""
    return bool(known_keys(shape)) or shape.type == "bool" or shape.summary in ("text", "a mapping")
