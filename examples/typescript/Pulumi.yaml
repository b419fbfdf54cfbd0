name: token
runtime: nodejs
description: A service account's token, handed on once Kubernetes has issued it
