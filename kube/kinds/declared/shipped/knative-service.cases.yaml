apiVersion: serving.knative.dev/v1
spec:
  template:
    metadata: { annotations: { autoscaling.knative.dev/min-scale: "2" } }
    spec: { serviceAccountName: web, containers: [{ resources: { requests: { cpu: 100m } } }] }
gives:
  podSpecs: [spec.template.spec]
  components: { revision: { replicas: 2, cpu: 100m } }
  dependencies: [ServiceAccount/web]
health:
  - [Healthy, { observedGeneration: 2, conditions: [{ type: Ready, status: "True" }] }]
  - [Progressing, { observedGeneration: 1, conditions: [{ type: Ready, status: "True" }] }]
  - [Progressing, { observedGeneration: 2, conditions: [{ type: Ready, status: "Unknown" }] }]
  - [Unhealthy, { observedGeneration: 2, conditions: [{ type: Ready, status: "False" }] }]
