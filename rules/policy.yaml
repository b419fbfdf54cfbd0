# From the Kubernetes API reference for policy/v1.
rules:
  - kinds: [PodDisruptionBudget]
    means: it has as many healthy pods as it asks for, or selects none
    ready:
      - jsonPath: .status.observedGeneration
      - cel: >-
          status.?currentHealthy.orValue(0) >= status.?desiredHealthy.orValue(0) || status.?expectedPods.orValue(0) == 0
    unless: [{type: DisruptionAllowed, status: "False", reason: SyncFailed}]
    otherwise: it has too few healthy pods
