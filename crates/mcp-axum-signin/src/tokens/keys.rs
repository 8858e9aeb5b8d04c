//! Signing keys. Each instance makes its own, and shares the public half through the store. The
//! private half never leaves the process, and is not needed once it has signed.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use mcp_axum::store::Change;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::state::{RecordStore, Records};
use crate::{Unavailable, clock, secret};

const KEY: &str = "keys";
/// For a request that is under way when its key retires, and for clocks that differ.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PublicKey {
    pub(crate) id: String,
    x: String,
    y: String,
    /// When the last token that it can sign has expired.
    pub(crate) ends_at: u64,
}

impl PublicKey {
    pub(crate) fn jwk(&self) -> Value {
        let Self { id, x, y, .. } = self;
        json!({"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "kid": id, "x": x, "y": y})
    }
}

pub(crate) struct SigningKey {
    pair: EcdsaKeyPair,
    public: PublicKey,
    retires_at: u64,
}

impl SigningKey {
    pub(crate) fn sign(&self, claims: &Value) -> Result<String, Unavailable> {
        let header = json!({"alg": "ES256", "typ": "at+jwt", "kid": self.public.id});
        let signed = [&header, claims]
            .map(|part| secret::encode(part.to_string()))
            .join(".");
        let signature = self.pair.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = secret::encode(signature.map_err(Unavailable::new)?);
        Ok(format!("{signed}.{signature}"))
    }
}

pub(crate) struct SigningKeys {
    records: Records<Vec<PublicKey>>,
    key_lifetime: Duration,
    token_lifetime: Duration,
    own: Mutex<Option<Arc<SigningKey>>>,
}

impl SigningKeys {
    pub(crate) fn new(
        records: &RecordStore,
        key_lifetime: Duration,
        token_lifetime: Duration,
    ) -> Self {
        let own = Mutex::default();
        Self {
            records: records.table(""),
            key_lifetime,
            token_lifetime,
            own,
        }
    }

    /// Every instance's keys that a live token can name.
    pub(crate) async fn published(&self) -> Result<Vec<PublicKey>, Unavailable> {
        Ok(live(self.records.get(KEY).await?))
    }

    /// This instance's key, once it is in the store. That is checked each time, since the store may
    /// have been restored from a backup.
    pub(crate) async fn signer(&self) -> Result<Arc<SigningKey>, Unavailable> {
        let signer = self.current()?;
        let publish = |stored| {
            let mut keys = live(stored);
            if keys.iter().any(|key| key.id == signer.public.id) {
                return (Change::Keep, ());
            }
            keys.push(signer.public.clone());
            let last_end = keys.iter().map(|key| key.ends_at).max();
            (
                Change::Put(keys, clock::until(last_end.unwrap_or_default())),
                (),
            )
        };
        self.records.update(KEY, publish).await?;
        Ok(signer)
    }

    fn current(&self) -> Result<Arc<SigningKey>, Unavailable> {
        let (mut own, now) = (self.own.lock(), clock::now());
        if let Some(signer) = own.as_ref().filter(|signer| now < signer.retires_at) {
            return Ok(signer.clone());
        }
        let pair =
            EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map_err(Unavailable::new)?;
        // An uncompressed point: the byte 4, and the two coordinates.
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let retires_at = clock::after(now, self.key_lifetime);
        let public = PublicKey {
            id: secret::encode(secret::random_bytes::<9>()),
            x: secret::encode(x),
            y: secret::encode(y),
            ends_at: clock::after(retires_at, self.token_lifetime + MARGIN),
        };
        Ok(own
            .insert(Arc::new(SigningKey {
                pair,
                public,
                retires_at,
            }))
            .clone())
    }
}

fn live(stored: Option<Vec<PublicKey>>) -> Vec<PublicKey> {
    let keys = stored.into_iter().flatten();
    keys.filter(|key| key.ends_at > clock::now()).collect()
}
