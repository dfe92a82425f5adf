---
# AWX installs these when it syncs the project, and execution-environment.yml builds them into the image.
collections:
  - name: kubernetes.core
    version: ">=5.2.0,<7.0.0"
