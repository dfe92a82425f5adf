---
# Written by `make generated` from the definitions of the stages. Do not edit.
argument_specs:
  strict:
    short_description: Label and taint nodes into pools
    description:
      - The role reads these variables however it is called. Its default entry point C(main) checks them itself.
        It also takes shorter spellings, such as a lone string for a list, and reports all errors in one message.
      - With C(tasks_from=strict), Ansible first holds them to the types below, and then runs C(main).
    author: The gpufleet.kueue contributors
    options:
      gpufleet_kubeconfig:
        description:
          - Path or content of a kubeconfig.
          - Must be a path, or the content of one.
        type: raw
      gpufleet_context:
        description:
          - Context in the kubeconfig.
        type: str
      gpufleet_pools:
        description:
          - Declared pools. Other nodes are pooled by discovery.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the pool and of its flavor.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
            required: true
          selector:
            description:
              - Its nodes. Without one, the entry configures the discovered pool of that name.
              - Must be labels, a LabelSelector, or text such as a=b,!c.
            type: raw
          taint:
            description:
              - Keep unqueued pods off its nodes. The flavor carries the toleration.
            type: bool
            default: false
          taints:
            description:
              - Further taints for its nodes, which the flavor tolerates too.
            type: list
            elements: dict
            options:
              key:
                description:
                  - The taint's key.
                  - Must be a key such as name or example.com/name.
                type: str
                required: true
              value:
                description:
                  - Its value.
                  - Must be text of at most 63 letters, digits, '-', '_' and '.'.
                type: str
              effect:
                description:
                  - Its effect. NoSchedule by default.
                type: str
                choices:
                  - NoSchedule
                  - PreferNoSchedule
                default: NoSchedule
          tolerate:
            description:
              - Keys of other people's taints that its jobs may ignore.
              - Must be a list, each entry a key such as name or example.com/name.
            type: list
            elements: str
          labels:
            description:
              - Further labels for its nodes.
              - Must be a mapping, each value text of at most 63 letters, digits, '-', '_' and '.'.
            type: dict
          topology:
            description:
              - Node labels for topology-aware scheduling, widest first.
              - Must be a list, each entry a key such as name or example.com/name.
            type: list
            elements: str
          reserve:
            description:
              - Kept out of quota on each node, on top of DaemonSet requests.
              - Must be a mapping of resource to quantity.
            type: dict
          scheduler:
            description:
              - Who keeps its quota.
            type: str
            choices:
              - kueue
              - kai
            default: kueue
          shard:
            description:
              - How KAI schedules it.
            type: dict
            options:
              placement:
                description:
                  - Whether pods are packed onto few nodes or spread over many.
                type: dict
                options:
                  gpu:
                    description:
                      - For pods with GPUs. binpack by default.
                    type: str
                    choices:
                      - binpack
                      - spread
                  cpu:
                    description:
                      - For other pods. binpack by default.
                    type: str
                    choices:
                      - binpack
                      - spread
              queue_depth:
                description:
                  - Most jobs of each queue that an action tries in one cycle.
                  - Must be a mapping, each value a whole number from 1 to 1000000.
                type: dict
              min_runtime:
                description:
                  - How long a job runs undisturbed.
                type: dict
                options:
                  preempt:
                    description:
                      - Before a job of its own team may evict it.
                      - Must be a duration such as 30m, 1h30m or 7d.
                    type: str
                  reclaim:
                    description:
                      - Before the owner of borrowed quota may evict it.
                      - Must be a duration such as 30m, 1h30m or 7d.
                    type: str
          autoscale:
            description:
              - Its nodes come and go, and its quota follows from their declared maximum.
            type: dict
            options:
              provider:
                description:
                  - Who launches nodes.
                type: str
                required: true
                choices:
                  - karpenter
                  - exostellar
                  - external
              max_nodes:
                description:
                  - The most nodes. Quota comes from this.
                  - Must be a whole number from 0 to 20000.
                type: int
                required: true
              node:
                description:
                  - The resources of one node.
                  - Must be a mapping of resource to quantity.
                type: dict
                required: true
              node_class:
                description:
                  - An existing node class of Karpenter's provider.
                type: dict
                options:
                  name:
                    description:
                      - Its name.
                      - Must be a name of lower-case letters, digits, '-' and '.'.
                    type: str
                    required: true
                  group:
                    description:
                      - Its API group, where the cluster does not make that clear.
                      - Must be a name of lower-case letters, digits, '-' and '.'.
                    type: str
                  kind:
                    description:
                      - Its kind, where the cluster does not make that clear.
                    type: str
              instance_types:
                description:
                  - The only types that it launches.
                type: list
                elements: dict
                options:
                  name:
                    description:
                      - The provider's name for it.
                      - Must be text of at most 63 letters, digits, '-', '_' and '.'.
                    type: str
                    required: true
                  prices:
                    description:
                      - Its base price, or one for each capacity type. Only the plan shows it.
                      - Must be a price such as 4 or 1.25, or a mapping of capacity type to price.
                    type: raw
                  labels:
                    description:
                      - The provider's labels that overlays name.
                      - Must be a mapping, each value text of at most 63 letters, digits, '-', '_' and '.'.
                    type: dict
                  zones:
                    description:
                      - Every zone that offers it, where overlays name zones.
                      - Must be a list, each entry text of at most 63 letters, digits, '-', '_' and '.'.
                    type: list
                    elements: str
              requirements:
                description:
                  - What else a new node must be like.
                type: list
                elements: dict
                options:
                  key:
                    description:
                      - The label.
                      - Must be a key such as name or example.com/name.
                    type: str
                    required: true
                  operator:
                    description:
                      - How it is compared. In by default.
                    type: str
                    choices:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Gte
                      - Lt
                      - Lte
                  values:
                    description:
                      - Its values, or one bound.
                      - Must be a list, each entry text of at most 63 letters, digits, '-', '_' and '.'.
                    type: list
                    elements: str
                  min_values:
                    description:
                      - The fewest values that a launch must keep open.
                      - Must be a whole number from 1 to 50.
                    type: int
              startup_taints:
                description:
                  - Taints that something removes once a node is up.
                type: list
                elements: dict
                options:
                  key:
                    description:
                      - The taint's key.
                      - Must be a key such as name or example.com/name.
                    type: str
                    required: true
                  value:
                    description:
                      - Its value.
                      - Must be text of at most 63 letters, digits, '-', '_' and '.'.
                    type: str
                  effect:
                    description:
                      - NoSchedule by default.
                    type: str
                    choices:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                    default: NoSchedule
              annotations:
                description:
                  - Annotations for new nodes.
                  - Must be a mapping, each value text.
                type: dict
              expire_after:
                description:
                  - The age at which a node is drained. Never by default, but 480h in EKS Auto Mode.
                  - Must be Never, or a duration such as 30m, 1h30m or 7d.
                type: str
              termination_grace_period:
                description:
                  - How long a drain may take before pods are killed.
                  - Must be a duration such as 30m, 1h30m or 7d.
                type: str
              disruption:
                description:
                  - When nodes are removed.
                type: dict
                options:
                  consolidation_policy:
                    description:
                      - 'Which nodes may be removed. WhenEmpty by default: the others evict running jobs.'
                    type: str
                    choices:
                      - WhenEmpty
                      - WhenEmptyOrUnderutilized
                      - Balanced
                  consolidate_after:
                    description:
                      - How long a node is kept first. 5m by default.
                      - Must be Never, or a duration such as 30m, 1h30m or 7d.
                    type: str
                  budgets:
                    description:
                      - Limits on disruption. Karpenter only.
                    type: list
                    elements: dict
                    options:
                      nodes:
                        description:
                          - Most nodes that are disrupted at once.
                          - Must be a number or a percentage.
                        type: str
                        required: true
                      reasons:
                        description:
                          - By default all.
                        type: list
                        elements: str
                        choices:
                          - Underutilized
                          - Empty
                          - Drifted
                      schedule:
                        description:
                          - When it starts to hold, in cron's form and in UTC.
                          - Must be a cron schedule.
                        type: str
                      duration:
                        description:
                          - How long it then holds.
                          - Must be a duration such as 30m, 1h30m or 7d.
                        type: str
              weight:
                description:
                  - Karpenter tries heavier pools first.
                  - Must be a whole number from 1 to 100.
                type: int
              exostellar:
                description:
                  - The ExoNodeClass and the optimizers.
                type: dict
                options:
                  subnet_selector_terms:
                    description:
                      - Subnets that match any one term.
                    type: list
                    elements: dict
                    required: true
                    options:
                      id:
                        description:
                          - A subnet's id.
                          - Must be text like subnet-0a1b2c.
                        type: str
                      tags:
                        description:
                          - Tags that must all match. The value * matches any.
                          - Must be a mapping, each value text.
                        type: dict
                  security_group_selector_terms:
                    description:
                      - Groups that match any one term.
                    type: list
                    elements: dict
                    required: true
                    options:
                      id:
                        description:
                          - A security group's id.
                          - Must be text like sg-0a1b2c.
                        type: str
                      name:
                        description:
                          - Its name.
                        type: str
                      tags:
                        description:
                          - Tags that must all match. The value * matches any.
                          - Must be a mapping, each value text.
                        type: dict
                  xcompute:
                    description:
                      - The machines behind the nodes.
                    type: dict
                    required: true
                    options:
                      version:
                        description:
                          - The release.
                          - Must be text like xspot-3.2.2.
                        type: str
                        required: true
                      node_image_name:
                        description:
                          - An image on the management server.
                        type: str
                        required: true
                      node_volume_size_gb:
                        description:
                          - Size of a node's volume.
                          - Must be a whole number from 1 to 65536.
                        type: int
                      log_path:
                        description:
                          - A path on the management server.
                          - Must be text like /var/log/x, an absolute path.
                        type: str
                      enable_balloon:
                        description:
                          - Memory ballooning.
                        type: bool
                      enable_hyperthreading:
                        description:
                          - Hyperthreading.
                        type: bool
                      max_controllers:
                        description:
                          - Most controllers of the profile.
                          - Must be a whole number from 1 to 10000.
                        type: int
                      prefix_count:
                        description:
                          - Used in the names of virtual machines.
                          - Must be a whole number from 0 to 10000.
                        type: int
                      tags:
                        description:
                          - EC2 tags of controllers and workers.
                          - Must be a mapping, each value text.
                        type: dict
                      controller:
                        description:
                          - The controllers.
                        type: dict
                        options:
                          instance_profile:
                            description:
                              - Its IAM instance profile.
                            type: str
                          instance_type:
                            description:
                              - Its EC2 instance type.
                              - Must be text like c5.large.
                            type: str
                          volume_size_gb:
                            description:
                              - Size of its volume.
                              - Must be a whole number from 1 to 65536.
                            type: int
                          tags:
                            description:
                              - Its EC2 tags.
                              - Must be a mapping, each value text.
                            type: dict
                      worker:
                        description:
                          - The workers.
                        type: dict
                        options:
                          instance_profile:
                            description:
                              - Its IAM instance profile.
                            type: str
                          instance_types:
                            description:
                              - On-demand families, each as family:priority.
                              - Must be a list, each entry text like m5:0, a family and its priority.
                            type: list
                            elements: str
                          spot_types:
                            description:
                              - Spot families, each as family:priority.
                              - Must be a list, each entry text like m5:0, a family and its priority.
                            type: list
                            elements: str
                          tags:
                            description:
                              - Their EC2 tags.
                              - Must be a mapping, each value text.
                            type: dict
                  userdata:
                    description:
                      - A script for new nodes.
                    type: str
                  kubelet:
                    description:
                      - Settings of the kubelet, which only the server checks.
                    type: dict
                  workload_optimizer:
                    description:
                      - Whether the Workload Optimizer is on.
                    type: bool
                    required: true
                  infrastructure_optimizer:
                    description:
                      - Whether the Infrastructure Optimizer is on.
                    type: bool
                    required: true
                  resources:
                    description:
                      - The template's resource needs, which only the server checks.
                    type: dict
                  namespace:
                    description:
                      - For a cluster in which these kinds are namespaced.
                      - Must be a name of at most 63 lower-case letters, digits and '-'.
                    type: str
      gpufleet_exclude_nodes:
        description:
          - Nodes that join no pool, besides control-plane and system nodes.
          - Must be labels, a LabelSelector, or text such as a=b,!c, or false.
        type: raw
      gpufleet_accelerators:
        description:
          - Resources that are accelerators, besides the known ones. In a name, * stands for any text.
          - Must be a list, each entry a resource name or pattern.
        type: list
        elements: str
      gpufleet_capacity:
        description:
          - Which devices count toward quota.
        type: str
        choices:
          - working
          - installed
          - healthy
        default: working
      gpufleet_wait:
        description:
          - Wait until everything is usable.
        type: bool
        default: true
      gpufleet_wait_timeout:
        description:
          - Seconds that each wait may take.
          - Must be a whole number from 1 to 86400.
        type: int
        default: 300
      gpufleet_prune:
        description:
          - Remove what an earlier run made and the inventory no longer lists.
        type: bool
        default: true
      gpufleet_require_plan:
        description:
          - Make only the changes that the artifact kueue_plan lists.
        type: bool
        default: false
      gpufleet_plan_file:
        description:
          - Where to write the plan's summary as Markdown. Its data goes beside it, as JSON.
        type: str
      gpufleet_allow:
        description:
          - Consent for one kind of risk each.
        type: list
        elements: str
        choices:
          - overcommit
          - shrink
          - drain
          - replace
          - adopt
          - node_replacement
      gpufleet_label_new_nodes:
        description:
          - Put a new node into its pool without a run, if the cluster has mutating policies.
        type: bool
        default: true
