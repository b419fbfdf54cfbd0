//! Names the objects that keep a terminating namespace from going.

use serde_json::Value as Json;

use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::kind::base_url;
use crate::kubernetes::object;
use crate::web::encoded;

const MAX_SHOWN: usize = 3;

/// A line for each of the first few. The namespace's own conditions give only their kinds.
pub async fn what_is_left_in(cluster: &Cluster, namespace: &str) -> Result<Vec<String>, ApiError> {
    let live = cluster.get(&format!("/api/v1/namespaces/{}", encoded(namespace))).await?;
    let mut conditions = object::conditions(&live);
    let remaining = conditions.find(|entry| entry["type"] == "NamespaceContentRemaining" && entry["status"] == "True");
    // Such as "Some resources are remaining: configmaps. has 1 resource instances, widgets.example.com has 2 …".
    let counts =
        remaining.and_then(|entry| entry["message"].as_str()?.split_once(": ")).map_or("", |(_, counts)| counts);
    let mut lines = Vec::new();
    for (plural, group) in
        counts.split(", ").filter_map(|count| count.split(' ').next()?.split_once('.')).take(MAX_SHOWN)
    {
        cluster.surveys.budget.spend().await;
        let api_version = match group {
            "" => "v1".into(),
            _ => cluster.get(&format!("/apis/{}", encoded(group))).await?["preferredVersion"]["groupVersion"].take(),
        };
        let base = base_url(api_version.as_str().unwrap_or_default());
        let url = format!("{base}/namespaces/{}/{}?limit={MAX_SHOWN}", encoded(namespace), encoded(plural));
        let resource = format!("{plural}.{group}");
        for left in cluster.list_metadata::<Json>(&url).await? {
            lines.push(object::why_still_there(
                format!("{}/{}", resource.trim_end_matches('.'), object::name(&left)),
                &left,
            ));
        }
    }
    Ok(lines)
}
