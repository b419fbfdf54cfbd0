rules:
  - kinds: [RabbitmqCluster]
    means: available, with all replicas ready
    ready: [{type: AllReplicasReady}, {type: ClusterAvailable}]
    unless:
      - {type: ReconcileSuccess, status: "False"}
      - {type: ReconcileSuccess, status: Unknown}
      - {jsonPath: ".metadata.labels['rabbitmq.com/pauseReconciliation']", equals: true}
  - kinds:
      [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, SchemaReplication, Shovel,
       SuperStream, TopicPermission, User, Vhost]
    means: Ready
    ready: [{type: Ready}]
