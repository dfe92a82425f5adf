from __future__ import annotations

from ..plugin_utils._object_action import ObjectAction


class ActionModule(ObjectAction):
    """Gives `topology` the inventory's credentials."""
