rules:
  - kinds: [SealedSecret]
    means: Synced
    ready: [{type: Synced}]
