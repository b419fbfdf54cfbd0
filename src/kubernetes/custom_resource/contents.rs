//! What holds back the delete of a namespace or a CRD: the data that the cluster would delete with it.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::containment::{Content, DEFINITION, NAMESPACE, unless_hidden};
use crate::kubernetes::locator::{Locator, group_of};
use crate::kubernetes::object;
use crate::lifecycle::{Operation, Token};

const MAX_NAMED: usize = 10;
/// The engine deletes a claim at the same time as its namespace if it knows of no dependency between them.
const GRACE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(250);

/// Names the other objects that hold data, and that nothing would make again.
pub async fn loss_by_replacing(cluster: &Cluster, operation: &Operation, old: &Locator) -> Result<Option<String>> {
    // A token of the first release does not tell its stack.
    let comes_back = |Content { live, .. }: &Content| {
        let token = object::token(live);
        !object::owners(live).is_empty()
            || (token.is_some() && Token::read(token).is_none_or(|token| token.is_from_stack_of(operation.urn())))
    };
    let list = || async {
        Ok(match (group_of(&old.api_version), old.kind.as_str()) {
            NAMESPACE => cluster.data_in(&old.name).await?,
            DEFINITION => {
                let [objects, claims] = cluster.data_defined_by(&old.name).await?;
                objects.into_iter().filter(|object| !comes_back(object)).chain(claims).collect()
            }
            _ => Vec::new(),
        })
    };
    let contents = operation.retry(list).await?;
    Ok((!contents.is_empty()).then(|| {
        format!(
            "replacing it would delete what holds data in it: {}. Change it back; or delete that first; or declare a \
             new one, move the data, and remove this one",
            name_some(&contents)
        )
    }))
}

/// For one that the program has removed. Its contents are meant to go too, but not the data of a resource that stays.
pub async fn require_no_held_data(cluster: &Cluster, operation: &Operation, old: &Locator) -> Result<()> {
    let list = || async {
        let contents = match (group_of(&old.api_version), old.kind.as_str()) {
            NAMESPACE => unless_hidden(cluster.data_in(&old.name).await)?,
            DEFINITION => unless_hidden(cluster.data_defined_by(&old.name).await)?
                .map(|[objects, claims]| objects.into_iter().filter(|it| it.holds_data).chain(claims).collect()),
            _ => Some(Vec::new()),
        };
        if contents.is_none() {
            operation.warn(format!("this user may not list what is in {old}, so nothing has checked it for data"));
        }
        let mut held = Vec::new();
        for content in contents.into_iter().flatten() {
            if cluster.is_held_by_a_resource(&content.live).await? {
                held.push(content);
            }
        }
        Ok(held)
    };
    let (mut fewest, mut deadline) = (usize::MAX, Instant::now());
    loop {
        let held = operation.retry(list).await?;
        if held.is_empty() {
            return Ok(());
        } else if held.len() < fewest {
            (fewest, deadline) = (held.len(), Instant::now() + GRACE);
        } else if Instant::now() >= deadline {
            bail!(
                "that would delete the data of a resource that has not been deleted: {}. Keep this one with the option \
                 retainOnDelete; or remove that resource too, with dependsOn on this one and without deletedWith; or \
                 delete the data by hand",
                name_some(&held)
            );
        }
        sleep(PAUSE).await;
    }
}

fn name_some(contents: &[Content]) -> String {
    let mut names = Vec::from_iter(contents.iter().take(MAX_NAMED).map(|content| content.label.clone()));
    names.extend((contents.len() > MAX_NAMED).then(|| format!("and {} more", contents.len() - MAX_NAMED)));
    names.join(", ")
}
