from __future__ import annotations

from ..plugin_utils._object_action import ObjectAction


class ActionModule(ObjectAction):
    """Gives `queue_info` the inventory's credentials."""
