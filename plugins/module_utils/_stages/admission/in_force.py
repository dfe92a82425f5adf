"""Waits until the API server has loaded the policies."""

from __future__ import annotations

from dataclasses import dataclass

from ..._engine.execute import Wait
from ..._kube.client import ApiError, Client
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj


@dataclass(frozen=True)
class WaitUntilInForce(Wait):
    """Waits until the policy that was written last refuses the probe, with a message that names its revision."""

    probe: Obj
    answer: str
    needs_mutating: bool = False

    def missing(self, client: Client) -> str | None:
        try:
            client.create(KNOWN_KINDS[self.probe["kind"]].path(), self.probe, dry_run=True, retry=False)
        except ApiError as error:
            if self.answer in error.detail:
                return None
            if error.status == 401 or (error.status == 403 and "cannot create" in error.detail):
                raise
            return error.detail
        return "the API server has not loaded them"

    def advice(self) -> str:
        gate = ", and that it has the feature gate MutatingAdmissionPolicy, as it serves those policies"
        return f"Check that the API server runs the plugin ValidatingAdmissionPolicy{gate * self.needs_mutating}"
