name: token
runtime: go
description: A service account's token, handed on once Kubernetes has issued it
