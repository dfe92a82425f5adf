---
## Written by `make generated` from the variables' definitions. Do not edit.
##
## The collection applies these defaults itself, so that all its roles agree on them. To change one, copy its line
## into your inventory and remove the "# ". A variable without a value is not set.

## Path or content of a kubeconfig. It must be a path, or the content of one.
# gpufleet_kubeconfig:

## Context in the kubeconfig.
# gpufleet_context:

## Declared pools. Other nodes are pooled by discovery. An entry takes the keys name, selector, taint, taints, tolerate,
## labels, topology, reserve, scheduler, shard and autoscale.
# gpufleet_pools: []

## Nodes that join no pool, besides control-plane and system nodes. It must be labels, a LabelSelector, or text such as
## a=b,!c, or false.
# gpufleet_exclude_nodes:

## Resources that are accelerators, besides the known ones. In a name, * stands for any text. It must be a list, each
## entry a resource name or pattern.
# gpufleet_accelerators: []

## Which devices count toward quota. It is working, installed or healthy.
# gpufleet_capacity: working

## Groups of teams that share a quota. An entry takes the keys name, department, quota, share, borrow, borrow_weight and
## lend.
# gpufleet_departments: []

## The teams and what each is owed. An entry takes the keys name, namespaces, department, quota, share, borrow,
## borrow_weight, lend, reclaim, preempt_lower_priority, strict_order, paused, default_queue, preemptible, max_gpus,
## max_runtime, default_runtime, max_idle, spec, per_user, budget, multi_node, workload_defaults, queues,
## admission_mode, pod_security, renamed_from, members and limits.
# gpufleet_teams: []

## Quota or maintenance for a stated time. An entry takes the keys name, from, until, team, quota, taken_from,
## maintenance and lead_time.
# gpufleet_reservations: []

## Plan as at this time, to see what reservations, budgets and outages will do. It must be a time with its zone, such as
## 2027-01-10T09:00Z or 2027-01-10 10:00+01:00.
# gpufleet_now:

## What happens when deleted nodes leave less than fixed quotas. It is refuse or scale.
# gpufleet_when_short: scale

## Wait until everything is usable.
# gpufleet_wait: true

## Seconds that each wait may take. It must be a whole number from 1 to 86400.
# gpufleet_wait_timeout: 300

## Remove what an earlier run made and the inventory no longer lists.
# gpufleet_prune: true

## Make only the changes that the artifact kueue_plan lists.
# gpufleet_require_plan: false

## Where to write the plan's summary as Markdown. Its data goes beside it, as JSON.
# gpufleet_plan_file:

## Consent for one kind of risk each. Each entry is overcommit, shrink, drain, replace, adopt or node_replacement.
# gpufleet_allow: []

## Name or path of the helm program.
# gpufleet_kueue_helm_binary: helm

## Divide spare GPUs by borrow_weight, not by who came first, if Kueue can.
# gpufleet_fair_sharing: true

## How KAI's operator is installed. It is helm or external.
# gpufleet_kai_install: helm

## The release of KAI. Unset keeps what is installed. It must be a release with all three numbers, such as v0.16.9.
# gpufleet_kai_version:

## Reference or path of KAI's Helm chart.
# gpufleet_kai_chart: oci://ghcr.io/kai-scheduler/kai-scheduler/kai-scheduler

## Further values for that chart.
# gpufleet_kai_helm_values: {}

## KAI's own settings. It takes the keys namespace, replicas, scheduler_name, pool_label, queue_label, json_logs and
## service_annotations.
# gpufleet_kai_config: {}

## Prices and capacity that Karpenter reckons with. An entry takes the keys name, pools, requirements, weight, price,
## price_adjustment and capacity.
# gpufleet_node_overlays: []
