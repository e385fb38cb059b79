apiVersion: gateway.networking.k8s.io/v1
spec:
  parentRefs: [{ name: public }]
gives: {}
health:
  - [
      Healthy,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions: [{ type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 }],
            },
          ],
      },
    ]
  - [
      Healthy,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions: [{ type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 }],
            },
            {
              parentRef: { name: former },
              conditions: [{ type: Accepted, status: "False", reason: NoMatchingParent, observedGeneration: 1 }],
            },
          ],
      },
    ]
  - [Progressing, { parents: [] }]
  - [
      Progressing,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions: [{ type: Accepted, status: "True", reason: Accepted, observedGeneration: 1 }],
            },
          ],
      },
    ]
  - [
      Progressing,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions: [{ type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 }],
            },
          ],
      },
      { parentRefs: [{ name: public }, { name: inner }] },
    ]
  - [
      Unhealthy,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions: [{ type: Accepted, status: "False", reason: NotAllowedByListeners, observedGeneration: 2 }],
            },
          ],
      },
    ]
  - [
      Unhealthy,
      {
        parents:
          [
            {
              parentRef: { name: public },
              conditions:
                [
                  { type: Accepted, status: "True", reason: Accepted, observedGeneration: 2 },
                  { type: ResolvedRefs, status: "False", reason: BackendNotFound, observedGeneration: 2 },
                ],
            },
          ],
      },
    ]
