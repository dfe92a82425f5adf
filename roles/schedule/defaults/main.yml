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

## The teams and what each is owed. An entry takes the keys name, namespaces, department, quota, share, borrow,
## borrow_weight, lend, reclaim, preempt_lower_priority, strict_order, paused, default_queue, preemptible, max_gpus,
## max_runtime, default_runtime, max_idle, spec, per_user, budget, multi_node, workload_defaults, queues,
## admission_mode, pod_security, renamed_from, members and limits.
# gpufleet_teams: []

## Quota or maintenance for a stated time. An entry takes the keys name, from, until, team, quota, taken_from,
## maintenance and lead_time.
# gpufleet_reservations: []

## A CronJob for the runs that time and hardware call for, or external if you make those. It takes the keys image, every
## and pull_secret.
# gpufleet_schedule:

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
