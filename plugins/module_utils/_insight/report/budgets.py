"""The report's part on budgets. The rest of the report works without Prometheus, and with a faulty inventory."""

from __future__ import annotations

from ..._inventory.problems import Problems
from ..._kube.failure import Failure
from ..._kube.objects import Obj
from ..._metrics.spending import gap_warnings, read_spending
from ..._stages.registry import read_settings


def budgets_and_notes(given: Obj, problems: Problems) -> tuple[list[Obj], list[str]]:
    """`given` has the variables that budgets need, or the failure to template them."""
    faults = Problems()
    try:
        if "failure" in given:
            raise Failure(given["failure"]["msg"])
        rows = read_spending(read_settings(given.get("variables", {}), faults), problems)
    except Failure as failure:
        cause = " ".join(str(failure).removeprefix("Nothing was changed.").split())
        return [], [f"Any budgets are left out. {cause}"]
    faulty = [f"A budget is left out. {error}" for error in faults.errors if ".budget" in error.path]
    return rows, [*faulty, *gap_warnings(rows)]
