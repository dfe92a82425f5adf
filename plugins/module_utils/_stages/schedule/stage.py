"""The stage `schedule`: what happens between the administrator's runs."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from ..._kube.kinds import kind_info
from .plan import LISTED_KINDS, check_max_idle, plan_schedule, plan_schedule_removal, read_schedule
from .steps import schedule_steps

SCHEDULE = StageDefinition(
    name="schedule",
    shared_variables=(*POOLING, "schedule", "teams", "reservations"),
    kinds=(*LISTED_KINDS, kind_info("ConfigMap"), kind_info("Secret")),
    read=read_schedule,
    plan=plan_schedule,
    steps=schedule_steps,
    plan_removal=plan_schedule_removal,
    removal_steps=schedule_steps,
    optional=True,
    complete_settings=check_max_idle,
)
