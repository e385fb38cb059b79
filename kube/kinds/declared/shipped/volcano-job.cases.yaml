apiVersion: batch.volcano.sh/v1alpha1
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        { spec: { containers: [{ resources: { requests: { cpu: 2 } }, envFrom: [{ secretRef: { name: ssh } }] }] } }
gives:
  podSpecs: [spec.tasks.0.template.spec]
  components: { worker: { replicas: 2, cpu: "2" } }
  dependencies: [Secret/ssh]
health:
  - [Healthy, { state: { phase: Running } }]
  - [Healthy, { state: { phase: Completed } }]
  - [Progressing, { state: { phase: Pending } }]
  - [Progressing, { state: { phase: Restarting } }]
  - [Unhealthy, { state: { phase: Failed } }]
  - [Unhealthy, { state: { phase: Aborted } }]
