---
# An account that can plan, check for drift, report and explain. It can write nothing.
# Apply namespaces.yaml first.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet-plan
  namespace: gpufleet-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-plan
rules:
  # The hardware, and what runs on it
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]

  # Kueue's installation
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [get, list]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules, servicemonitors]
    verbs: [get, list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [get, list]

  # Queues, teams and policies
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - clusterqueues
      - cohorts
      - localqueues
      - resourceflavors
      - topologies
      - workloadpriorityclasses
      - workloads
    verbs: [get, list]
  - apiGroups: [""]
    resources: [limitranges, namespaces, resourcequotas, serviceaccounts]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list]
  # Whoever binds a policy to a kind must be allowed to list it.
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [get, list]

  # Other kinds of job, for explain
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [list]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [list]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [list]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [list]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [list]

  # KAI
  - apiGroups: [kai.scheduler]
    resources: [configs, schedulingshards]
    verbs: [get, list]
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups, queues]
    verbs: [get, list]

  # Autoscalers
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodeoverlays, nodepools]
    verbs: [get, list]
  - apiGroups: [exokarpenter.sh, karpenter.k8s.exo]
    resources: ["*"]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-plan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-plan, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet-plan
  namespace: gpufleet-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-plan
  namespace: gpufleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-plan, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet-plan
  namespace: kueue-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  # The release's own Secret, and Helm's records. Remove this rule if gpufleet_kueue_install is external.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-plan
  namespace: kueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-plan, namespace: gpufleet-system}
