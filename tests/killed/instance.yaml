config:
  user.note: first
  user.pulumi-ready.creating: 89ef4d9a97d27539958fb523abfafd01
  user.pulumi-ready.once.233b86e3ae9ef46087e295f8ba47f578: 89ef4d9a97d27539958fb523abfafd01
  user.pulumi-ready.token: 3d763673b4027cf087e1aa69ef986498
devices: {}
ephemeral: false
profiles:
- default
stateful: false
description: ""
