"""The stage `kai`: KAI Scheduler, with a shard and queues for each pool that it schedules."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from .api import KAI_KINDS
from .checks import check_kai_settings
from .plan import plan_kai, plan_kai_removal
from .read import observe_kai, read_kai
from .steps import kai_steps
from .variables import KAI_POOL_OPTIONS, KAI_VARIABLES, KaiSettings

KAI = StageDefinition(
    name="kai",
    variables=KAI_VARIABLES,
    settings=KaiSettings,
    pool_options=KAI_POOL_OPTIONS,
    shared_variables=(
        *POOLING,
        "departments",
        "teams",
        "reservations",
        "now",
        "when_short",
        "fair_sharing",
        "node_overlays",
        "kueue_helm_binary",
    ),
    kinds=KAI_KINDS,
    read=read_kai,
    plan=plan_kai,
    steps=kai_steps,
    plan_removal=plan_kai_removal,
    removal_steps=kai_steps,
    optional=True,
    makes_queues=True,
    complete_settings=check_kai_settings,
    observe=observe_kai,
)
