//! Reads SSH keys. An error is the rest of a sentence about the input, and never quotes it.

use std::sync::{Arc, LazyLock, OnceLock};

use russh::keys::{Error, HashAlg, PrivateKey, PublicKey, decode_secret_key};

use crate::digest::digest;
use crate::registry::Registry;

type Decoded = Result<Arc<PrivateKey>, &'static str>;

/// A passphrase is slow to apply by design, and many machines share one key.
static DECODED: LazyLock<Registry<OnceLock<Decoded>>> = LazyLock::new(Registry::default);

pub fn private_key(text: &str, passphrase: Option<&str>) -> Decoded {
    let passphrase = passphrase.filter(|passphrase| !passphrase.is_empty());
    let known = DECODED.of(&digest(&[text.as_bytes(), passphrase.unwrap_or_default().as_bytes()]));
    known.get_or_init(|| decode(text, passphrase)).clone()
}

fn decode(text: &str, passphrase: Option<&str>) -> Decoded {
    // A key that stands in a program may be indented, or have Windows' line ends.
    let text = Vec::from_iter(text.trim_start_matches('\u{feff}').trim().lines().map(str::trim)).join("\n");
    if text.contains("-cert-v01@openssh.com") {
        return Err("holds a certificate, which works only through an agent");
    }
    match decode_secret_key(&text, passphrase) {
        Ok(key) => Ok(Arc::new(key)),
        Err(_) if public_key(&text).is_ok() || text.contains("PUBLIC KEY") => {
            Err("is a public key, and not a private one")
        }
        Err(_) if !text.contains('\n') => Err("must be the key's whole text, with its line breaks, and not a path"),
        Err(Error::KeyIsEncrypted) => Err("is encrypted, so it needs privateKeyPassword"),
        Err(_) if text.contains("EC PRIVATE KEY") && text.contains("ENCRYPTED") => {
            Err("is encrypted in an old format that is read only for RSA; `ssh-keygen -p` converts it")
        }
        Err(_) if passphrase.is_some() => Err("cannot be read with this privateKeyPassword"),
        Err(_) if text.contains("ENCRYPTED") => Err("is encrypted, so it needs privateKeyPassword"),
        Err(_) => Err("cannot be read as an Ed25519, ECDSA or RSA key"),
    }
}

pub fn public_key(text: &str) -> Result<PublicKey, &'static str> {
    let mistake = "must be one public key as it stands in a .pub file, such as \"ssh-ed25519 AAAA…\"";
    PublicKey::from_openssh(text.trim()).ok().filter(|_| !text.trim().contains('\n')).ok_or(mistake)
}

/// As `ssh` and `ssh-keygen -l` show it.
pub fn fingerprint(key: &PublicKey) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}
