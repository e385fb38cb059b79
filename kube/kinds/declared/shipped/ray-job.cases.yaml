apiVersion: ray.io/v1
spec:
  rayClusterSpec:
    headGroupSpec:
      template:
        { spec: { containers: [{ resources: { requests: { cpu: 1 } }, envFrom: [{ secretRef: { name: redis } }] }] } }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 3
        template:
          {
            spec: { containers: [{ resources: { requests: { cpu: 4 } }, envFrom: [{ secretRef: { name: models } }] }] },
          }
      - groupName: spare
        template: { spec: {} }
gives:
  podSpecs:
    - spec.rayClusterSpec.headGroupSpec.template.spec
    - spec.rayClusterSpec.workerGroupSpecs.0.template.spec
    - spec.rayClusterSpec.workerGroupSpecs.1.template.spec
  components: { head: { replicas: 1, cpu: "1" }, gpu: { replicas: 3, cpu: "4" }, spare: { replicas: 0 } }
  dependencies: [Secret/models, Secret/redis]
health:
  - [Healthy, { jobDeploymentStatus: Running, jobStatus: RUNNING }]
  - [Healthy, { jobDeploymentStatus: Complete, jobStatus: SUCCEEDED }]
  - [Healthy, { jobDeploymentStatus: Suspended }, { suspend: true }]
  - [Progressing, { jobDeploymentStatus: Initializing }]
  - [Progressing, { jobDeploymentStatus: Running, jobStatus: PENDING }]
  - [Progressing, { jobDeploymentStatus: Retrying, jobStatus: FAILED }]
  - [Unhealthy, { jobDeploymentStatus: Failed }]
  - [Unhealthy, { jobDeploymentStatus: Complete, jobStatus: FAILED }]
