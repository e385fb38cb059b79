apiVersion: argoproj.io/v1alpha1
spec:
  serviceAccountName: runner
  volumes: [{ persistentVolumeClaim: { claimName: work } }]
  templates:
    - container: { env: [{ valueFrom: { secretKeyRef: { name: token } } }] }
    - script: { envFrom: [{ configMapRef: { name: settings } }] }
      serviceAccountName: default
gives:
  podSpecs: []
  dependencies: [ConfigMap/settings, PersistentVolumeClaim/work, Secret/token, ServiceAccount/runner]
health:
  - [Healthy, { phase: Running }]
  - [Healthy, { phase: Succeeded }]
  - [Progressing, { phase: Pending }]
  - [Unhealthy, { phase: Failed }]
  - [Unhealthy, { phase: Error }]
