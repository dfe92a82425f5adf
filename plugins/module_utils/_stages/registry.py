"""The stages, in the order in which they run. It is a static tuple, so that Ansible ships them with a module."""

from __future__ import annotations

from typing import Any

from .._engine.stage import Stages
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .admission.stage import ADMISSION
from .autoscaling.stage import AUTOSCALING
from .install.stage import INSTALL
from .kai.stage import KAI
from .monitoring.stage import MONITORING
from .node_pools.stage import NODE_POOLS
from .queues.stage import QUEUES_STAGE
from .schedule.stage import SCHEDULE
from .settings import all_variables, settings_from

STAGES: Stages = (INSTALL, NODE_POOLS, QUEUES_STAGE, KAI, AUTOSCALING, ADMISSION, MONITORING, SCHEDULE)
STAGE_NAMES = tuple(stage.name for stage in STAGES)
VARIABLES = all_variables(STAGES)


def read_settings(variables: dict[str, Any], problems: Problems) -> Settings:
    return settings_from(variables, STAGES, problems)
