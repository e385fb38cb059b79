apiVersion: v2
name: towline-hub
description: The Towline hub, which delivers workloads to the member clusters that dial in.
type: application
version: 0.1.0
appVersion: "0.1.0"
# The hub needs ValidatingAdmissionPolicy, and its bundled control plane needs sidecar containers.
kubeVersion: ">=1.30.0-0"
