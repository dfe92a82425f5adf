---
# Written by `make generated` from the definitions of the stages. Do not edit.
argument_specs:
  strict:
    short_description: Install Kueue and keep it configured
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
      gpufleet_workers:
        description:
          - The hosts to which this cluster, as a manager, sends its jobs.
        type: list
        elements: str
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
      gpufleet_kueue_install:
        description:
          - How Kueue is installed.
        type: str
        choices:
          - manifest
          - helm
          - external
        default: manifest
      gpufleet_kueue_version:
        description:
          - The release of Kueue. Unset keeps what is installed.
          - Must be a release with all three numbers, such as v0.19.2.
        type: str
      gpufleet_kueue_manifest:
        description:
          - Path or URL of the release manifest.
        type: str
      gpufleet_kueue_checksum:
        description:
          - Checksum of the release manifest.
          - 'Must be sha256: or sha512: and a hexadecimal digest.'
        type: str
      gpufleet_kueue_config:
        description:
          - Merged over the release's controller Configuration.
        type: dict
      gpufleet_kueue_prometheus:
        description:
          - Install the release's ServiceMonitor.
        type: bool
        default: false
      gpufleet_kueue_prometheus_manifest:
        description:
          - Path or URL of prometheus.yaml, if not beside the manifest.
        type: str
      gpufleet_kueue_visibility_apf:
        description:
          - Install flow control for the visibility API.
        type: bool
        default: false
      gpufleet_kueue_visibility_apf_manifest:
        description:
          - Path or URL of visibility-apf.yaml, if not beside the manifest.
        type: str
      gpufleet_kueue_chart:
        description:
          - Reference or path of the Helm chart.
        type: str
        default: oci://registry.k8s.io/kueue/charts/kueue
      gpufleet_kueue_helm_values:
        description:
          - Further values for the chart.
        type: dict
      gpufleet_kueue_helm_binary:
        description:
          - Name or path of the helm program.
        type: str
        default: helm
      gpufleet_placement:
        description:
          - With C(nodes), a job is admitted only when all its pods fit real nodes. Unset, it is C(quota) where
            jobs could not start under C(nodes), or would have to name another queue.
        type: str
        choices:
          - quota
          - nodes
        default: nodes
      gpufleet_start_timeout:
        description:
          - How long a job may hold GPUs while some of its pods are not Ready.
          - Must be a duration such as 30m, 1h30m or 7d.
        type: str
        default: 30m
      gpufleet_fair_sharing:
        description:
          - Divide spare GPUs by borrow_weight, not by who came first, if Kueue can.
        type: bool
        default: true
      gpufleet_dra:
        description:
          - Have Kueue count the devices of resource claims, if the cluster has DeviceClasses.
        type: bool
        default: true
      gpufleet_alerts:
        description:
          - Write a PrometheusRule with alerts on Kueue, the queues and the budgets.
        type: bool
        default: false
