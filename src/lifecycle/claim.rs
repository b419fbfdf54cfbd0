//! Which object, on which server, is this resource's own.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Operation, Refreshed, Resource};
use crate::pulumi::{Change, Diff, Path};
use crate::wait::{Cause, Shortfall};

/// 128 bits of SHA-256 in hexadecimal: short enough for a Kubernetes label and for a failure's header.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn random_token() -> Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system gives no random bytes: {error}"))?;
    Ok(digest(&[&random]))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// For messages.
    pub address: String,
    /// What the server itself says it is, if we may read that.
    pub identity: Option<String>,
    /// A digest of how it is reached, which is known without connecting.
    pub endpoint: String,
    /// A digest of the provider's configuration that chose it.
    pub settings: String,
}

impl Server {
    /// Makes an update of a resource that was made elsewhere than `now`, so that `up` finds out what became of it.
    pub fn plan_move(&self, now: Option<&Self>, diff: &mut Diff) {
        if now.is_some_and(|now| now.endpoint != self.endpoint) {
            diff.changes.insert(Path::of(&["server"]), Change::Updated);
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        match (&self.identity, &other.identity) {
            (Some(own), Some(other)) => own == other,
            _ => self.endpoint == other.endpoint,
        }
    }

    fn described(&self) -> String {
        match &self.identity {
            Some(identity) => format!("{} (identity {})", self.address, &identity[..identity.floor_char_boundary(13)]),
            None => self.address.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub server: Server,
    /// The server's id for the object. It is unknown until the server has answered our first write.
    pub uid: Option<String>,
    /// Written on the object with that first write. An imported object may have none.
    pub token: Option<String>,
}

/// What it means that a server does not have the claimed object.
#[derive(Debug, PartialEq)]
pub enum Absence {
    Gone,
    /// It is another server, to which the provider's own configuration was changed.
    Moved,
    /// It is another server, which the environment chose.
    Misdirected,
}

impl Claim {
    pub fn new(server: Server) -> Result<Self> {
        Ok(Self { server, uid: None, token: Some(random_token()?) })
    }

    /// Someone may have removed our token from the object, but another token means another owner.
    pub fn covers(&self, uid: Option<&str>, token: Option<&str>) -> bool {
        let has_our_token = token.is_some() && token == self.token.as_deref();
        match &self.uid {
            Some(own) => uid == Some(own) && (token.is_none() || has_our_token),
            None => has_our_token,
        }
    }

    pub fn absence_from(&self, server: &Server) -> Absence {
        if self.server.is_same_as(server) {
            Absence::Gone
        } else if self.server.settings != server.settings {
            Absence::Moved
        } else {
            Absence::Misdirected
        }
    }

    /// Fails unless `server` is the one whose "not found" counts.
    pub fn require_home(&self, server: &Server) -> Result<()> {
        if self.absence_from(server) != Absence::Gone {
            bail!("{}. Point the provider back at the first", self.contrast(server));
        }
        Ok(())
    }

    /// For an update that does not find the object. `existed` tells whether the server ever confirmed it.
    pub fn allow_making_again(
        &self,
        operation: &Operation,
        server: &Server,
        subject: &str,
        existed: bool,
        advice: &str,
    ) -> Result<()> {
        match self.absence_from(server) {
            Absence::Gone if !existed => {}
            Absence::Gone => operation.warn(format!("{subject} was deleted by someone else, so it is made again")),
            Absence::Moved => operation.warn(format!("{subject} is made anew: {}", self.contrast(server))),
            Absence::Misdirected => bail!("{subject} is not on this server: {}. {advice}", self.contrast(server)),
        }
        Ok(())
    }

    pub fn contrast(&self, server: &Server) -> String {
        format!("it was made on {}, but the provider now reaches {}", self.server.described(), server.described())
    }
}

impl<R: Resource> Refreshed<R> {
    /// For a refresh that does not find the object. On another server it leaves the decision to the next update:
    /// a refresh runs with the provider's stored configuration, and failing would keep that from being changed.
    pub fn not_found(
        operation: &Operation,
        server: &Server,
        mut state: R::State,
        claim: fn(&mut R::State) -> &mut Claim,
    ) -> Self {
        let claim = claim(&mut state);
        if claim.absence_from(server) == Absence::Gone {
            return Self::Gone;
        }
        operation.warn(format!("not refreshed: {}", claim.contrast(server)));
        claim.server.endpoint.clear();
        Self::Unseen(state)
    }
}

pub fn name_is_taken(subject: &str, import_id: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{subject} already exists, and this resource did not make it. Choose another name, or adopt it with the \
         resource option import: \"{import_id}\" or with `pulumi import`"
    )
}

/// Whether a request, or the retrying of one, ended without the server's word. `test` tells that of a client's error.
pub fn is_unreachable<E: std::error::Error + Send + Sync + 'static>(
    error: &anyhow::Error,
    test: fn(&E) -> bool,
) -> bool {
    match error.downcast_ref::<Shortfall>().map(|shortfall| &shortfall.cause) {
        Some(Cause::Broken(inner)) => is_unreachable(inner, test),
        Some(cause) => matches!(cause, Cause::TimedOut),
        None => error.downcast_ref().is_some_and(test),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_uid_or_token_is_not_ours() {
        let mut claim = Claim { server: Server::default(), uid: None, token: Some("t".to_owned()) };
        assert!(claim.covers(Some("u"), Some("t")) && !claim.covers(Some("u"), None));
        claim.uid = Some("u".to_owned());
        assert!(claim.covers(Some("u"), Some("t")) && claim.covers(Some("u"), None));
        assert!(!claim.covers(Some("other"), Some("t")) && !claim.covers(Some("u"), Some("other")));
    }
}
