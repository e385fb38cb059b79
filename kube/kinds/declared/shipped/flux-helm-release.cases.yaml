apiVersion: helm.toolkit.fluxcd.io/v2
spec:
  valuesFrom: [{ kind: ConfigMap, name: values }, { kind: Secret, name: passwords }]
gives:
  dependencies: [ConfigMap/values, Secret/passwords]
health:
  - [
      Healthy,
      { observedGeneration: 2, conditions: [{ type: Ready, status: "True", reason: Done, observedGeneration: 2 }] },
    ]
  - [
      Progressing,
      { observedGeneration: 1, conditions: [{ type: Ready, status: "True", reason: Done, observedGeneration: 1 }] },
    ]
  - [Progressing, { observedGeneration: -1 }]
  - [
      Progressing,
      {
        observedGeneration: 1,
        conditions: [{ type: Ready, status: "Unknown", reason: Progressing, observedGeneration: 2 }],
      },
    ]
  - [
      Progressing,
      {
        observedGeneration: 1,
        conditions: [{ type: Ready, status: "False", reason: DependencyNotReady, observedGeneration: 2 }],
      },
    ]
  - [
      Unhealthy,
      {
        observedGeneration: 1,
        conditions: [{ type: Ready, status: "False", reason: UpgradeFailed, observedGeneration: 2 }],
      },
    ]
