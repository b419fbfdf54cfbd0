rules:
  - kinds: [APIService]
    means: Available
    ready: [{type: Available}]
