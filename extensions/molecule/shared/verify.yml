---
- name: Verify
  hosts: gpu_clusters
  gather_facts: false
  module_defaults:
    group/kubernetes.core.k8s:
      kubeconfig: "{{ gpufleet_kubeconfig }}"
  tasks:
    - name: Read the ClusterQueues
      kubernetes.core.k8s_info:
        api_version: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
      register: cluster_queues

    - name: Check that each team has an Active queue
      ansible.builtin.assert:
        that:
          - cluster_queues.resources | map(attribute='metadata.name') | sort == ['speech', 'vision']
          - conditions | selectattr('type', 'eq', 'Active') | map(attribute='status') | list == ['True', 'True']
      vars:
        conditions: "{{ cluster_queues.resources | map(attribute='status.conditions') | flatten }}"

    - name: Submit a GPU job
      kubernetes.core.k8s:
        definition:
          apiVersion: batch/v1
          kind: Job
          metadata:
            name: verify
            namespace: vision
            labels: {kueue.x-k8s.io/queue-name: vision}
          spec:
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: main
                    image: registry.k8s.io/pause:3.10
                    resources:
                      limits: {nvidia.com/gpu: 1}

    - name: Wait until its pod has a node
      kubernetes.core.k8s_info:
        kind: Pod
        namespace: vision
        label_selectors: [batch.kubernetes.io/job-name=verify]
      register: pods
      until: pods.resources | selectattr('spec.nodeName', 'defined') | list | length == 1
      retries: 30
      delay: 2

    - name: Check that Kueue sent it to the team's own pool
      ansible.builtin.assert:
        that: pods.resources[0].spec.nodeSelector['gpufleet/pool'] == 'h100'
