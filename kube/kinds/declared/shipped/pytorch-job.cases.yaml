apiVersion: kubeflow.org/v1
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 4
      template:
        { spec: { containers: [{ resources: { requests: { cpu: 2 } }, envFrom: [{ secretRef: { name: data } }] }] } }
    Master:
      template:
        { spec: { containers: [{ resources: { requests: { cpu: 1 } }, envFrom: [{ secretRef: { name: data } }] }] } }
gives:
  podSpecs: [spec.pytorchReplicaSpecs.Master.template.spec, spec.pytorchReplicaSpecs.Worker.template.spec]
  components: { Master: { replicas: 1, cpu: "1" }, Worker: { replicas: 4, cpu: "2" } }
  dependencies: [Secret/data]
health:
  - [Healthy, { conditions: [{ type: Running, status: "True" }] }]
  - [Healthy, { conditions: [{ type: Running, status: "False" }, { type: Succeeded, status: "True" }] }]
  - [Healthy, { conditions: [{ type: Suspended, status: "True" }] }, { runPolicy: { suspend: true } }]
  - [Progressing, { conditions: [{ type: Created, status: "True" }] }]
  - [Unhealthy, { conditions: [{ type: Running, status: "False" }, { type: Failed, status: "True" }] }]
