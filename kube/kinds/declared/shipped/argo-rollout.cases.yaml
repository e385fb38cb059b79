apiVersion: argoproj.io/v1alpha1
spec:
  replicas: 3
  template:
    { spec: { containers: [{ resources: { requests: { cpu: 500m } }, envFrom: [{ secretRef: { name: db } }] }] } }
gives:
  replicas: 3
  podSpecs: [spec.template.spec]
  dependencies: [Secret/db]
health:
  - [Healthy, { observedGeneration: "2", phase: Healthy }]
  - [Progressing, { observedGeneration: "1", phase: Healthy }]
  - [Progressing, { observedGeneration: "1", phase: Degraded }]
  - [Progressing, { phase: Healthy }]
  - [Progressing, { observedGeneration: "2", phase: Paused }]
  - [Unhealthy, { observedGeneration: "2", phase: Degraded }]
