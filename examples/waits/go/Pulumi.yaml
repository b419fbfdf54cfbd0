name: waits
runtime: go
description: Waits for a machine, its cluster, a function of the package `cloud` and a tool
