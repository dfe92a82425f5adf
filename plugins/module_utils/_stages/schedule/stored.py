"""The settings that scheduled runs apply. They are kept in a Secret, as any value may have come from a vault."""

from __future__ import annotations

import hashlib
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..._inventory.playbook_variables import CONNECTION_VARIABLES, PLAYBOOK_VARIABLES
from ..._inventory.settings import Settings
from ..._inventory.variables import MEMBERSHIP, PREFIX
from ..._kube.failure import Failure
from ..._kube.objects import Obj, compact_json
from ..._kube.packing import pack, unpack
from ..._kube.version import Version
from ..._model.releases import COLLECTION

FORMAT = "1"
MOUNT = "/var/run/gpufleet"
CA_KEY = "prometheus-ca.crt"
# What is about one run or one machine, and what only installing needs.
_LEFT_OUT = {
    *CONNECTION_VARIABLES,
    *(name for name in PLAYBOOK_VARIABLES if not name.startswith("prometheus_") and name != "idle_threshold"),
    *("now", "wait", "allow", "require_plan", "plan_file", "kai_version"),
}
_OF_INSTALLING = ("_manifest", "_checksum", "_chart", "_helm_values", "_helm_binary")


@dataclass(frozen=True)
class StoredSettings:
    variables: Obj
    id: str

    @classmethod
    def of(cls, settings: Settings) -> StoredSettings:
        variables = {
            name: value
            for name, value in settings.variables.items()
            if value is not None and name.removeprefix(PREFIX) not in _LEFT_OUT and not name.endswith(_OF_INSTALLING)
        }
        # This one consent stands for as long as the quotas do.
        if "overcommit" in settings.allow:
            variables["gpufleet_allow"] = ["overcommit"]
        if variables.get("gpufleet_prometheus_ca_cert"):
            variables["gpufleet_prometheus_ca_cert"] = f"{MOUNT}/{CA_KEY}"
        if manager := settings.membership.manager:
            variables[MEMBERSHIP] = {"manager": manager, "variables": dict(settings.membership.variables)}
        return cls(variables, _slow_digest(compact_json([str(COLLECTION), variables])))

    def files(self) -> dict[str, str]:
        return {"format": FORMAT, "release": str(COLLECTION), "id": self.id, "variables": pack(self.variables)}

    @classmethod
    def read(cls, folder: Path) -> StoredSettings:
        try:
            found, release = ((folder / name).read_text() for name in ("format", "release"))
            # An earlier release would undo what a later one has made.
            if found != FORMAT or (Version.parse(release) or COLLECTION) > COLLECTION:
                raise Failure(
                    f"This image has gpufleet.kueue {COLLECTION}, which cannot read the settings that {release} has "
                    f"stored, in format {found}. Set gpufleet_schedule.image to an image of {release}."
                )
            return cls(unpack((folder / "variables").read_text()), (folder / "id").read_text())
        except (OSError, ValueError, zlib.error) as error:
            raise Failure(f"The stored settings in {folder} cannot be read ({error}). Run site.yml.") from error


def settings_id(settings: Settings) -> str:
    return StoredSettings.of(settings).id if settings.cron_job else ""


@cache
def _slow_digest(text: str) -> str:
    """The id is no secret, so it must not help to guess a password among the settings."""
    return hashlib.scrypt(text.encode(), salt=b"gpufleet", n=2**14, r=8, p=1, dklen=12).hex()
