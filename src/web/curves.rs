//! What curl and Go have in TLS, and ring lacks: the curve P-521, and ECDSA with SHA-512.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::elliptic_curve::Generate;
use p521::elliptic_curve::sec1::ToSec1Point;
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use ring::digest::{Algorithm, SHA256, SHA384, SHA512, digest};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms};
use rustls::pki_types::alg_id::{ECDSA_P256, ECDSA_P384, ECDSA_P521, ECDSA_SHA256, ECDSA_SHA384, ECDSA_SHA512};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureAlgorithm, SignatureScheme};

/// Call it once: the tables that it makes are never freed.
pub fn added_to(mut provider: CryptoProvider) -> CryptoProvider {
    let usual = provider.signature_verification_algorithms;
    // TLS 1.3 takes a scheme's first algorithm. In TLS 1.2 a scheme names only the hash, and goes with any curve.
    let schemes = usual.mapping.iter().copied().chain([(SignatureScheme::ECDSA_NISTP521_SHA512, &[][..])]);
    let mapping = schemes.map(|(scheme, algorithms)| {
        let more = ALGORITHMS.iter().filter(|added| added.scheme == scheme).map(|added| added as _);
        (scheme, &*Vec::from_iter(algorithms.iter().copied().chain(more)).leak())
    });
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: Vec::from_iter(usual.all.iter().copied().chain(ALGORITHMS.iter().map(|added| added as _))).leak(),
        mapping: Vec::from_iter(mapping).leak(),
    };
    // In TLS 1.2, a server uses a P-521 certificate only with a client that offers this group.
    provider.kx_groups.push(&P521Group);
    provider
}

#[derive(Debug)]
struct Ecdsa {
    curve: AlgorithmIdentifier,
    signature: AlgorithmIdentifier,
    hash: &'static Algorithm,
    scheme: SignatureScheme,
    verify: Verify,
}

/// Takes a public key, a digest and a signature.
type Verify = fn(&[u8], &[u8], &[u8]) -> Result<(), p521::ecdsa::Error>;

macro_rules! verify_on {
    ($curve:ident) => {
        |key, digest, signature| {
            let signature = $curve::ecdsa::Signature::from_der(signature)?;
            $curve::ecdsa::VerifyingKey::from_sec1_bytes(key)?.verify_prehash(digest, &signature)
        }
    };
}

static ALGORITHMS: LazyLock<[Ecdsa; 5]> = LazyLock::new(|| {
    let sha256 = (ECDSA_SHA256, &SHA256, SignatureScheme::ECDSA_NISTP256_SHA256);
    let sha384 = (ECDSA_SHA384, &SHA384, SignatureScheme::ECDSA_NISTP384_SHA384);
    let sha512 = (ECDSA_SHA512, &SHA512, SignatureScheme::ECDSA_NISTP521_SHA512);
    let of = |curve, verify: Verify, (signature, hash, scheme)| Ecdsa { curve, signature, hash, scheme, verify };
    let on_p521: Verify = verify_on!(p521);
    [
        of(ECDSA_P521, on_p521, sha512),
        of(ECDSA_P521, on_p521, sha384),
        of(ECDSA_P521, on_p521, sha256),
        of(ECDSA_P384, verify_on!(p384), sha512),
        of(ECDSA_P256, verify_on!(p256), sha512),
    ]
});

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        (self.verify)(key, digest(self.hash, message).as_ref(), signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.curve
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.signature
    }
}

/// Gives nothing for a key of another kind.
pub fn signing_key(der: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let key = match der {
        PrivateKeyDer::Pkcs8(der) => p521::SecretKey::from_pkcs8_der(der.secret_pkcs8_der()).ok(),
        PrivateKeyDer::Sec1(der) => p521::SecretKey::from_sec1_der(der.secret_sec1_der()).ok(),
        _ => None,
    };
    Some(Arc::new(P521Key(key?)))
}

#[derive(Clone, Debug)]
struct P521Key(p521::SecretKey);

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.scheme()).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.0.public_key().to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature: Result<p521::ecdsa::Signature, _> = p521::ecdsa::SigningKey::from(&self.0).try_sign(message);
        Ok(signature.map_err(|error| Error::General(error.to_string()))?.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}

#[derive(Debug)]
struct P521Group;

impl SupportedKxGroup for P521Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let secret = p521::ecdh::EphemeralSecret::try_generate().map_err(|_| Error::FailedToGetRandomBytes)?;
        Ok(Box::new(P521Exchange { public: secret.public_key().to_sec1_point(false), secret }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

struct P521Exchange {
    secret: p521::ecdh::EphemeralSecret,
    public: p521::Sec1Point,
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = p521::PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(self.secret.diffie_hellman(&peer).raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_bytes()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
