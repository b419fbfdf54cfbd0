use super::*;

const KUBERNETES: Vocabulary = Vocabulary { own_forms: &["healthy"], ..Vocabulary::OPEN };

fn verdict(api_version: &str, kind: &str, spec: Json, status: Json) -> Verdict {
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "generation": 2}, "spec": spec, "status": status});
    let (criteria, _) = compile_with(KUBERNETES, &Marks::default(), json!([{"healthy": true}]), json!([]));
    criteria.judge(&Snapshot { generation: Some(2), ..Snapshot::of(&object) }).verdict
}

fn conditions(entries: &[(&str, &str)]) -> Json {
    json!({"conditions": entries.iter().map(|(r#type, status)| json!({"type": r#type, "status": status})).collect::<Vec<_>>()})
}

#[test]
fn workloads_are_ready_only_when_fully_rolled_out() {
    let counts = |replicas, updated, available| json!({"observedGeneration": 2, "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available});
    let daemons = |updated, available| json!({"observedGeneration": 2, "desiredNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": available});
    let partitioned = json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
    for (kind, spec, status, is_ready) in [
        ("Deployment", json!({"replicas": 2}), counts(2, 2, 2), true),
        ("Deployment", json!({"replicas": 2}), counts(3, 2, 3), false),
        ("Deployment", json!({"replicas": 2}), counts(2, 1, 2), false),
        ("Deployment", json!({"replicas": 2}), counts(2, 2, 1), false),
        ("Deployment", json!({"replicas": 2, "paused": true}), counts(2, 2, 2), false),
        ("Deployment", json!({"replicas": 0}), json!({"observedGeneration": 2}), true),
        ("Deployment", json!({"replicas": 0}), json!({"observedGeneration": 1}), false),
        ("StatefulSet", json!({"replicas": 2}), counts(2, 2, 2), true),
        ("StatefulSet", json!({"replicas": 2}), counts(2, 1, 2), false),
        ("StatefulSet", partitioned, counts(2, 1, 2), true),
        ("ReplicaSet", json!({"replicas": 2}), counts(2, 0, 2), true),
        ("ReplicaSet", json!({"replicas": 2}), counts(2, 0, 1), false),
        ("DaemonSet", json!({}), daemons(2, 2), true),
        ("DaemonSet", json!({}), daemons(1, 2), false),
        ("DaemonSet", json!({}), json!({"desiredNumberScheduled": 0}), false),
    ] {
        let expected = if is_ready { Verdict::Ready } else { Verdict::Pending };
        assert_eq!(verdict("apps/v1", kind, spec.clone(), status.clone()), expected, "{kind} {spec} {status}");
    }
}

#[test]
fn other_kinds_are_ready_pending_or_failed_by_their_own_signs() {
    use Verdict::{Failed, Pending, Ready};
    let (addressed, balancer) =
        (json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}), json!({"type": "LoadBalancer"}));
    let bad_image = json!({"containerStatuses": [{"state": {"waiting": {"reason": "InvalidImageName"}}}]});
    let flux = "source.toolkit.fluxcd.io/v1";
    for (api_version, kind, spec, status, expected) in [
        ("batch/v1", "Job", json!({}), conditions(&[("Complete", "True")]), Ready),
        ("batch/v1", "Job", json!({}), conditions(&[("Failed", "True")]), Failed),
        ("batch/v1", "Job", json!({}), json!({"active": 1}), Pending),
        ("v1", "Pod", json!({}), json!({"phase": "Running"}), Pending),
        ("v1", "Pod", json!({}), conditions(&[("Ready", "True")]), Ready),
        ("v1", "Pod", json!({}), bad_image, Failed),
        ("v1", "Service", json!({"type": "ClusterIP"}), json!(null), Ready),
        ("v1", "Service", balancer.clone(), json!({"loadBalancer": {}}), Pending),
        ("v1", "Service", balancer, addressed.clone(), Ready),
        ("v1", "PersistentVolumeClaim", json!({}), json!({"phase": "Pending"}), Pending),
        ("networking.k8s.io/v1", "Ingress", json!({}), addressed, Ready),
        (flux, "GitRepository", json!({}), conditions(&[("Ready", "True")]), Ready),
        (flux, "GitRepository", json!({"suspend": true}), conditions(&[("Ready", "True")]), Pending),
        (flux, "GitRepository", json!({}), conditions(&[("Stalled", "True")]), Failed),
        ("sql.gcp.upbound.io/v1", "Anything", json!({}), conditions(&[("Ready", "True"), ("Synced", "True")]), Ready),
        (
            "sql.gcp.upbound.io/v1",
            "Anything",
            json!({}),
            conditions(&[("Ready", "True"), ("Synced", "False")]),
            Pending,
        ),
        ("sql.gcp.upbound.io/v1", "Anything", json!({}), json!(null), Pending),
    ] {
        assert_eq!(verdict(api_version, kind, spec.clone(), status.clone()), expected, "{kind} {spec} {status}");
    }
}

#[test]
fn a_route_needs_the_current_consent_of_each_parent_that_it_names() {
    let parent = |name, status, generation| json!({"parentRef": {"name": name}, "conditions": [{"type": "Accepted", "status": status, "observedGeneration": generation}]});
    let is_ready = |parents: Json| {
        let spec = json!({"parentRefs": [{"name": "a"}, {"name": "b"}]});
        verdict("gateway.networking.k8s.io/v1", "HTTPRoute", spec, json!({"parents": parents})) == Verdict::Ready
    };
    assert!(is_ready(json!([parent("a", "True", 2), parent("b", "True", 2), parent("left", "False", 1)])));
    assert!(!is_ready(json!([parent("a", "True", 2), parent("b", "True", 1)])));
    assert!(!is_ready(json!([parent("a", "True", 2), parent("b", "False", 2)])));
    assert!(!is_ready(json!([parent("a", "True", 2)])));
}

#[test]
fn a_routes_parents_differ_by_namespace_and_a_policy_controllers_entry_is_no_parent() {
    let entry = |namespace, r#type| json!({"parentRef": {"name": "gw", "namespace": namespace}, "conditions": [{"type": r#type, "status": "True"}]});
    let is_ready = |parents: Json| {
        let spec = json!({"parentRefs": [{"name": "gw", "namespace": "a"}, {"name": "gw", "namespace": "b"}]});
        verdict("gateway.networking.k8s.io/v1", "HTTPRoute", spec, json!({"parents": parents})) == Verdict::Ready
    };
    assert!(is_ready(json!([entry("a", "Accepted"), entry("b", "Accepted"), entry("a", "PolicyAffected")])));
    assert!(!is_ready(json!([entry("a", "Accepted"), entry("b", "PolicyAffected")])));
}

#[test]
fn a_status_that_looks_well_is_not_healthy_if_it_is_old_or_hides_a_failure() {
    let (argo, secrets) = ("argoproj.io/v1alpha1", "external-secrets.io/v1");
    let source = |revision| json!({"repoURL": "https://git.example/shop", "targetRevision": revision});
    let synced = |compared: Json, phase| json!({"health": {"status": "Healthy"}, "sync": {"status": "Synced", "comparedTo": compared}, "operationState": {"phase": phase}});
    let ready = |reason, version| json!({"conditions": [{"type": "Ready", "status": "True", "reason": reason}], "syncedResourceVersion": version});
    let resized = |state| json!({"phase": "Bound", "allocatedResourceStatuses": {"storage": state}});
    let [one, several] = [|it: Json| json!({"source": it}), |it: Json| json!({"sources": [it]})];
    for (api_version, kind, spec, well, unwell) in [
        (
            argo,
            "Application",
            one(source("2")),
            synced(one(source("2")), "Succeeded"),
            synced(one(source("1")), "Succeeded"),
        ),
        (
            argo,
            "Application",
            several(source("2")),
            synced(several(source("2")), "Succeeded"),
            synced(several(source("1")), "Succeeded"),
        ),
        (
            argo,
            "Application",
            one(source("2")),
            synced(one(source("2")), "Succeeded"),
            synced(one(source("2")), "Failed"),
        ),
        (secrets, "ExternalSecret", json!({}), ready("SecretSynced", "2-abc"), ready("SecretSynced", "1-abc")),
        (secrets, "ExternalSecret", json!({}), ready("SecretSynced", "2-abc"), ready("SecretMissing", "2-abc")),
        ("v1", "PersistentVolumeClaim", json!({}), resized("NodeResizePending"), resized("ControllerResizeInfeasible")),
    ] {
        assert_eq!(verdict(api_version, kind, spec.clone(), well.clone()), Verdict::Ready, "{well}");
        assert_eq!(verdict(api_version, kind, spec, unwell.clone()), Verdict::Pending, "{unwell}");
    }
}

#[test]
fn what_will_never_report_more_is_healthy_as_it_is() {
    let failed_run = json!({"lastSuccessfulTime": "2020-01-01T00:00:00Z", "lastScheduleTime": "2020-01-02T00:00:00Z"});
    assert_eq!(verdict("batch/v1", "CronJob", json!({"suspend": true}), failed_run), Verdict::Ready);
    let external = json!({"type": "LoadBalancer", "externalIPs": ["192.0.2.1"]});
    assert_eq!(verdict("v1", "Service", external, json!({"loadBalancer": {}})), Verdict::Ready);
}

#[test]
fn a_token_secret_needs_its_token() {
    let (criteria, _) = compile_with(KUBERNETES, &Marks::default(), json!([{"healthy": true}]), json!([]));
    let is_ready = |r#type: &str, data: Json| {
        criteria
            .judge(&Snapshot::of(&json!({"apiVersion": "v1", "kind": "Secret", "type": r#type, "data": data})))
            .is_ready()
    };
    let token = "kubernetes.io/service-account-token";
    assert!(is_ready("Opaque", json!({})) && is_ready(token, json!({"token": "dA=="})) && !is_ready(token, json!({})));
}

#[test]
fn healthy_is_refused_where_it_has_no_meaning() {
    let (_, found) = compile_with(
        KUBERNETES,
        &Marks::default(),
        json!([{"healthy": false}]),
        json!([{"anyOf": [{"healthy": true}]}]),
    );
    assert!(found[0].ends_with("can only be true") && found[1].contains("belongs in readyConditions"), "{found:?}");
    assert!(!crate::condition::health::has_rule(None, "notcrossplane.io/v1", "Thing"));
}

#[test]
fn the_operators_rules_name_what_an_object_depends_on() {
    let links = |api_version: &str, kind: &str, spec: Json, status: Json| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "own"}, "spec": spec, "status": status});
        let spelled = crate::condition::health::links_of(None, &object).into_iter().map(|link| {
            let [group, namespace, name] = [link.group, link.namespace, link.name].map(Option::unwrap_or_default);
            format!("{group}:{} {namespace}/{name}", link.kind)
        });
        spelled.collect::<Vec<_>>().join(", ")
    };
    let issuer = json!({"issuerRef": {"name": "ca", "kind": "ClusterIssuer", "group": ""}});
    assert_eq!(
        links("cert-manager.io/v1", "Certificate", issuer, json!({})),
        ":ClusterIssuer own/ca, :CertificateRequest own/"
    );

    let deployed = |health| json!({"resources": [{"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web", "health": health}]});
    let argo = |server, health| {
        links("argoproj.io/v1alpha1", "Application", json!({"destination": {"server": server}}), deployed(health))
    };
    assert_eq!(argo("https://kubernetes.default.svc", json!(null)), "apps:Deployment shop/web");
    assert_eq!(argo("https://kubernetes.default.svc", json!({"status": "Healthy"})), "");
    assert_eq!(argo("https://other.example", json!(null)), "");
    let hook =
        json!({"group": "batch", "kind": "Job", "name": "migrate", "hookType": "PreSync", "hookPhase": "Failed"});
    let held_up = json!({
        "operationState": {"syncResult": {"resources": [hook]}},
        "resources": [{"kind": "Service", "name": "web", "status": "OutOfSync", "health": {"status": "Missing"}}],
    });
    let here = json!({"destination": {"name": "in-cluster"}});
    assert_eq!(links("argoproj.io/v1alpha1", "Application", here, held_up), "batch:Job own/migrate");
    for (status, expected) in [("Running", ""), ("Inconclusive", ":AnalysisRun own/errors")] {
        let canary = json!({"canary": {"currentBackgroundAnalysisRunStatus": {"name": "errors", "status": status}}});
        assert_eq!(links("argoproj.io/v1alpha1", "Rollout", json!({}), canary), expected);
    }

    let flux = |spec| {
        let status = json!({"inventory": {"entries": [{"id": "shop_web_apps_Deployment", "v": "v1"}]}});
        links("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec, status)
    };
    assert_eq!(
        flux(json!({"sourceRef": {"kind": "Bucket", "name": "b"}, "dependsOn": [{"name": "base"}]})),
        "source.toolkit.fluxcd.io:Bucket own/b, :Kustomization own/base, apps:Deployment shop/web"
    );
    let checks = |wait| flux(json!({"wait": wait, "healthChecks": [{"kind": "Job", "name": "seed"}]}));
    assert_eq!([false, true].map(|wait| checks(wait).contains("Job own/seed")), [true, false]);
    assert_eq!(flux(json!({"kubeConfig": {"secretRef": {"name": "other"}}})), "");
    let chart = json!({"helmChart": "flux/own-shop"});
    assert_eq!(
        links("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({}), chart),
        "source.toolkit.fluxcd.io:HelmChart flux/own-shop"
    );

    let composed = json!({"crossplane": {"resourceRefs": [{"apiVersion": "s3.aws.m.upbound.io/v1beta1", "kind": "Bucket", "name": "b"}]}});
    assert_eq!(links("platform.example/v1", "Store", composed, json!({})), "s3.aws.m.upbound.io:Bucket own/b");
    let managed = json!({"providerConfigRef": {"name": "default"}});
    assert_eq!(links("s3.aws.upbound.io/v1beta1", "Bucket", managed, json!({})), ":ProviderConfig own/default");
    let revision = json!({"currentRevision": "aws-1"});
    assert_eq!(links("pkg.crossplane.io/v1", "Provider", json!({}), revision), ":ProviderRevision own/aws-1");

    let stores = json!({"secretStoreRef": {"name": "a"}, "dataFrom": [{"sourceRef": {"storeRef": {"name": "b", "kind": "ClusterSecretStore"}}}]});
    assert_eq!(
        links("external-secrets.io/v1", "ExternalSecret", stores, json!({})),
        ":SecretStore own/a, :ClusterSecretStore own/b"
    );
    let generated = json!({"dataFrom": [{"sourceRef": {"generatorRef": {"name": "db", "kind": "Password"}}}]});
    assert_eq!(
        links("external-secrets.io/v1", "ExternalSecret", generated, json!({})),
        "generators.external-secrets.io:Password own/db"
    );
    let route = json!({"parentRefs": [{"name": "gw", "namespace": "edge"}], "rules": [{"backendRefs": [{"name": "web", "group": ""}]}]});
    assert_eq!(
        links("gateway.networking.k8s.io/v1", "HTTPRoute", route, json!({})),
        ":Gateway edge/gw, :Service own/web"
    );
}

#[test]
fn our_rules_speak_in_words_and_a_stale_status_waits_for_the_controller() {
    let (criteria, _) = compile_with(KUBERNETES, &Marks::default(), json!([{"healthy": true}]), json!([]));
    let refused = json!({"parents": [{"parentRef": {"name": "gw"}, "conditions": [{"type": "Accepted", "status": "False", "reason": "NoListener"}]}]});
    let issuing = [("Issuing", "True"), ("Ready", "False")]
        .map(|(name, status)| json!({"type": name, "status": status, "reason": "DoesNotExist"}));
    for (api_version, kind, spec, status, fact) in [
        (
            "cert-manager.io/v1",
            "Certificate",
            json!({}),
            json!({"conditions": issuing}),
            "Issuing is True; Ready is False (DoesNotExist)",
        ),
        ("apps/v1", "Deployment", json!({}), json!({"observedGeneration": 2}), "its rollout has not finished"),
        ("apps/v1", "Deployment", json!({}), json!({"observedGeneration": 1}), ""),
        (
            "v1",
            "Service",
            json!({"type": "LoadBalancer"}),
            json!({"loadBalancer": {}}),
            "no load balancer has given it an address",
        ),
        (
            "argoproj.io/v1alpha1",
            "Application",
            json!({}),
            json!({"health": {"status": "Degraded"}}),
            "the health status is \"Degraded\"",
        ),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            json!({}),
            refused,
            "not every parent has accepted all of it; Accepted is False (NoListener)",
        ),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "spec": spec, "status": status});
        let judgement = criteria.judge(&Snapshot { generation: Some(2), ..Snapshot::of(&object) });
        let (brief, wanted) = judgement.conditions[0].brief();
        assert_eq!((brief.as_str(), wanted.starts_with("the controller")), (fact, fact.is_empty()));
    }
}
