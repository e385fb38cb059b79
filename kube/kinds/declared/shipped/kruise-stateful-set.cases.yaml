apiVersion: apps.kruise.io/v1beta1
spec:
  replicas: 3
  template:
    { spec: { containers: [{ resources: { requests: { cpu: 500m } }, envFrom: [{ secretRef: { name: db } }] }] } }
gives:
  replicas: 3
  podSpecs: [spec.template.spec]
  dependencies: [Secret/db]
health:
  - [Healthy, { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReplicas: 3 }]
  - [
      Healthy,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReplicas: 1 },
      { updateStrategy: { rollingUpdate: { partition: 2 } } },
    ]
  - [
      Healthy,
      { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReplicas: 0 },
      { updateStrategy: { type: OnDelete } },
    ]
  - [Progressing, { observedGeneration: 2, replicas: 3, availableReplicas: 3, updatedReplicas: 1 }]
  - [Progressing, { observedGeneration: 2, replicas: 3, availableReplicas: 2, updatedReplicas: 3 }]
  - [Unhealthy, { observedGeneration: 2, conditions: [{ type: FailedCreatePod, status: "True" }] }]
