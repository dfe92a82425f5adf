---
# Written by `make generated` from the definitions of the stages. Do not edit.
argument_specs:
  strict:
    short_description: Apply admission policies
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
      gpufleet_departments:
        description:
          - Groups of teams that share a quota.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the department and of its cohort.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
            required: true
          department:
            description:
              - The department that it belongs to, of whose quota it gets a part.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
          quota:
            description:
              - What it is owed in each pool.
              - Must be a mapping of pool to a quantity such as 8, 500m or 16Gi, or a percentage, or a mapping of
                resource to either.
            type: dict
          share:
            description:
              - Its weight in what fixed quotas leave over.
              - Must be a number from 0 to 1000000.
            type: float
          borrow:
            description:
              - Whether it may use idle quota of others, or how much in each pool.
              - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m or 16Gi,
                or a percentage, or a mapping of resource to either.
            type: raw
            default: true
          borrow_weight:
            description:
              - Its weight when spare GPUs are shared fairly. 1 by default.
              - Must be a number from 0 to 1000000.
            type: float
          lend:
            description:
              - Whether others may use its idle quota, or how much in each pool.
              - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m or 16Gi,
                or a percentage, or a mapping of resource to either.
            type: raw
            default: true
      gpufleet_teams:
        description:
          - The teams and what each is owed.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the team and of its queues.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
            required: true
          namespaces:
            description:
              - Its namespaces. By default one, named after the team.
              - Must be a list, each entry a name of at most 63 lower-case letters, digits and '-'.
            type: list
            elements: str
          department:
            description:
              - The department that it belongs to, of whose quota it gets a part.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
          quota:
            description:
              - What it is owed in each pool.
              - Must be a mapping of pool to a quantity such as 8, 500m or 16Gi, or a percentage, or a mapping of
                resource to either.
            type: dict
          share:
            description:
              - Its weight in what fixed quotas leave over.
              - Must be a number from 0 to 1000000.
            type: float
          borrow:
            description:
              - Whether it may use idle quota of others, or how much in each pool.
              - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m or 16Gi,
                or a percentage, or a mapping of resource to either.
            type: raw
            default: true
          borrow_weight:
            description:
              - Its weight when spare GPUs are shared fairly. 1 by default.
              - Must be a number from 0 to 1000000.
            type: float
          lend:
            description:
              - Whether others may use its idle quota, or how much in each pool.
              - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m or 16Gi,
                or a percentage, or a mapping of resource to either.
            type: raw
            default: true
          reclaim:
            description:
              - Which borrowers are evicted when it needs its quota back. With strict_order, any means lower_priority.
            type: str
            choices:
              - any
              - lower_priority
              - never
            default: any
          preempt_lower_priority:
            description:
              - Let its jobs evict its own jobs of lower priority.
            type: bool
            default: false
          strict_order:
            description:
              - Start its jobs in order, and hold freed GPUs for the one that is next.
            type: bool
            default: false
          paused:
            description:
              - Start no job in any of its queues. With drain, evict its running jobs too.
              - Must be true or false, or one of drain.
            type: raw
            default: false
          default_queue:
            description:
              - Queue unlabelled work instead of refusing it.
            type: bool
            default: false
          preemptible:
            description:
              - With false, no other job ever evicts its work, and so it does not borrow.
            type: bool
            default: true
          max_gpus:
            description:
              - Most accelerators that one job may ask for.
              - Must be a whole number from 0 to 1000000.
            type: int
          max_runtime:
            description:
              - Its jobs need a time limit of at most this.
              - Must be a duration such as 30m, 1h30m or 7d.
            type: str
          default_runtime:
            description:
              - The time limit for its jobs that state none.
              - Must be a duration such as 30m, 1h30m or 7d.
            type: str
          max_idle:
            description:
              - After this long without using its GPUs, a job gives way to one that waits.
              - Must be a duration such as 30m, 1h30m or 7d.
            type: str
          spec:
            description:
              - Merged over its ClusterQueue's spec, for what has no key of its own.
            type: dict
          per_user:
            description:
              - Its listed users take turns, by their recent use of GPUs.
            type: bool
            default: false
          budget:
            description:
              - The GPU-hours that it may use in a period.
            type: dict
            options:
              gpu_hours:
                description:
                  - What it may use of each pool in a period.
                  - Must be a mapping, each value a number from 0 to 1000000000.
                type: dict
                required: true
              per:
                description:
                  - The calendar period, in UTC.
                type: str
                choices:
                  - week
                  - month
                  - quarter
                  - year
                default: month
              when_spent:
                description:
                  - What a run does once the budget is spent. None evicts a job.
                type: str
                choices:
                  - warn
                  - no_borrowing
                  - hold
                default: warn
          multi_node:
            description:
              - Keep the pods of its jobs close together, such as in one rack.
            type: dict
            options:
              require:
                description:
                  - A level of the pool's topology. A job waits until it fits one such place.
                  - Must be a key such as name or example.com/name.
                type: str
              prefer:
                description:
                  - A level of the pool's topology. A job spreads out if it does not fit one now.
                  - Must be a key such as name or example.com/name.
                type: str
          workload_defaults:
            description:
              - Merged over gpufleet_workload_defaults. With false, it gets none.
            type: raw
            default: true
            options:
              scheduler_name:
                description:
                  - The scheduler for its pods, which must already run.
                  - Must be a name of lower-case letters, digits, '-' and '.'.
                type: str
              per_gpu:
                description:
                  - Requests for each GPU of a container, or auto for one GPU's part of its node.
                type: raw
                options:
                  cpu:
                    description:
                      - The cpu for each.
                      - Must be a quantity such as 8, 500m or 16Gi.
                    type: raw
                  memory:
                    description:
                      - The memory for each.
                      - Must be a quantity such as 8, 500m or 16Gi.
                    type: raw
              shared_memory:
                description:
                  - The size of /dev/shm.
                  - Must be a quantity such as 8, 500m or 16Gi.
                type: raw
                default: 0
              env:
                description:
                  - Environment variables.
                  - Must be a mapping, each value text.
                type: dict
              volumes:
                description:
                  - Volumes that many nodes can share.
                type: list
                elements: dict
                options:
                  claim:
                    description:
                      - A PersistentVolumeClaim in the job's namespace.
                      - Must be a name of lower-case letters, digits, '-' and '.'.
                    type: str
                    required: true
                  path:
                    description:
                      - Where it is mounted.
                      - Must be an absolute path.
                    type: str
                    required: true
                  env:
                    description:
                      - An environment variable that gets that path.
                      - Must be the name of an environment variable.
                    type: str
                  read_only:
                    description:
                      - Mount it read-only.
                    type: bool
              ray:
                description:
                  - For Ray's kinds.
                type: dict
                options:
                  image:
                    description:
                      - The image of containers that name none.
                      - Must be an image.
                    type: str
                  head_memory:
                    description:
                      - The memory that the head requests.
                      - Must be a quantity such as 8, 500m or 16Gi.
                    type: raw
          queues:
            description:
              - Further queues, carved out of its quota.
            type: list
            elements: dict
            options:
              name:
                description:
                  - Name of its LocalQueues, which jobs put into their label.
                  - Must be a name of at most 63 lower-case letters, digits and '-'.
                type: str
                required: true
              quota:
                description:
                  - Its part of the team's quota in each pool.
                  - Must be a mapping of pool to a quantity such as 8, 500m or 16Gi, or a percentage, or a mapping
                    of resource to either.
                type: dict
              borrow:
                description:
                  - Whether it may use idle quota of others, or how much in each pool.
                  - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m
                    or 16Gi, or a percentage, or a mapping of resource to either.
                type: raw
                default: true
              lend:
                description:
                  - Whether others may use its idle quota, or how much in each pool.
                  - Must be true or false, or a mapping of pool to true or false, or a quantity such as 8, 500m
                    or 16Gi, or a percentage, or a mapping of resource to either.
                type: raw
                default: true
              preemptible:
                description:
                  - With false, no other job ever evicts its work, and so it does not borrow.
                type: bool
              max_gpus:
                description:
                  - Most accelerators that one job may ask for.
                  - Must be a whole number from 0 to 1000000.
                type: int
              max_runtime:
                description:
                  - Its jobs need a time limit of at most this.
                  - Must be a duration such as 30m, 1h30m or 7d.
                type: str
              default_runtime:
                description:
                  - The time limit for its jobs that state none.
                  - Must be a duration such as 30m, 1h30m or 7d.
                type: str
              max_idle:
                description:
                  - After this long without using its GPUs, a job gives way to one that waits.
                  - Must be a duration such as 30m, 1h30m or 7d.
                type: str
              spec:
                description:
                  - Merged over its ClusterQueue's spec, for what has no key of its own.
                type: dict
          admission_mode:
            description:
              - Its own mode, in place of gpufleet_admission_mode.
            type: str
            choices:
              - deny
              - warn
              - audit
              - disabled
          pod_security:
            description:
              - The Pod Security level that its namespaces enforce. Only privileged lets pods reach a node's devices.
            type: str
            choices:
              - privileged
              - baseline
              - restricted
          renamed_from:
            description:
              - Its former name. Running jobs finish, and waiting ones move.
              - Must be a name of at most 63 lower-case letters, digits and '-'.
            type: str
          members:
            description:
              - Who may submit and watch jobs in its namespaces.
            type: dict
            options:
              users:
                description:
                  - User names, as the cluster authenticates them.
                type: list
                elements: str
              groups:
                description:
                  - Group names.
                type: list
                elements: str
              service_accounts:
                description:
                  - A name is created in each of the team's namespaces. C(namespace/name) is an account that exists
                    elsewhere.
                  - Must be a list, each entry a name or namespace/name.
                type: list
                elements: str
              access:
                description:
                  - With interactive, they can also run and enter pods, and manage services.
                type: str
                choices:
                  - jobs
                  - interactive
                default: jobs
              cluster_roles:
                description:
                  - Further ClusterRoles for them there, such as edit.
                  - Must be a list, each entry the name of a ClusterRole.
                type: list
                elements: str
          limits:
            description:
              - Limits for each of its namespaces, on what Kueue does not count.
            type: dict
            options:
              objects:
                description:
                  - Most objects of each resource, such as jobs or secrets.
                  - Must be a mapping, each value a whole number from 0 to 2147483647.
                type: dict
              storage:
                description:
                  - Most storage that its PersistentVolumeClaims may request in all.
                  - Must be a quantity such as 8, 500m or 16Gi.
                type: raw
              default_requests:
                description:
                  - Requests for containers that state none.
                  - Must be a mapping of resource to quantity.
                type: dict
      gpufleet_strict_isolation:
        description:
          - Refuse work that can get in other teams' way, and give pod slots a quota. False only warns.
        type: bool
        default: true
      gpufleet_priority_classes:
        description:
          - Priorities that jobs can name.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the WorkloadPriorityClass.
              - Must be a name of at most 63 lower-case letters, digits, '-' and '.'.
            type: str
            required: true
          value:
            description:
              - Higher goes first.
              - Must be a whole number from -2147483648 to 2147483647.
            type: int
            required: true
          description:
            description:
              - When to use it.
            type: str
          default:
            description:
              - Give it to jobs that name no class.
            type: bool
            default: false
          teams:
            description:
              - The teams and departments that may use it. By default, all.
              - Must be a list, each entry a name of at most 63 lower-case letters, digits and '-'.
            type: list
            elements: str
      gpufleet_cluster_queues:
        description:
          - Hand-written queues.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the ClusterQueue.
              - Must be a name of lower-case letters, digits, '-' and '.'.
            type: str
            required: true
          spec:
            description:
              - A whole ClusterQueueSpec, in either API version.
            type: dict
            required: true
          namespaces:
            description:
              - Namespaces that get a LocalQueue for it.
            type: list
            elements: dict
            options:
              name:
                description:
                  - The namespace.
                  - Must be a name of at most 63 lower-case letters, digits and '-'.
                type: str
                required: true
              local_queue:
                description:
                  - Name of its LocalQueue. By default the ClusterQueue's.
                  - Must be a name of at most 63 lower-case letters, digits, '-' and '.'.
                type: str
              spec:
                description:
                  - Further fields of that LocalQueue, such as fairSharing.
                type: dict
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
      gpufleet_node_overlays:
        description:
          - Prices and capacity that Karpenter reckons with.
        type: list
        elements: dict
        options:
          name:
            description:
              - Name of the NodeOverlay.
              - Must be a name of lower-case letters, digits, '-' and '.'.
            type: str
            required: true
          pools:
            description:
              - The pools that it reaches, or C(all).
              - Must be a list, each entry a name of lower-case letters, digits, '-' and '.'.
            type: list
            elements: str
            required: true
          requirements:
            description:
              - The machines of those pools that it reaches.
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
          weight:
            description:
              - Where overlays overlap, the heaviest wins.
              - Must be a whole number from 1 to 10000.
            type: int
          price:
            description:
              - The price that Karpenter reckons with.
              - Must be a price such as 4 or 1.25.
            type: float
          price_adjustment:
            description:
              - 'A change to the price, with its sign: "+1.2" or "-10%".'
              - Must be an adjustment with its sign, such as "+1.2", "-0.5" or "-10%".
            type: str
          capacity:
            description:
              - Extended resources of each node. They count toward quota.
              - Must be a mapping of resource to quantity.
            type: dict
      gpufleet_admission_mode:
        description:
          - What happens to work that breaks a policy.
        type: str
        choices:
          - deny
          - warn
          - audit
          - disabled
        default: deny
      gpufleet_admission_exempt_users:
        description:
          - Users and service accounts that no policy applies to.
        type: list
        elements: str
      gpufleet_admission_check_node_size:
        description:
          - Refuse pods that are larger than any node of today.
        type: bool
        default: true
      gpufleet_allowed_pod_priority_classes:
        description:
          - PriorityClasses that teams' pods may name, although they can evict others.
          - Must be a list, each entry a name of lower-case letters, digits, '-' and '.'.
        type: list
        elements: str
      gpufleet_max_grace_period:
        description:
          - The longest time that a pod with accelerators should be given to stop.
          - Must be a duration such as 30m, 1h30m or 7d.
        type: str
        default: 30m
      gpufleet_workload_defaults:
        description:
          - What a job gets where it states nothing.
        type: dict
        options:
          scheduler_name:
            description:
              - The scheduler for its pods, which must already run.
              - Must be a name of lower-case letters, digits, '-' and '.'.
            type: str
          per_gpu:
            description:
              - Requests for each GPU of a container, or auto for one GPU's part of its node.
            type: raw
            options:
              cpu:
                description:
                  - The cpu for each.
                  - Must be a quantity such as 8, 500m or 16Gi.
                type: raw
              memory:
                description:
                  - The memory for each.
                  - Must be a quantity such as 8, 500m or 16Gi.
                type: raw
          shared_memory:
            description:
              - The size of /dev/shm.
              - Must be a quantity such as 8, 500m or 16Gi.
            type: raw
            default: 0
          env:
            description:
              - Environment variables.
              - Must be a mapping, each value text.
            type: dict
          volumes:
            description:
              - Volumes that many nodes can share.
            type: list
            elements: dict
            options:
              claim:
                description:
                  - A PersistentVolumeClaim in the job's namespace.
                  - Must be a name of lower-case letters, digits, '-' and '.'.
                type: str
                required: true
              path:
                description:
                  - Where it is mounted.
                  - Must be an absolute path.
                type: str
                required: true
              env:
                description:
                  - An environment variable that gets that path.
                  - Must be the name of an environment variable.
                type: str
              read_only:
                description:
                  - Mount it read-only.
                type: bool
          ray:
            description:
              - For Ray's kinds.
            type: dict
            options:
              image:
                description:
                  - The image of containers that name none.
                  - Must be an image.
                type: str
              head_memory:
                description:
                  - The memory that the head requests.
                  - Must be a quantity such as 8, 500m or 16Gi.
                type: raw
