"""Kueue's metrics in a real Prometheus: scraped from a sandbox, or written as a history."""

from datetime import datetime
from urllib.parse import urlsplit

from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.usage.inquiry import gpu_usage
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql

from tools.driver.jobs import GPU
from tools.sandbox.prometheus import Prometheus

HOUR, DAY = 3600, 86_400


def scraping(box, folder, **config):
    scrape = {
        "job_name": "kueue",
        "scheme": "https",
        "bearer_token": box.token,
        "tls_config": {"insecure_skip_verify": True},
        "static_configs": [{"targets": [urlsplit(box.kueue_metrics_url).netloc]}],
    }
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    return Prometheus(folder, config={"global": every, "scrape_configs": [scrape], **config})


def unix(time):
    return int(datetime.fromisoformat(time).timestamp())


def steady(value, since, until, every=60):
    """Samples after `since`, up to and including `until`."""
    return dict.fromkeys(range(since + every, until + 1, every), value)


def of_queue(metric, queue, values, **labels):
    return {"__name__": metric, "cluster_queue": queue, "replica_role": "leader", **labels}, values


def held(queue, values, quota, pool="h100", resource=GPU, **labels):
    """A queue's use, and its quota at the same times."""
    labels |= {"flavor": pool, "resource": resource}
    owed = dict.fromkeys(values, quota)
    return [of_queue(promql.USAGE, queue, values, **labels), of_queue(promql.QUOTA, queue, owed, **labels)]


def usage(prometheus, variables, client=None):
    return gpu_usage({"gpufleet_prometheus_url": prometheus.url, **variables}, "sandbox", Problems(), lambda: client)


def row(statement, level, name="", pool=None):
    [found] = (r for r in statement["rows"] if (r["level"], r["name"], r["pool"]) == (level, name or None, pool))
    return found
