rules:
  - kinds: [Rollout]
    means: fully promoted, with all replicas available
    ready:
      - anyOf:
          - status: Healthy
          # Controllers before 1.0 report no phase.
          - allOf:
              - {jsonPath: .status.phase, exists: false}
              - cel: >-
                  [status.?replicas.orValue(0), status.?updatedReplicas.orValue(0), status.?availableReplicas.orValue(0)]
                  .all(count, count >= spec.?replicas.orValue(1))
              - anyOf:
                  - cel: >-
                      has(spec.strategy.blueGreen) && status.blueGreen.activeSelector == status.currentPodHash &&
                      status.?stableRS.orValue(status.currentPodHash) == status.currentPodHash
                  - cel: >-
                      !has(spec.strategy.blueGreen) && status.replicas == status.updatedReplicas &&
                      status.?stableRS.orValue(status.?canary.?stableRS.orValue('')) == status.currentPodHash
    unless:
      - {jsonPath: .spec.paused, equals: true}
      - {jsonPath: .status.pauseConditions}
      - {type: InvalidSpec}
      - {type: Progressing, status: "False"}
      - cel: >-
          metadata.annotations['rollout.argoproj.io/workload-generation'] !=
          string(status.?workloadObservedGeneration.orValue(''))
    failed:
      - {type: Progressing, status: "False", reason: ProgressDeadlineExceeded}
      - {type: Progressing, status: "False", reason: RolloutAborted}
      # A missing Service or template also degrades it, but the controller looks again every 20 seconds.
      - cel: status.phase == 'Degraded' && !status.?message.orValue('').contains('not found')
    explainBy:
      - {path: .status.canary.currentStepAnalysisRunStatus, kind: AnalysisRun}
      - {path: .status.canary.currentExperiment, kind: Experiment}
      - {path: .status.blueGreen.prePromotionAnalysisRunStatus, kind: AnalysisRun}
      - {path: .status.blueGreen.postPromotionAnalysisRunStatus, kind: AnalysisRun}
      # An analysis in the background runs throughout, and holds nothing up until it ends badly.
      - {path: ".status.canary[?@.status == 'Failed' || @.status == 'Error' || @.status == 'Inconclusive']", kind: AnalysisRun}
  - kinds: [AnalysisRun, Experiment]
    means: Successful
    ready: [{status: Successful}]
    failed: [{jsonPath: .status.phase, oneOf: [Failed, Error, Inconclusive]}]
  - kinds: [Application]
    means: Healthy and Synced with its present sources, and its last operation has not failed
    ready:
      - {jsonPath: .status.health.status, equals: Healthy}
      - {jsonPath: .status.sync.status, equals: Synced}
    unless: [{jsonPath: .operation}, {jsonPath: .status.operationState.phase, oneOf: [Failed, Error]}]
    # Argo CD drops empty settings from its copy, so the settings are compared one by one.
    current:
      - cel: >-
          [
            size(spec.?sources.orValue([])) > 0 ? [spec.sources, status.sync.comparedTo.sources]
              : has(spec.source) ? [[spec.source], [status.sync.comparedTo.source]] : [[], []]
          ].map(both, both.map(sources, sources.map(it, [
            it.repoURL, it.?targetRevision.orValue(''), it.?path.orValue(''), it.?chart.orValue(''),
            it.?helm.?values.orValue(''), it.?helm.?valuesObject.orValue({}), it.?kustomize.?images.orValue([]),
            it.?helm.?valueFiles.orValue([]), it.?helm.?releaseName.orValue(''),
            it.?helm.?parameters.orValue([]).map(one, [one.?name.orValue(''), one.?value.orValue('')]),
            it.?kustomize.?patches.orValue([]).map(one, [one.?path.orValue(''), one.?patch.orValue('')]),
            it.?kustomize.?namePrefix.orValue(''), it.?kustomize.?nameSuffix.orValue(''),
            it.?plugin.?env.orValue([]).map(one, [one.?name.orValue(''), one.?value.orValue('')]),
            it.?directory.?recurse.orValue(false)
          ]))).all(both, both[0] == both[1])
      # The copy may name the cluster in both ways, so only what the spec sets is compared.
      - cel: >-
          [
            [spec.?destination.?namespace.orValue(''), status.sync.?comparedTo.?destination.?namespace.orValue('')],
            [spec.?destination.?server.orValue(''), status.sync.?comparedTo.?destination.?server.orValue('')],
            [spec.?destination.?name.orValue(''), status.sync.?comparedTo.?destination.?name.orValue('')]
          ].all(both, both[0] == '' || both[0] == both[1])
    # Its objects can be read only if they are in this cluster. One that is out of sync may be waiting for its turn.
    explainBy:
      - >-
        .status.operationState.syncResult.resources[?@.hookType && (@.hookPhase == 'Running' || @.hookPhase == 'Failed') &&
        ($.spec.destination.server == 'https://kubernetes.default.svc' || $.spec.destination.name == 'in-cluster')]
      - >-
        .status.resources[?@.hook != true && @.health.status != 'Healthy' &&
        (@.status != 'OutOfSync' || @.health.status == 'Degraded' || @.health.status == 'Progressing') &&
        ($.spec.destination.server == 'https://kubernetes.default.svc' || $.spec.destination.name == 'in-cluster')]
  - kinds: [ApplicationSet]
    means: its Applications are up to date
    ready: [{type: ResourcesUpToDate}]
    unless: [{type: ErrorOccurred}, {type: RolloutProgressing}, {type: ParametersGenerated, status: "False"}]
    explainBy: [{kind: Application}]
  - kinds: [Workflow]
    means: Succeeded
    ready: [{status: Succeeded}]
    failed: [{jsonPath: .status.phase, oneOf: [Failed, Error]}]
  - kinds: [CronWorkflow]
    means: exists, and reports no error; it has no status before its first run
    ready: [{jsonPath: .metadata}]
    unless: [{jsonPath: .spec.suspend, equals: true}, {type: SubmissionError}, {type: SpecError}]
    failed: [{type: SpecError}]
  - kinds: [EventBus, EventSource, Sensor]
    means: Deployed, and no condition is false
    ready:
      - type: Deployed
      - {jsonPath: ".status.conditions[*].status", equals: "True"}
  - kinds: [AnalysisTemplate, AppProject, ClusterAnalysisTemplate, ClusterWorkflowTemplate, WorkflowTemplate]
    means: exists; it reports no readiness
    ready: []
