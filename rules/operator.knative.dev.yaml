rules:
  - kinds: [KnativeServing, KnativeEventing]
    means: Ready
    ready: [{type: Ready}]
