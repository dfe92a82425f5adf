from __future__ import annotations

from ..plugin_utils._object_action import ObjectAction


class ActionModule(ObjectAction):
    """Gives `admission_check` the inventory's credentials."""
