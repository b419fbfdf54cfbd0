name: migration
runtime: yaml
description: Migrates the database for each version, and rolls that version out only if the migration has succeeded
config:
  version: {type: string}
resources:
  migrate:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: migrate}
      spec:
        backoffLimit: 0
        ttlSecondsAfterFinished: 3600
        template:
          spec:
            restartPolicy: Never
            containers: [{name: migrate, image: "shop-migrations:${version}"}]
      readyConditions: [{healthy: true}]
      deletionPropagation: Foreground # a delete waits until its pods have gone
      once: true # a finished Job that has expired is not made again
    options:
      replaceOnChanges: [spec]
      deleteBeforeReplace: true
  web:
    type: ready:kubernetes:CustomResource
    options:
      dependsOn: ["${migrate}"]
    properties:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector:
          matchLabels: {app: web}
        template:
          metadata:
            labels: {app: web}
          spec:
            containers: [{name: web, image: "shop:${version}"}]
