//! Says why an admission webhook that holds up a write cannot be called.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::json;

use super::inquiry::Inquiry;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::lifecycle::Operation;

/// An operator that the same run has installed is often up by then.
const PATIENCE: Duration = Duration::from_secs(5);
/// The next attempt to write waits for this. What has been read by then serves the attempt after it.
const TIME_LIMIT: Duration = Duration::from_secs(3);
const MAX_AGE: Duration = Duration::from_secs(20);

static FAILED_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"failed calling webhook "([^"]+)".*https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b"#)
        .expect("our own pattern is valid")
});

pub async fn warn_of_webhook(cluster: &Cluster, operation: &Operation, error: &ApiError) {
    let message = error.to_string();
    let Some(call) = FAILED_CALL.captures(&message).filter(|_| operation.elapsed() > PATIENCE) else { return };
    let (_, [webhook, name, namespace]) = call.extract();
    // The error tells all that the rule for this kind reads, so the real one need not be sought.
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"namespace": namespace},
        "webhooks": [{"clientConfig": {"service": {"name": name}}}],
    });
    let mut inquiry = Inquiry::without_logs(cluster, operation, MAX_AGE);
    let work = async {
        inquiry.renew([(&configuration, false)].into_iter());
        while let Some(errand) = inquiry.next_errand(false) {
            inquiry.absorb(errand.await?);
            inquiry.renew([(&configuration, false)].into_iter());
        }
        Some(())
    };
    drop(tokio::time::timeout(TIME_LIMIT, work).await);
    if let Some(fault) = inquiry.diagnosis.first_fault() {
        operation.warn(format!("the webhook {webhook} has no back end in the namespace {namespace}: {fault}"));
    }
}
