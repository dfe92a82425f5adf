import re

import pytest

pytest.register_assert_rewrite("tests.support", "tools.driver")

# These start many clusters or whole playbooks, which would take `make test` past half an hour.
EXTENDED = {
    "advice",
    "alerts",
    "api_versions",
    "budgets",
    "defaults",
    "dra",
    "explain_full",
    "faults",
    "multikueue",
    "organisation",
    "restarts",
    "safe_edits",
    "takeover",
    "team_rules",
    "uninstall",
    "upgrade",
    "usage_history",
}
# Patterns of the scenarios that CI has no time for. Most are seeded, or repeat another on a second version or method.
SOAK = (
    *("accepted.py", "admission_differential.py", "projection.py", "random_edits.py", "scale.py"),
    *("awx.py", "helm.py", "role_results.py", "sandbox.py", "tutorial.py", "upgrade_storage.py", "usage.py"),
    r"(admission|team_rules).py::.*\[1\.30",
    "dra.py::test_a_pool_moves",
    "explain_full.py::test_each_waiting_job_of_a_replay",
    "faults.py::test_a_(move_into_departments|run_converges_although)",
    r"forecast.py::test_the_model_decides.*\[False",
    "pinning.py::test_random_jobs",
    "safe_edits.py::test_a_restart_of_kueue",
    "selectors.py::test_a_job_gets_a_pool",
    "site.py::test_the_(minimal|cpu)_example",
    "urgent.py::test_it_starts_on_any_full_cluster",
)


def pytest_itemcollected(item):
    if re.match(f"tests/integration/test_({'|'.join(SOAK)})", item.nodeid):
        item.add_marker(pytest.mark.soak)
    if item.path.parent.name == "integration" and item.path.stem.removeprefix("test_") in EXTENDED:
        item.add_marker(pytest.mark.extended)
