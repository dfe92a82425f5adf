---
requires_ansible: ">=2.18.0"
plugin_routing:
  modules:
    admission_check:
      action_plugin: gpufleet.kueue.queue_info
    cluster_queue:
      action_plugin: gpufleet.kueue.queue_info
    cohort:
      action_plugin: gpufleet.kueue.queue_info
    local_queue:
      action_plugin: gpufleet.kueue.queue_info
    migrate_storage:
      action_plugin: gpufleet.kueue.queue_info
    resource_flavor:
      action_plugin: gpufleet.kueue.queue_info
    scheduled_run:
      action_plugin: gpufleet.kueue.queue_info
    topology:
      action_plugin: gpufleet.kueue.queue_info
    workload_priority_class:
      action_plugin: gpufleet.kueue.queue_info
action_groups:
  kueue:
    - admission_check
    - apply
    - cluster_queue
    - cohort
    - fleet_report
    - gpu_node_info
    - gpu_usage
    - idle_gpu_info
    - inventory_import
    - job_explain
    - local_queue
    - migrate_storage
    - plan
    - plan_in_place
    - queue_info
    - resource_flavor
    - scheduled_run
    - simulate
    - team_kubeconfig
    - topology
    - uninstall
    - workload_priority_class
  # The modules that also share state, wait, wait_timeout, allow, labels and annotations.
  kueue_objects:
    - admission_check
    - cluster_queue
    - cohort
    - local_queue
    - resource_flavor
    - topology
    - workload_priority_class
