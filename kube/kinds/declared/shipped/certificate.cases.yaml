apiVersion: cert-manager.io/v1
spec:
  secretName: tls
  keystores: { jks: { passwordSecretRef: { name: keystore } } }
gives:
  dependencies: [Secret/keystore]
health:
  - [Healthy, { conditions: [{ type: Ready, status: "True", reason: Ready, observedGeneration: 2 }] }]
  - [
      Healthy,
      {
        conditions:
          [
            { type: Ready, status: "True", reason: Ready, observedGeneration: 2 },
            { type: Issuing, status: "False", reason: Failed, observedGeneration: 2 },
          ],
      },
    ]
  - [Progressing, { conditions: [{ type: Ready, status: "True", reason: Ready, observedGeneration: 1 }] }]
  - [
      Progressing,
      {
        conditions:
          [
            { type: Ready, status: "False", reason: DoesNotExist, observedGeneration: 2 },
            { type: Issuing, status: "True", reason: DoesNotExist, observedGeneration: 2 },
          ],
      },
    ]
  - [
      Progressing,
      {
        conditions:
          [
            { type: Ready, status: "False", reason: DoesNotExist, observedGeneration: 2 },
            { type: Issuing, status: "False", reason: Failed, observedGeneration: 1 },
          ],
      },
    ]
  - [
      Unhealthy,
      {
        conditions:
          [
            { type: Ready, status: "False", reason: DoesNotExist, observedGeneration: 2 },
            { type: Issuing, status: "False", reason: Failed, observedGeneration: 2 },
          ],
      },
    ]
