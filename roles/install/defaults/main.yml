---
## Written by `make generated` from the variables' definitions. Do not edit.
##
## The collection applies these defaults itself, so that all its roles agree on them. To change one, copy its line
## into your inventory and remove the "# ". A variable without a value is not set.

## Path or content of a kubeconfig. It must be a path, or the content of one.
# gpufleet_kubeconfig:

## Context in the kubeconfig.
# gpufleet_context:

## Groups of teams that share a quota. An entry takes the keys name, department, quota, share, borrow, borrow_weight and
## lend.
# gpufleet_departments: []

## The teams and what each is owed. An entry takes the keys name, namespaces, department, quota, share, borrow,
## borrow_weight, lend, reclaim, preempt_lower_priority, strict_order, paused, default_queue, preemptible, max_gpus,
## max_runtime, default_runtime, max_idle, spec, per_user, budget, multi_node, workload_defaults, queues,
## admission_mode, pod_security, renamed_from, members and limits.
# gpufleet_teams: []

## Priorities that jobs can name. An entry takes the keys name, value, description, default and teams.
# gpufleet_priority_classes: []

## Hand-written queues. An entry takes the keys name, spec and namespaces.
# gpufleet_cluster_queues: []

## The hosts to which this cluster, as a manager, sends its jobs.
# gpufleet_workers: []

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

## How Kueue is installed. It is manifest, helm or external.
# gpufleet_kueue_install: manifest

## The release of Kueue. Unset keeps what is installed. It must be a release with all three numbers, such as v0.19.2.
# gpufleet_kueue_version:

## Path or URL of the release manifest.
# gpufleet_kueue_manifest:

## Checksum of the release manifest. It must be sha256: or sha512: and a hexadecimal digest.
# gpufleet_kueue_checksum:

## Merged over the release's controller Configuration.
# gpufleet_kueue_config: {}

## Install the release's ServiceMonitor.
# gpufleet_kueue_prometheus: false

## Path or URL of prometheus.yaml, if not beside the manifest.
# gpufleet_kueue_prometheus_manifest:

## Install flow control for the visibility API.
# gpufleet_kueue_visibility_apf: false

## Path or URL of visibility-apf.yaml, if not beside the manifest.
# gpufleet_kueue_visibility_apf_manifest:

## Reference or path of the Helm chart.
# gpufleet_kueue_chart: oci://registry.k8s.io/kueue/charts/kueue

## Further values for the chart.
# gpufleet_kueue_helm_values: {}

## Name or path of the helm program.
# gpufleet_kueue_helm_binary: helm

## With nodes, a job is admitted only when all its pods fit real nodes. Unset, it is quota where jobs could not start
## under nodes, or would have to name another queue. It is quota or nodes.
# gpufleet_placement: nodes

## How long a job may hold GPUs while some of its pods are not Ready. It must be a duration such as 30m, 1h30m or 7d.
# gpufleet_start_timeout: 30m

## Divide spare GPUs by borrow_weight, not by who came first, if Kueue can.
# gpufleet_fair_sharing: true

## Have Kueue count the devices of resource claims, if the cluster has DeviceClasses.
# gpufleet_dra: true

## Write a PrometheusRule with alerts on Kueue, the queues and the budgets.
# gpufleet_alerts: false
