rules:
  - kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
    means: Available and Reconciled
    ready: [{type: Available}]
    unless: [{jsonPath: .spec.paused, equals: true}, {type: Reconciled, status: "False"}]
