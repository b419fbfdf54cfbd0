//! Which object is this resource's own.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Server;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub server: Server,
    /// The server's id for the object. It is unknown until the server has answered our first write.
    pub uid: Option<String>,
    /// Written on the object with that first write. An imported object may have none.
    pub token: Option<String>,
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
}

pub fn name_is_taken(subject: &str, import_id: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{subject} already exists, and this resource did not make it. Choose another name, or adopt it with the \
         resource option import: \"{import_id}\" or with `pulumi import`"
    )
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
