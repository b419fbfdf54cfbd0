rules:
  - kinds: [Job]
    means: Complete
    ready: [{type: Complete}]
    failed: [{type: Failed}, {type: FailureTarget}]
