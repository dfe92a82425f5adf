"""Series as the GPU exporters' sources describe them. They are model-written: no real exporter was scraped."""

UTIL, ENGINE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
ACTIVITY, BUSY = "gpu_gfx_activity", "gpu_gfx_busy_instantaneous"


def samples(now, value, since=180, until=-4, every=30):
    """From `since` to `until` minutes ago. `value` may be a function of the minutes ago.

    By default they go on a little into the future, so that a slow test still finds them fresh.
    """
    times = range(now - since * 60, now - until * 60, every)
    return {at: value((now - at) / 60) if callable(value) else value for at in times}


def workload_labels(namespace, pod, style="plain"):
    exporter = {"namespace": "gpu-operator", "pod": "dcgm-exporter-x"}
    return {
        "plain": {"namespace": namespace, "pod": pod},
        "exported": {**exporter, "exported_namespace": namespace, "exported_pod": pod},
        "legacy": {**exporter, "pod_namespace": namespace, "pod_name": pod},
        "none": exporter,
    }[style]


def nvidia(metric, namespace, pod, values, gpu=0, style="exported", **labels):
    device = {"gpu": str(gpu), "UUID": f"GPU-{pod}-{gpu}", "modelName": "NVIDIA H100 80GB HBM3"}
    return {"__name__": metric, "job": "dcgm", **device, **workload_labels(namespace, pod, style), **labels}, values


def amd(metric, namespace, pod, values, gpu=0, partition="spx", **labels):
    device = {"gpu_id": str(gpu), "gpu_partition_id": "0", "gpu_compute_partition_type": partition}
    device["card_model"] = "AMD Instinct MI300X"
    return {"__name__": metric, "job": "amd", **device, **workload_labels(namespace, pod), **labels}, values
