import pytest


@pytest.fixture
def cluster(shared_cluster):
    """The module's own `shared_cluster`, cleared of jobs after each test."""
    yield shared_cluster
    shared_cluster.clear_jobs()
