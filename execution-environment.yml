---
# The image of the scheduled runs. AWX runs the playbooks in it too, with the collection of the project's checkout.
#   ansible-builder build --tag registry.example.com/gpufleet:0.4.0
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.20,<2.21
  ansible_runner:
    package_pip: ansible-runner>=2.4,<3
  galaxy: collections/requirements.yml
  python: requirements.txt
  system:
    # To unpack Helm.
    - gzip
    - tar
  exclude:
    # kubernetes.core asks for these command-line clients, which nothing here runs.
    system: [kubernetes-client, openshift-clients]

additional_build_files:
  - {src: galaxy.yml, dest: collection}
  - {src: meta, dest: collection/meta}
  - {src: playbooks, dest: collection/playbooks}
  - {src: plugins, dest: collection/plugins}
  - {src: roles, dest: collection/roles}

additional_build_steps:
  append_final:
    - COPY _build/collection /usr/share/ansible/collections/ansible_collections/gpufleet/kueue
    # Only for installing Kueue or KAI from a chart.
    - ARG HELM_VERSION=v3.19.0
    - >-
      RUN cd /tmp && arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
      && file="helm-${HELM_VERSION}-linux-${arch}.tar.gz"
      && curl -fsSL -O "https://get.helm.sh/${file}" -O "https://get.helm.sh/${file}.sha256sum"
      && sha256sum --check "${file}.sha256sum"
      && tar -xzf "${file}" -C /usr/local/bin --strip-components 1 "linux-${arch}/helm"
      && rm "${file}" "${file}.sha256sum"
