rules:
  - kinds: [Cluster]
    means: Provisioned, and Ready or Available
    ready:
      - status: Provisioned
      - anyOf: [{type: Ready}, {type: Available}]
    unless: &paused
      - {jsonPath: .spec.paused, equals: true}
      - {cel: "'cluster.x-k8s.io/paused' in metadata.annotations"}
      - {type: Paused}
      - {type: RollingOut}
      - {type: Ready, status: "False"}
    failed: &failed [{status: Failed}]
  - kinds: [Machine]
    means: Running and Ready
    ready: [{status: Running}, {type: Ready}]
    unless: *paused
    failed: *failed
  - kinds: [MachinePool]
    means: Running
    ready: [{status: Running}]
    unless: *paused
    failed: *failed
  - kinds: [MachineDeployment]
    means: Running, with all replicas updated
    ready:
      - status: Running
      - cel: status.?upToDateReplicas.orValue(status.?updatedReplicas.orValue(0)) >= spec.?replicas.orValue(0)
    unless: *paused
    failed: *failed
  - kinds: [MachineSet]
    means: all replicas are ready
    ready: [{cel: "status.?readyReplicas.orValue(0) == spec.?replicas.orValue(1)"}]
    unless: *paused
  - kinds: [MachineHealthCheck]
    means: all its machines are healthy
    ready: [{cel: "status.?currentHealthy.orValue(0) == status.?expectedMachines.orValue(0)"}]
    unless: *paused
