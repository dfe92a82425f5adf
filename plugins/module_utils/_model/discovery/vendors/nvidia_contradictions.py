"""Labels of an NVIDIA node that contradict each other or its resources."""

from __future__ import annotations

from collections.abc import Iterator

from ..text import number, slug
from ..vendor import View

_MIG_STATES = ("", "success", "pending", "rebooting", "failed")


def contradictions(view: View) -> list[str]:
    return [
        f"{cause}. The advertised resources count; check for stale or hand-set labels."
        for cause in (*_of_sharing(view), *_of_mig(view), *_of_model(view))
    ]


def _of_sharing(view: View) -> Iterator[str]:
    strategy = view.labels.get("nvidia.com/gpu.sharing-strategy")
    replicas = number(view.labels.get("nvidia.com/gpu.replicas"))
    named_shared = view.labels.get("nvidia.com/gpu.product", "").endswith("-SHARED")
    said_whole = strategy == "none" or replicas == 1
    if "nvidia.com/gpu.shared" in view.healthy and said_whole:
        yield "The labels say that the GPUs are not shared, but nvidia.com/gpu.shared is advertised"
    elif "nvidia.com/gpu.shared" in view.healthy and named_shared and "nvidia.com/gpu" not in view.healthy:
        yield "The product label ends in -SHARED, which is for shares named nvidia.com/gpu, but they are renamed"
    elif said_whole and (named_shared or (replicas or 0) > 1):
        yield "The labels disagree on whether the GPUs are shared"


def _of_mig(view: View) -> Iterator[str]:
    state, config, strategy, capable = (
        view.labels.get(f"nvidia.com/mig.{key}", "") for key in ("config.state", "config", "strategy", "capable")
    )
    product = view.labels.get("nvidia.com/gpu.product", "")
    single, mixed = "-MIG-" in product, any(name.startswith("nvidia.com/mig-") for name in view.healthy)
    if state not in _MIG_STATES:
        yield f"nvidia.com/mig.config.state is {state}, which the MIG manager never reports"
    if (single or mixed) and capable == "false":
        yield "The GPUs are cut up by MIG, but nvidia.com/mig.capable is false"
    elif (single or mixed) and config == "all-disabled" and state == "success":
        yield "The GPUs are cut up by MIG, but nvidia.com/mig.config is all-disabled"
    elif (mixed and strategy in ("single", "none")) or (single and strategy in ("mixed", "none")):
        yield f"The MIG slices are not named as the strategy {strategy} names them"
    elif product and view.healthy and not (single or mixed) and state == "success" and config[4:5].isdigit():
        yield f"nvidia.com/mig.config is {config}, but the GPUs are whole"


def _of_model(view: View) -> Iterator[str]:
    product, offered = view.labels.get("nvidia.com/gpu.product"), view.cloud.model
    if view.healthy and view.labels.get("nvidia.com/gpu.present") == "false":
        yield "nvidia.com/gpu.present is false, but GPUs are advertised"
    if product and offered and not any(word.startswith(offered.split("-")[0]) for word in slug(product).split("-")):
        yield f"The product label says {product}, and the cloud's labels say {offered}"
