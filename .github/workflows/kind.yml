---
name: molecule on kind

"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # This release of kind makes Kubernetes 1.34 clusters.
      - name: Install kind and kubectl
        uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0
          kubectl_version: v1.34.0

      - name: Converge, converge again, and run a job
        run: make kind
