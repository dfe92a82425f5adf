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
                    image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1
                    command: ["true"]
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

    - name: End the pod, where no kubelet does
      ansible.builtin.command:
        argv:
          - "{{ kubectl }}"
          - --kubeconfig={{ gpufleet_kubeconfig }}
          - --namespace=vision
          - patch
          - pod/{{ pods.resources[0].metadata.name }}
          - --subresource=status
          - '--patch={"status": {"phase": "Succeeded"}}'
      changed_when: true
      when: not runs_containers

    - name: Wait until the job is complete
      kubernetes.core.k8s_info:
        api_version: batch/v1
        kind: Job
        namespace: vision
        name: verify
      register: jobs
      until: jobs.resources[0].status.completionTime is defined
      retries: 60
      delay: 2

    - name: Wait until Kueue has counted it as finished
      kubernetes.core.k8s_info:
        api_version: kueue.x-k8s.io/v1beta2
        kind: Workload
        namespace: vision
        label_selectors: ["kueue.x-k8s.io/job-uid={{ jobs.resources[0].metadata.uid }}"]
      register: workloads
      until: workloads.resources[0].status.conditions | selectattr('type', 'eq', 'Finished') | list | length == 1
      retries: 30
      delay: 2
