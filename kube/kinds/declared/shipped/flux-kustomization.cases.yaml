apiVersion: kustomize.toolkit.fluxcd.io/v1
spec:
  decryption: { secretRef: { name: sops } }
  postBuild: { substituteFrom: [{ kind: ConfigMap, name: variables }] }
gives:
  dependencies: [ConfigMap/variables, Secret/sops]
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
        conditions: [{ type: Ready, status: "False", reason: BuildFailed, observedGeneration: 2 }],
      },
    ]
