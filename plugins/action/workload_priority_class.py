from __future__ import annotations

from ..plugin_utils._object_action import ObjectAction


class ActionModule(ObjectAction):
    """Gives `workload_priority_class` the inventory's credentials."""
