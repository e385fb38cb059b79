apiVersion: sparkoperator.k8s.io/v1beta2
spec:
  imagePullSecrets: [registry]
  sparkConfigMap: spark
  driver: { cores: 1, coreRequest: 250m, memory: 512m, serviceAccount: spark }
  executor: { instances: 5, cores: 2, memory: 2g, secrets: [{ name: gcs }] }
gives:
  podSpecs: []
  components:
    driver: { replicas: 1, cpu: 250m, memory: 512Mi }
    executor: { replicas: 5, cpu: "2", memory: 2Gi }
  dependencies: [ConfigMap/spark, Secret/gcs, Secret/registry, ServiceAccount/spark]
health:
  - [Healthy, { applicationState: { state: RUNNING } }]
  - [Healthy, { applicationState: { state: COMPLETED } }]
  - [Healthy, { applicationState: { state: SUSPENDED } }, { suspend: true }]
  - [Progressing, { applicationState: { state: SUBMITTED } }]
  - [Progressing, { applicationState: { state: PENDING_RERUN } }]
  - [Unhealthy, { applicationState: { state: FAILED } }]
  - [Unhealthy, { applicationState: { state: SUBMISSION_FAILED } }]
