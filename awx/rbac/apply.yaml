---
# An account that can run site.yml. It reads through the roles of plan.yaml, so apply that file first.
# Whoever holds its token can become cluster admin: see `escalate` and `bind` below.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet-apply
  namespace: gpufleet-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-apply
# A server-side apply needs `patch`, and `create` when the object is new.
rules:
  # Kueue's installation
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create, patch, delete]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [create, patch, delete]

  # Kueue's controller and the teams' members get rights that this account does not hold.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [create, patch, delete, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, rolebindings]
    verbs: [create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [extension-apiserver-authentication-reader]
    verbs: [bind]

  # Pools, queues, teams and policies
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, serviceaccounts]
    verbs: [create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [create, patch, delete]
  # Evicts jobs from a flavor, with the consent `drain`.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  # Warns and stops the idle jobs of queues with a max_idle.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]

  # KAI
  - apiGroups: [kai.scheduler]
    resources: [configs, schedulingshards]
    verbs: [create, patch, delete]
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [patch]

  # Autoscalers
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays, nodepools]
    verbs: [create, patch, delete]
  - apiGroups: [exokarpenter.sh, karpenter.k8s.exo]
    resources: ["*"]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-apply
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-apply}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-apply-reads
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet-apply
  namespace: gpufleet-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules]
    verbs: [create, patch, delete]
  # gpufleet_schedule
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [create, patch, delete, escalate, bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-apply
  namespace: gpufleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-apply}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-apply-reads
  namespace: gpufleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet-apply
  namespace: kueue-system
rules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [create, patch, delete]
  # Helm updates its records.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [create, patch, delete, escalate, bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-apply
  namespace: kueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-apply}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-apply-reads
  namespace: kueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet-plan}
subjects:
  - {kind: ServiceAccount, name: gpufleet-apply, namespace: gpufleet-system}
