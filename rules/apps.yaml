rules:
  - kinds: [Deployment]
    means: all replicas are updated and available, and no old ones are left
    ready:
      - jsonPath: .status.observedGeneration
      - cel: status.?updatedReplicas.orValue(0) == spec.?replicas.orValue(1)
      - cel: status.?availableReplicas.orValue(0) >= spec.?replicas.orValue(1)
      - cel: status.?replicas.orValue(0) == spec.?replicas.orValue(1)
    unless: [{jsonPath: .spec.paused, equals: true}]
    failed: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]
    otherwise: its rollout has not finished
  - kinds: [StatefulSet]
    means: all replicas are ready, and updated as far as its strategy goes
    ready:
      - jsonPath: .status.observedGeneration
      - cel: status.?readyReplicas.orValue(0) >= spec.?replicas.orValue(1)
      - cel: status.?replicas.orValue(0) == spec.?replicas.orValue(1)
      - cel: status.?availableReplicas.orValue(spec.?replicas.orValue(1)) >= spec.?replicas.orValue(1)
      - anyOf:
          - {jsonPath: .spec.updateStrategy.type, equals: OnDelete}
          - cel: >-
              status.?updatedReplicas.orValue(0) >=
              spec.?replicas.orValue(1) - spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
    otherwise: its rollout has not finished
  - kinds: [DaemonSet]
    means: its pod is updated and available on every node that should have one
    ready:
      - jsonPath: .status.observedGeneration
      - cel: status.?numberAvailable.orValue(0) >= status.desiredNumberScheduled
      - anyOf:
          - {jsonPath: .spec.updateStrategy.type, equals: OnDelete}
          - cel: status.?updatedNumberScheduled.orValue(0) >= status.desiredNumberScheduled
    otherwise: its rollout has not finished
  - kinds: [ReplicaSet]
    means: all replicas are available
    ready:
      - jsonPath: .status.observedGeneration
      - cel: status.?availableReplicas.orValue(0) >= spec.?replicas.orValue(1)
      - cel: status.?replicas.orValue(0) == spec.?replicas.orValue(1)
    unless: [{type: ReplicaFailure}]
    otherwise: it does not have the wanted number of available pods
