apiVersion: ray.io/v1
spec:
  headGroupSpec:
    template:
      { spec: { containers: [{ resources: { requests: { cpu: 1 } }, envFrom: [{ secretRef: { name: redis } }] }] } }
  workerGroupSpecs:
    - groupName: gpu
      replicas: 3
      template:
        { spec: { containers: [{ resources: { requests: { cpu: 4 } }, envFrom: [{ secretRef: { name: models } }] }] } }
    - groupName: spare
      template: { spec: {} }
gives:
  podSpecs:
    - spec.headGroupSpec.template.spec
    - spec.workerGroupSpecs.0.template.spec
    - spec.workerGroupSpecs.1.template.spec
  components: { head: { replicas: 1, cpu: "1" }, gpu: { replicas: 3, cpu: "4" }, spare: { replicas: 0 } }
  dependencies: [Secret/models, Secret/redis]
health:
  - [Healthy, { observedGeneration: 2, state: ready, readyWorkerReplicas: 3, desiredWorkerReplicas: 3 }]
  - [Healthy, { state: suspended }, { suspend: true }]
  - [Progressing, { state: ready, desiredWorkerReplicas: 3 }]
  - [Progressing, { observedGeneration: 1, state: ready }]
  - [Progressing, { state: ready, conditions: [{ type: HeadPodReady, status: "False" }] }]
  - [Unhealthy, { conditions: [{ type: ReplicaFailure, status: "True" }] }]
