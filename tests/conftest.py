import pytest

pytest.register_assert_rewrite("tests.support", "tools.driver")

# These start many clusters or whole playbooks, which would take `make test` past half an hour.
EXTENDED = {
    "accepted",
    "advice",
    "alerts",
    "api_versions",
    "budgets",
    "defaults",
    "dra",
    "explain_full",
    "faults",
    "helm",
    "multikueue",
    "organisation",
    "projection",
    "random_edits",
    "restarts",
    "safe_edits",
    "scale",
    "takeover",
    "team_rules",
    "uninstall",
    "upgrade",
    "upgrade_storage",
    "usage",
    "usage_history",
}


def pytest_itemcollected(item):
    if item.path.parent.name == "integration" and item.path.stem.removeprefix("test_") in EXTENDED:
        item.add_marker(pytest.mark.extended)
