---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The first release.
  0.2.0:
    release_date: "2026-12-25"
    changes:
      release_summary: Inventories and clusters of 0.1.0 need no change.
      major_changes:
        - >-
          Pools with ``scheduler: kai``, and the role ``kai``. See
          `KAI <https://github.com/gpufleet/kueue/blob/main/docs/kai.md>`__.
        - >-
          Pools with ``autoscale``, ``gpufleet_node_overlays``, and the role ``autoscaling``. See
          `Autoscaled pools <https://github.com/gpufleet/kueue/blob/main/docs/autoscaling.md>`__.
        - >-
          The playbook ``drift``, ``gpufleet_require_plan``, and templates and accounts for
          `AWX <https://github.com/gpufleet/kueue/blob/main/docs/awx.md>`__.
      minor_changes:
        - A JSON Schema for the variables, and argument specs for the roles.
        - A plan that drains a queue lists its waiting jobs too, as ``suspend``.
        - A run warns when TLS verification is off.
      bugfixes:
        - Every request failed with the ``kubernetes`` library 28.
        - The module ``local_queue`` waited in vain for a queue that is too large for its status.
  0.3.0:
    release_date: "2026-12-26"
    changes:
      release_summary: >-
        Inventories and clusters of 0.2.0 need no change. Apply ``awx/rbac`` again, as the accounts now list
        PriorityClasses, DeviceClasses, claims and LeaderWorkerSets, and manage mutating policies and a PrometheusRule. If the inventory
        has ``gpufleet_prometheus_url`` or ``gpufleet_kueue_prometheus``, the first run restarts Kueue to turn its metrics
        of queues on. On a cluster with DeviceClasses, it restarts Kueue to map them.
      major_changes:
        - >-
          Devices that DRA publishes have quota, so a plain ``quota`` for such a pool counts them and no longer cores.
          ``gpufleet_dra: false`` turns that off. See `DRA <https://github.com/gpufleet/kueue/blob/main/docs/dra.md>`__.
        - >-
          ``gpufleet_workers`` makes a cluster the MultiKueue manager of others. See
          `Several clusters as one <https://github.com/gpufleet/kueue/blob/main/docs/multikueue.md>`__.
        - >-
          Every run starts with a summary of its plan, ``gpufleet_plan_file`` writes it for a pull request, and ``--diff``
          shows only changed fields. See `Reviewing a plan <https://github.com/gpufleet/kueue/blob/main/docs/plan.md>`__.
        - >-
          The playbook ``usage``, and a team's ``budget``. See
          `GPU-hours and budgets <https://github.com/gpufleet/kueue/blob/main/docs/usage.md>`__.
        - >-
          ``gpufleet_alerts``, the role ``monitoring`` and a dashboard for Grafana. See
          `Alerts <https://github.com/gpufleet/kueue/blob/main/docs/alerts.md>`__.
        - >-
          A team's members can run ``explain``, and get the right to read their own ClusterQueues. See
          `For members <https://github.com/gpufleet/kueue/blob/main/docs/members.md>`__.
        - >-
          ``gpufleet_workload_defaults``, ``gpufleet_label_new_nodes``, and a team's ``workload_defaults`` and
          ``multi_node``. See `Workload defaults <https://github.com/gpufleet/kueue/blob/main/docs/defaults.md>`__.
        - >-
          A run turns on Kueue's integration for each kind of job that the cluster has, and the kinds of Ray, Kubeflow
          and LeaderWorkerSet are checked against the limits. See
          `Submitting jobs <https://github.com/gpufleet/kueue/blob/main/docs/jobs.md>`__.
        - >-
          ``gpufleet_placement``, ``gpufleet_start_timeout``, ``gpufleet_fair_sharing`` and ``gpufleet_when_short``, and
          a team's ``borrow_weight`` and ``strict_order``. See
          `A full cluster <https://github.com/gpufleet/kueue/blob/main/docs/sharing.md>`__.
        - >-
          ``gpufleet_strict_isolation``, ``gpufleet_allowed_pod_priority_classes``, ``gpufleet_max_grace_period`` and a
          team's ``pod_security``. See
          `Keeping teams apart <https://github.com/gpufleet/kueue/blob/main/docs/isolation.md>`__.
        - >-
          A plan names the running jobs that it exposes to eviction, and ``gpufleet_protect_running`` guards them. A team
          can be ``renamed_from`` another name. See
          `Day two <https://github.com/gpufleet/kueue/blob/main/docs/operations.md>`__.
        - >-
          ``gpufleet_departments``, ``gpufleet_reservations`` and ``gpufleet_now``. A team's ``department``, ``queues``,
          ``preemptible``, ``max_gpus``, ``max_runtime``, ``default_runtime``, ``per_user`` and ``spec``. A priority
          class's ``teams`` and ``default``. See
          `An organisation's rules <https://github.com/gpufleet/kueue/blob/main/docs/organisation.md>`__.
        - >-
          ``gpufleet_accelerators``, and pools for renamed GPUs, sharing plugins and other makers' accelerators. Nodes that
          have one leave the pool ``cpu``, and pods need a queue for it. See
          `Discovery <https://github.com/gpufleet/kueue/blob/main/docs/discovery.md>`__.
      minor_changes:
        - Helm 4 works. The run calls the helm program itself, and the private module ``helm_files`` is gone.
        - >-
          A run warns of an unavailable visibility API, of labels that contradict a node's resources, and of the eviction
          after 30 minutes in a fresh Kueue 0.19.
        - >-
          ``explain`` names a missing priority class, a Deployment whose pods are refused, and the pool of a host that a
          job is pinned to.
        - >-
          ``explain`` names GPUs that are scattered over nodes, a job that no rack could hold, and smaller jobs that keep
          overtaking a large one.
        - A Deployment whose rollout would stall at full quota gets a warning, and ``explain`` names such a stall.
        - >-
          The policies refuse a priority class or a topology level that does not exist, and warn of a job that Kueue may
          admit to nodes that are too small.
        - >-
          ``explain`` names a missing service account, Secret, ConfigMap or volume claim, and prints the commands that go
          with its advice.
        - A run warns if Kueue 0.17.0 to 0.17.2 would evict jobs from the tainted nodes of a pool with a topology.
        - A wait for many queues no longer lists them all again and again, which shortens a first run.
        - Each role registers ``<role>_gpufleet_result``, with ``changed``, ``changes`` and ``msg``.
        - >-
          Each role has a README with its requirements, its variables and an example, and a ``defaults/main.yml`` that
          lists its variables as comments.
        - The collection ships ``changelogs/changelog.yaml``, and a guide and links for antsibull-docs.
        - Both ends of the supported range of kubernetes.core are tested, 5.2.0 and 6.6.0.
      bugfixes:
        - >-
          An MPIJob of ``kubeflow.org/v1``, a Ray worker group with more ``minReplicas`` than ``replicas``, and an edit
          of a RayJob's RayCluster each got GPUs outside the queues. They are refused.
        - A RayJob on an existing RayCluster could not run, and members could not submit a RayService.
        - An unqueued LeaderWorkerSet or Notebook with GPUs was accepted, and only its pods were refused.
        - >-
          On a cluster without KAI, ``--skip-tags admission`` left stale limits, which refused jobs that had come to
          fit.
        - Autoscaled nodes masked the ``shrink`` guard, so that a pool could lose its lasting nodes without consent.
        - A cycle of cohorts that led through someone else's cohort passed validation.
        - >-
          A member could evict other teams' pods with a ``priorityClassName``. Classes that can preempt are now refused,
          but those that teams already use stay allowed, except the system ones.
        - >-
          ``default_queue``, ``manageJobsWithoutQueueName`` and a namespace that joins a team stopped or froze running work
          without consent. They now need ``drain``.
        - A restart of Kueue, or quota that moved between teams, could get more GPUs admitted than there are.
        - A changed ``admissionScope`` of a hand-written queue had no effect until Kueue restarted. The run now restarts it.
        - The advice for an older Deployment that names no queue did not work.
        - Jobs got slices while whole cards were free, and went to nodes of another architecture.
        - System nodes joined the pool ``cpu``. New ones do not, and a run names those that did, for you to exclude.
        - The Karpenter example's taint shut NVIDIA's device plugin out, and EKS Auto Mode got a node life that it refuses.
        - Feature gates and durations on which Kueue does not start passed validation.
        - Kueue's webhooks were not marked for AKS to leave alone, so no run there was idempotent.
        - >-
          ``{h100:8}``, an unknown key with no value, ``users: "alice, bob"``, a ``reserve`` above a node's size and a
          plain quota on a DRA pool were misread in silence.
        - >-
          ``import`` lost objects of files with a slip in them, took too much memory, and said that a queue stayed which
          ``site.yml`` then deleted.
        - Control characters, very long lists and long resource names passed the plan and failed after the first write.
        - A failing exec plugin, a proxy that ``NO_PROXY`` excludes and a short-lived token were handled wrongly.
        - Errors were printed twice, and "Did you mean" offered unlike names.
        - A run failed on a cluster that has some of the Prometheus Operator's CRDs, but not that of the ServiceMonitor.
        - A job with a resource claim ran uncounted under Kueue 0.17, and waited for ever under later releases.
        - Only the first of two adjacent Helm steps ran.
        - A ``pools.json`` of a newer format is refused by name. Its format was never read.
  0.4.0:
    release_date: "2026-12-31"
    changes:
      release_summary: >-
        The safe and fair settings are now the defaults, and an inventory that sets one keeps what it set. If a new default
        would evict a job at once or refuse the next pods of existing work, the first run names that work and stops before it
        writes. Apply ``awx/rbac`` again, as the accounts now read PersistentVolumes, RuntimeClasses and DeviceTaintRules,
        and write the schedule. The first run
        restarts Kueue once, which stops no job.
      breaking_changes:
        - >-
          ``gpufleet_placement`` defaults to ``nodes``, unless the cluster has autoscaled pools, DRA or the like. That is
          one-way, a later change of a pool's taints needs ``replace``, and lent GPUs cannot be taken back from the jobs that
          ran before. To keep comparing totals, as an
          autoscaler that the inventory does not declare needs, set it to ``quota`` before the first run.
        - >-
          ``gpufleet_fair_sharing`` defaults to true where Kueue can. In KAI's pools, ``borrow_weight`` then takes the place
          of ``share`` as the weight for spare GPUs. To keep both as they were, set it to false.
        - >-
          ``gpufleet_protect_running`` defaults to true. Give an edit that evicts at once the consent ``drain``, or set it
          to false.
        - >-
          ``gpufleet_strict_isolation`` defaults to true, and also refuses large unqueued pods that can reach GPU nodes.
          With mutating policies, it hides the GPUs from containers that ask for none. To get only warnings, set it to false.
        - >-
          Privileged containers, ``hostPID``, and a ``hostPath`` to ``/dev`` or the runtime's socket are refused. Give a team
          that needs them ``pod_security: privileged``.
        - >-
          A PriorityClass that can preempt is no longer allowed because it was in use. List it in
          ``gpufleet_allowed_pod_priority_classes``.
        - >-
          ``gpufleet_label_new_nodes`` defaults to true where the cluster has mutating policies. To keep new nodes out of the
          pools until a run, set it to false.
        - >-
          A run that would have the next pods of existing work refused needs ``drain``, where it only warned. Or start with
          ``gpufleet_admission_mode`` set to ``warn``.
        - >-
          A member cannot put a finalizer on a job. List a controller that does so, and has rights only in the team's
          namespace, in ``gpufleet_admission_exempt_users``.
        - >-
          A run refuses credentials whose TLS verification ``K8S_AUTH_VERIFY_SSL`` turns off, as AWX can. Give the credential
          the cluster's CA, or set ``gpufleet_validate_certs`` to false.
        - >-
          ``gpufleet_start_timeout`` holds under both placements, and also for a job that has started and then has a pod that
          is not Ready. Raise it before the first run if your services or jobs can be so for over 30 minutes.
        - >-
          Quota leaves out failed cards, and nodes that have been cordoned or not Ready for an hour. To count them as before,
          set ``gpufleet_capacity`` to ``installed``.
        - >-
          Fixed quotas shrink when nodes are deleted. To have the run stop as before, set ``gpufleet_when_short`` to
          ``refuse``. An edit that promises more than the pool has is refused under ``scale`` too, so lower such a quota.
        - >-
          Under the placement ``nodes``, a job is refused if Kueue could pin it to a node where it cannot run. Change such jobs
          as `A full cluster <https://github.com/gpufleet/kueue/blob/main/docs/sharing.md>`__ says, or try them first with
          ``gpufleet_admission_mode`` set to ``warn``.
        - >-
          The namespace of a removed team stays closed to accelerators. To open it, remove its label ``gpufleet/admission``.
        - >-
          A reservation takes whole nodes from quotas of whole nodes, so other teams may give way than before. Preview it with
          ``gpufleet_now``, and choose them with its new key ``taken_from``.
        - >-
          More nodes never lower a team's share, so shares are rounded in another way, and a team's quota can move by one GPU.
          Preview that with ``--check``. To keep a number, give the team a fixed ``quota``.
        - >-
          Under the placement ``quota``, a job is refused if Kueue could give it a pool without the nodes that it selects. Add the
          ``gpufleet/pool`` that the message names. CronJobs that exist go on as before.
        - >-
          A request for ``deviceclass.resource.kubernetes.io/<class>`` is refused. Use a ResourceClaimTemplate.
        - >-
          Applying ``suspend: true`` to a running job is refused, as it restarted the job. Take that line out of the manifest.
        - >-
          A department without a team is refused if it would take a share. Remove it, or give it ``share: 0``. So is an edit that
          leaves a queue unable to admit any job, or a new team without the ``share`` that it asks for.
        - >-
          ``M`` is no unit of a duration, so write ``m`` for minutes. After another value, an empty one in ``env``, labels or a
          selector must be written as ``''``.
        - The playbook ``explain`` gives a job's last eviction under ``eviction``, and no longer under ``details``.
        - >-
          An inventory with a reservation that is not over, or with a budget that restricts, needs ``gpufleet_schedule``. If AWX
          or cron already runs ``site.yml``, set it to ``external``, or load the AWX templates again, which set it.
      major_changes:
        - >-
          ``gpufleet_schedule`` makes a CronJob that applies reservations, budgets and changes of nodes between your runs, and
          ``max_idle`` has idle jobs give way. See `Between runs <https://github.com/gpufleet/kueue/blob/main/docs/schedule.md>`__.
        - >-
          ``kubectl gpufleet`` shows members their jobs, quota and use, without Ansible. See
          `For members <https://github.com/gpufleet/kueue/blob/main/docs/members.md>`__.
        - >-
          The playbook ``import`` writes teams for a cluster without Kueue, and the report lists what still runs outside the
          queues. See `From a busy cluster to enforced queues <https://github.com/gpufleet/kueue/blob/main/docs/adoption.md>`__.
        - >-
          The playbook ``simulate`` plays a history of jobs on an inventory. It replaces the options of ``make replay`` for
          your own trace. See `Simulating a change <https://github.com/gpufleet/kueue/blob/main/docs/simulate.md>`__.
        - A team's ``paused`` holds all its queues.
        - "With ``access: interactive``, a team's members can run and enter pods, and manage services."
      bugfixes:
        - A new value of a priority class, or new weights for several teams, could cost a job while Kueue had only half of it.
        - A spent budget held its team into the next period for as long as Prometheus did not answer.
        - With ``gpufleet_prune`` off, a team that had left the inventory lost its limits on time and size.
        - >-
          GPU-hours, budgets and idle GPUs are right behind Thanos and VictoriaMetrics. With a short retention, the admissions
          and evictions from before the period are not booked to it.
        - >-
          ``explain`` names a fair share, a new node without its label, a node that is down and missing pods as causes. It knows
          the turns among users, gives no advice that is already followed, and takes a relative ``KUBECONFIG``.
        - Tainted DRA devices count as failed, AMD's partitions have their cards, and ``GpufleetQuotaAboveHardware`` leaves DRA pools out.
        - >-
          Namespaces get the label that Red Hat's Kueue selects, and ``gpufleet_kueue_version`` names the release of an image that has
          only a digest.
        - Kueue's ServiceMonitor gets ``gpufleet_alert_labels``.
        - A manager can pass the edits of a job on to a worker.
        - Feature gates that Kueue 0.20 has dropped are refused before the upgrade.
        - >-
          Numbers with a comma and a container's form of ``env`` get a message that names the cause, and ``-e name=null`` unsets a
          variable.
        - GPUs that pods hold outside the queues are named in the plan, and are not given out twice.
        - A member cannot replace the claim template of a queued job with a larger one.
        - When users take turns, devices such as network cards do not count as GPUs.
        - An interrupted playbook releases the queues that it holds. After a killed one, the report and ``explain`` say so.
        - Under the placement ``nodes``, a pod without requests no longer blocks its team's queue.
        - An urgent job gets its department's quota back from borrowers, and the jobs that it evicts do not start again before it.
        - >-
          The forecast of evictions knows the nodes, no longer gives up on busy clusters, and names a job only if the edit
          changes its risk.
        - Finishing a run that was killed while it moved teams between departments evicts nothing.
        - Of two runs at once, one stops with an error. The lock is the ConfigMap ``gpufleet-system/gpufleet-lock``.
        - >-
          A Kueue that something else restarts loads its queues before it admits jobs. If it pins jobs to occupied nodes, the
          report, ``explain`` and ``GpufleetTimeoutsAfterRestart`` show that, and the next run corrects it.
      minor_changes:
        - >-
          With mutating policies, small pods that have anti-affinity or a host port run under the placement ``nodes``.
          Nodes get the extended resources ``gpufleet/apart-0`` to ``gpufleet/apart-7`` for that.
        - "``gpufleet_prometheus_tenant``, for Mimir."
        - The playbook ``explain`` gives the latest time by which a job starts, where time limits tell it.
        - The CSV of ``usage`` has the further column ``won_back``, after ``evictions``.
        - The report names the namespaces that hold GPUs outside the queues.
        - The report names sick nodes and jobs that are evicted again and again, and ``GpufleetEvictedRepeatedly`` alerts on those jobs.
        - The tests run Kueue 0.19.2, which is the release that a new cluster gets.
        - >-
          What differs on other releases of Kueue is on
          `one page <https://github.com/gpufleet/kueue/blob/main/docs/releases.md>`__.
        - A run that lacks consents finds them all with one reading of the cluster, and lists Workloads at most once.
        - A run that would overwrite someone else's label on a node shows the plan that ``adopt`` would allow.
