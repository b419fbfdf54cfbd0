name: cluster-in-instance
runtime: python
description: A Kubernetes control plane in an instance, and an object in it, in one update
