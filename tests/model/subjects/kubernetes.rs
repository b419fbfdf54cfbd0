//! Kubernetes resources.

use super::{NEVER, Readiness, SITE, STRANGER, Subject, WAIT_FOR, listed_by, never_at};
use crate::harness::{Json, json};

const MAKE_GADGET: &str =
    r#"printf 'apiVersion: model.example/v1\nkind: Gadget\nmetadata: {name: %s}' $NAME | kubectl create -f -"#;

const MAKE_USER: &str = r#"kubectl create serviceaccount $NAME; cp $KUBECONFIG $SITE/$NAME
    kubectl --kubeconfig $SITE/$NAME config set-credentials admin --token $(kubectl create token $NAME)"#;
const GRANT: &str = "kubectl get clusterrolebinding $NAME ||
    kubectl create clusterrolebinding $NAME --clusterrole cluster-admin --serviceaccount default:$NAME";

fn gadget_readiness() -> Option<Readiness> {
    Some(Readiness {
        condition: json!({"status": "Up"}),
        never: never_at(".metadata.name"),
        rechecks: false,
        output: "status.phase",
        passed: |phase| phase == "Up",
        reboot: Some(
            r#"kubectl patch gadget $NAME --subresource=status --type=merge -p '{"status": {"phase": "Down"}}'"#,
        ),
        stop: None,
        recover: r#"kubectl patch gadget $NAME --subresource=status --type=merge -p '{"status": {"phase": "Up"}}'"#,
    })
}

pub fn all() -> Vec<Subject> {
    vec![
        Subject {
            weight: 6,
            plain_path: Some("spec.plain"),
            optional_path: Some("spec.optional"),
            has_create_only_input: true,
            immutable_path: Some("spec.fixed"),
            mistake: Some(json!({"spec": {"optional": "no number"}})),
            readiness: gadget_readiness(),
            list: listed_by(
                r#"kubectl get gadgets -o jsonpath='{range .items[*]}{.metadata.name},{.metadata.uid},{.spec.plain},{.spec.optional},{.spec.fixed}{"\n"}{end}' | sed -n "/^$TAG-/p""#,
            ),
            make_stranger: MAKE_GADGET.to_owned(),
            drift: Some(r#"kubectl patch gadget $NAME --type=merge -p '{"spec": {"plain": 9}}'"#.to_owned()),
            delete: Some("kubectl delete gadget $NAME".to_owned()),
            ..Subject::new("ready:kubernetes:CustomResource", |_, name, values| {
                let spec = json!({"plain": values.plain, "optional": values.optional, "fixed": values.create_only});
                json!({"apiVersion": "model.example/v1", "kind": "Gadget", "metadata": {"name": name}, "spec": spec, "forceConflicts": true})
            })
        },
        Subject {
            plain_path: Some("triggers"),
            readiness: gadget_readiness(),
            make_stranger: MAKE_GADGET.to_owned(),
            ..Subject::new(
                "ready:kubernetes:Wait",
                |place, _, values| json!({"apiVersion": "model.example/v1", "kind": "Gadget", "name": format!("{}-n{STRANGER}", place.tag), "triggers": [values.plain]}),
            )
        },
        Subject {
            plain_path: Some("triggers"),
            readiness: gadget_readiness(),
            make_stranger: MAKE_GADGET.to_owned(),
            ..Subject::new(WAIT_FOR, |_, _, values| json!({"targets": ["${target}"], "triggers": [values.plain]}))
        },
        Subject {
            plain_path: Some("triggers"),
            readiness: Some(Readiness {
                condition: Json::Null,
                never: json!({"name": NEVER}),
                rechecks: false,
                output: "revision",
                passed: |revision| revision == "1",
                reboot: Some(
                    r#"kubectl patch gadget $NAME --subresource=status --type=merge -p '{"status": {"conditions": []}}'"#,
                ),
                stop: None,
                recover: r#"kubectl patch gadget $NAME --subresource=status --type=merge -p '{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}'"#,
            }),
            make_stranger: format!(
                r#"{MAKE_GADGET}; '{}/tests/store-release' $NAME "{{apiVersion: model.example/v1, kind: Gadget, metadata: {{name: $NAME}}}}""#,
                env!("CARGO_MANIFEST_DIR")
            ),
            ..Subject::new(
                "ready:kubernetes:WaitForRelease",
                |place, _, values| json!({"name": format!("{}-n{STRANGER}", place.tag), "triggers": [values.plain]}),
            )
        },
        Subject {
            plain_path: Some("triggers"),
            readiness: Some(Readiness {
                condition: json!({"jsonPath": ".status.version"}),
                never: never_at(".status.version"),
                rechecks: false,
                output: "status.version",
                passed: |version| version.starts_with("v1."),
                reboot: Some("kubectl delete --ignore-not-found clusterrolebinding $NAME"),
                stop: None,
                recover: GRANT,
            }),
            make_stranger: format!("{MAKE_USER}; {GRANT}"),
            ..Subject::new("ready:kubernetes:WaitForCluster", |place, _, values| {
                let kubeconfig = SITE.0.join(format!("{}-n{STRANGER}", place.tag));
                json!({"kubeconfig": kubeconfig, "can": [{"verb": "delete", "resource": "pods"}], "triggers": [values.plain]})
            })
        },
    ]
}
