rules:
  - kinds: [Kafka, KafkaBridge, KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaRebalance, KafkaTopic, KafkaUser]
    means: Ready
    ready: [{type: Ready}]
    unless: [{type: NotReady}, {type: ReconciliationPaused}]
    failed:
      - {type: NotReady, reason: InvalidResourceException}
      - {type: NotReady, reason: InvalidConfigurationException}
