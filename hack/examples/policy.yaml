# Divides the Deployment's replicas: two in member1 for each one in member2.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: harbour
  namespace: default
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: harbour
  placement:
    clusterAffinity:
      clusterNames: [member1, member2]
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - weight: 2
            targetCluster:
              clusterNames: [member1]
          - weight: 1
            targetCluster:
              clusterNames: [member2]
