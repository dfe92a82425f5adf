"""The stage `queues`: flavors, queues, namespaces and members."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING, QUEUE_LISTS
from .plan import plan_queues
from .read import QUEUES_KINDS, read_queues
from .removal import plan_queue_removal, queue_removal_steps
from .steps import queue_steps
from .variables import SHARING_VARIABLES, SharingSettings, check_sharing_settings, sharing_config

QUEUES_STAGE = StageDefinition(
    name="queues",
    variables=SHARING_VARIABLES,
    settings=SharingSettings,
    shared_variables=(
        *POOLING,
        *QUEUE_LISTS,
        "reservations",
        "now",
        "when_short",
        "strict_isolation",
        "protect_running",
        "node_overlays",
        "topologies",
        "resource_flavors",
        "cohorts",
        "workers",
        "worker_server",
        "worker_token_lifetime",
    ),
    kinds=QUEUES_KINDS,
    read=read_queues,
    plan=plan_queues,
    steps=queue_steps,
    plan_removal=plan_queue_removal,
    removal_steps=queue_removal_steps,
    makes_queues=True,
    complete_settings=check_sharing_settings,
    kueue_config=sharing_config,
)
