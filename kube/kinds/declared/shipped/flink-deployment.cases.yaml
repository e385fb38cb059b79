apiVersion: flink.apache.org/v1beta1
spec:
  serviceAccount: flink
  podTemplate: { spec: { volumes: [{ configMap: { name: jars } }] } }
  jobManager: { resource: { cpu: 0.5, memory: 2048m } }
  taskManager:
    replicas: 4
    resource: { cpu: 2, memory: 4Gi }
    podTemplate:
      { spec: { containers: [{ resources: { requests: { cpu: 100m } }, envFrom: [{ secretRef: { name: s3 } }] }] } }
gives:
  replicas: 4
  podSpecs: [spec.taskManager.podTemplate.spec, spec.podTemplate.spec]
  components:
    jobManager: { replicas: 1, cpu: 500m, memory: 2Gi }
    taskManager: { replicas: 4, cpu: 2100m, memory: 4Gi }
    common: { replicas: 0 }
  dependencies: [ConfigMap/jars, Secret/s3, ServiceAccount/flink]
health:
  - [Healthy, { observedGeneration: 2, lifecycleState: STABLE, jobManagerDeploymentStatus: READY }]
  - [Healthy, { observedGeneration: 2, lifecycleState: STABLE, jobStatus: { state: RUNNING } }, { job: {} }]
  - [Healthy, { observedGeneration: 2, lifecycleState: SUSPENDED }, { job: { state: suspended } }]
  - [Progressing, { observedGeneration: 2, lifecycleState: STABLE, jobStatus: { state: RESTARTING } }, { job: {} }]
  - [Progressing, { observedGeneration: 2, lifecycleState: UPGRADING }]
  - [Progressing, { observedGeneration: 1, lifecycleState: STABLE, jobManagerDeploymentStatus: READY }]
  - [Unhealthy, { observedGeneration: 2, lifecycleState: ROLLED_BACK }]
  - [Unhealthy, { observedGeneration: 2, lifecycleState: DEPLOYED, jobManagerDeploymentStatus: ERROR }]
