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

## Refuse work that can get in other teams' way, and give pod slots a quota. False only warns.
# gpufleet_strict_isolation: true

## An edit that would have a running job evicted at once needs drain.
# gpufleet_protect_running: true

## Priorities that jobs can name. An entry takes the keys name, value, description, default and teams.
# gpufleet_priority_classes: []

## Hand-written topologies. An entry takes the keys name and spec.
# gpufleet_topologies: []

## Hand-written flavors. An entry takes the keys name and spec.
# gpufleet_resource_flavors: []

## Hand-written cohorts. An entry takes the keys name and spec.
# gpufleet_cohorts: []

## Hand-written queues. An entry takes the keys name, spec and namespaces.
# gpufleet_cluster_queues: []

## The hosts to which this cluster, as a manager, sends its jobs.
# gpufleet_workers: []

## On a worker: the address of its API server, as its manager reaches it.
# gpufleet_worker_server:

## On a manager: how long its token for each worker is valid. It must be a duration such as 30m, 1h30m or 7d.
# gpufleet_worker_token_lifetime: 30d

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

## With nodes, a job is admitted only when all its pods fit real nodes. Unset, it is quota where jobs could not start
## under nodes, or would have to name another queue. It is quota or nodes.
# gpufleet_placement: nodes

## How long a job may hold GPUs while some of its pods are not Ready. It must be a duration such as 30m, 1h30m or 7d.
# gpufleet_start_timeout: 30m

## Divide spare GPUs by borrow_weight, not by who came first, if Kueue can.
# gpufleet_fair_sharing: true

## Have Kueue count the devices of resource claims, if the cluster has DeviceClasses.
# gpufleet_dra: true

## Prices and capacity that Karpenter reckons with. An entry takes the keys name, pools, requirements, weight, price,
## price_adjustment and capacity.
# gpufleet_node_overlays: []
