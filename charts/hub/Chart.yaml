apiVersion: v2
name: towline-hub
description: The Towline hub, which delivers workloads to the member clusters that dial in.
type: application
version: 0.1.0
appVersion: "0.1.0"
# The bundled control plane starts in order through sidecar containers.
kubeVersion: ">=1.29.0-0"
