"""Reads the variables of the inventory and of every stage into Settings."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from .._engine.stage import Stages
from .._inventory.checks import check_shared
from .._inventory.fields import Option, Record
from .._inventory.playbook_variables import CONNECTION_VARIABLES, PLAYBOOK_VARIABLES
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._inventory.variables import PREFIX, shared_variables

# An error at one of these paths leaves out a whole entry, or changes which nodes a pool has.
_LOSES_AN_ENTRY = re.compile(
    r"gpufleet_(pools|departments|teams|topologies|resource_flavors|cohorts|cluster_queues)"
    r"(?:\[\d+\](?:\.name|\.selector.*|\.spec|\.scheduler|\.autoscale.*)?)?"
    r"|gpufleet_(exclude_nodes|accelerators)\b.*"
)
_BREAKS_THE_TREE = re.compile(r"gpufleet_(departments|teams)\[\d+\]\.department|gpufleet_departments\[\d+\]\.name")


def all_variables(stages: Stages) -> dict[str, Option]:
    shared = shared_variables({key: option for stage in stages for key, option in stage.pool_options.items()})
    own = {name: option for stage in stages for name, option in stage.variables.items()}
    return {
        PREFIX + name: option
        for name, option in {**CONNECTION_VARIABLES, **shared, **own, **PLAYBOOK_VARIABLES}.items()
    }


def settings_from(variables: dict[str, Any], stages: Stages, problems: Problems) -> Settings:
    """Convert the variables to Settings. Errors are collected, so that those which need the cluster can join them."""
    read = Record(all_variables(stages), noun="variable").convert(variables, "", problems)
    values = {name.removeprefix(PREFIX): value for name, value in read.items()}
    given = frozenset(values)
    of_stages = {
        stage.settings: stage.settings(**{name: values.pop(name) for name in stage.variables if name in values})
        for stage in stages
        if stage.settings
    }
    matches = filter(None, (_LOSES_AN_ENTRY.fullmatch(error.path) for error in problems.errors))
    prometheus = {n.removeprefix(PREFIX): v for n, v in variables.items() if n.startswith(f"{PREFIX}prometheus_")}
    invalid = frozenset(match[1] or match[2] for match in matches)
    settings = Settings(
        **values, prometheus=prometheus, variables=variables, invalid=invalid, given=given, of_stages=of_stages
    )
    if settings.reservations and not settings.now:
        settings = replace(settings, now=datetime.now(UTC))
    check_shared(settings, problems)
    if any(_BREAKS_THE_TREE.fullmatch(e.path) for e in problems.errors):
        settings = replace(settings, invalid=settings.invalid | {"departments"})
    for stage in stages:
        settings = stage.complete_settings(settings, problems)
    return settings
