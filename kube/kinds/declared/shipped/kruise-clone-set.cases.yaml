apiVersion: apps.kruise.io/v1alpha1
spec:
  replicas: 3
  template:
    { spec: { containers: [{ resources: { requests: { cpu: 500m } }, envFrom: [{ secretRef: { name: db } }] }] } }
gives:
  replicas: 3
  podSpecs: [spec.template.spec]
  dependencies: [Secret/db]
health:
  - [
      Healthy,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReadyReplicas: 3, expectedUpdatedReplicas: 3 },
    ]
  - [
      Healthy,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReadyReplicas: 1, expectedUpdatedReplicas: 1 },
      { updateStrategy: { partition: 60% } },
    ]
  - [Healthy, { observedGeneration: 2, replicas: 0, availableReplicas: 0, updatedReadyReplicas: 0 }, { replicas: 0 }]
  - [
      Progressing,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReadyReplicas: 1, expectedUpdatedReplicas: 3 },
    ]
  - [
      Progressing,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReadyReplicas: 1 },
      { updateStrategy: { partition: 0 } },
    ]
  - [Progressing, { observedGeneration: 1, replicas: 3, availableReplicas: 3, updatedReadyReplicas: 3 }]
  - [Unhealthy, { observedGeneration: 2, conditions: [{ type: FailedScale, status: "True" }] }]
