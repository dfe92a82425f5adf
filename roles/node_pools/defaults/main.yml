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

## Put a new node into its pool without a run, if the cluster has mutating policies.
# gpufleet_label_new_nodes: true
