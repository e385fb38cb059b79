apiVersion: gateway.networking.k8s.io/v1
spec:
  listeners:
    - tls: { certificateRefs: [{ kind: Secret, name: tls }, { kind: Secret, name: shared, namespace: other }] }
    - tls: { certificateRefs: [{ kind: Secret, name: api, namespace: shop }] }
gives:
  dependencies: [Secret/api, Secret/tls]
health:
  - [
      Healthy,
      {
        conditions:
          [
            { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
            { type: Programmed, status: "True", reason: Programmed, observedGeneration: 2 },
          ],
      },
    ]
  - [Progressing, { conditions: [{ type: Accepted, status: "Unknown", reason: Pending }] }]
  - [
      Progressing,
      {
        conditions:
          [
            { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
            { type: Programmed, status: "True", reason: Programmed, observedGeneration: 1 },
          ],
      },
    ]
  - [
      Progressing,
      {
        conditions:
          [
            { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
            { type: Programmed, status: "False", reason: AddressNotAssigned, observedGeneration: 2 },
          ],
      },
    ]
  - [Unhealthy, { conditions: [{ type: Accepted, status: "False", reason: InvalidParameters, observedGeneration: 2 }] }]
  - [
      Unhealthy,
      {
        conditions:
          [
            { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
            { type: Programmed, status: "False", reason: Invalid, observedGeneration: 2 },
          ],
      },
    ]
  - [
      Unhealthy,
      {
        conditions:
          [
            { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
            { type: Programmed, status: "True", reason: Programmed, observedGeneration: 2 },
          ],
        listeners:
          [
            {
              conditions:
                [{ type: ResolvedRefs, status: "False", reason: InvalidCertificateRef, observedGeneration: 2 }],
            },
          ],
      },
    ]
