//! Which object, on which server, is this resource's own.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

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

    pub fn contrast(&self, server: &Server) -> String {
        format!("it was made on {}, but the provider now reaches {}", self.server.described(), server.described())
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
