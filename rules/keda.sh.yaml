rules:
  - kinds: [ScaledObject, ScaledJob]
    means: Ready, and neither paused nor on its fallback
    ready: [{type: Ready}]
    unless:
      - {type: Paused}
      - {type: Fallback}
      - {jsonPath: ".metadata.annotations['autoscaling.keda.sh/paused']", equals: true}
