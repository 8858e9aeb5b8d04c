use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::auth::{GrantCheck, Principal, ProtectedResource, Verifier, VerifyError};
use mcp_axum::store::Endpoints;
use mcp_axum_oauth::{Issuer, OAuthBuilder};
use parking_lot::RwLock;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::cache::{VerifiedToken, VerifiedTokens};
use super::keys::PublicKey;
use super::{GrantChecker, SigningKeys};
use crate::{Unavailable, clock};

/// How long a token is cached before its grant is read again.
const RECHECK: Duration = Duration::from_secs(5);

/// Verifies the access tokens of a [`SignIn`](crate::SignIn). Clones share their cache.
///
/// A revoked token is refused at once by the instance that revoked it, and within 5 seconds by the
/// others. While the store is down, tokens get 503.
#[derive(Clone)]
pub struct SignInVerifier(Arc<VerifierState>);

struct VerifierState {
    issuer: String,
    /// The checks of a JWT, which lack only the key.
    rules: OAuthBuilder,
    metadata: ProtectedResource,
    keys: Arc<SigningKeys>,
    checker: GrantChecker,
    cache: VerifiedTokens,
    endpoints: Endpoints,
    known_keys: RwLock<Vec<PublicKey>>,
    /// When the last reading of the keys began, and how it went.
    last_reading: Mutex<(Instant, Result<(), Unavailable>)>,
}

#[derive(Deserialize)]
struct GrantClaims {
    sid: String,
    #[serde(default)]
    read_only: bool,
    cnf: Option<IgnoredAny>,
    #[serde(default)]
    machine: bool,
}

impl SignInVerifier {
    pub(crate) fn new(
        issuer: String,
        rules: OAuthBuilder,
        metadata: ProtectedResource,
        keys: Arc<SigningKeys>,
        checker: GrantChecker,
    ) -> Self {
        Self(Arc::new(VerifierState {
            issuer,
            rules,
            metadata,
            keys,
            checker,
            cache: VerifiedTokens::default(),
            endpoints: Endpoints::default(),
            known_keys: RwLock::default(),
            last_reading: Mutex::new((Instant::now(), Ok(()))),
        }))
    }

    /// Has this instance refuse the tokens of a deleted grant at once.
    pub(crate) fn forget(&self, grant: &str) {
        self.0.cache.forget(grant);
    }

    async fn check(&self, token: &str, has_proof: bool) -> Result<Principal, VerifyError> {
        let verified = match self.0.cache.known(token) {
            Some(verified) => verified,
            None => self.check_signature(token).await?,
        };
        if verified.is_bound && !has_proof {
            return Err(VerifyError::needs_proof());
        }
        let (began, principal) = (Instant::now(), verified.principal.clone());
        let Some(lifetime) = clock::time_left(&principal) else {
            return Err(VerifyError::invalid("the token has expired"));
        };
        let revocations = self.0.cache.revocations();
        let grant = self.0.checker.grants.get(&verified.grant).await;
        let Some(grant) = grant.map_err(VerifyError::unavailable)? else {
            return Err(VerifyError::invalid("the token was revoked"));
        };
        self.0.checker.grants.note_use(&verified.grant, &grant);
        let recheck_at = began + lifetime.min(RECHECK);
        self.0
            .cache
            .insert(token, verified, recheck_at, revocations);
        Ok(principal)
    }

    pub(crate) async fn check_signature(&self, token: &str) -> Result<VerifiedToken, VerifyError> {
        let foreign = || VerifyError::invalid("the token was not issued here, or has expired");
        let header = jsonwebtoken::decode_header(token).ok();
        let id = header.and_then(|header| header.kid).ok_or_else(foreign)?;
        let key = self.key(&id).await.map_err(VerifyError::unavailable)?;
        let issuer = Issuer::new(&self.0.issuer)
            .jwks(json!({"keys": [key.ok_or_else(foreign)?]}).to_string())
            .require_type("at+jwt")
            .tenant_claim("tenant");
        let rules = self.0.rules.clone().issuer(issuer).build_lazy();
        let rules = rules.map_err(VerifyError::unavailable)?;
        let principal = rules.verify_bound(token).await?;
        let GrantClaims {
            sid: grant,
            read_only,
            cnf,
            machine,
        } = principal.claims().map_err(|_| foreign())?;
        let principal = if machine {
            principal.into_machine()
        } else {
            principal
        };
        let principal = principal
            .with_grant(self.0.checker.check_of(&grant))
            .with_read_only(read_only);
        Ok(VerifiedToken {
            principal,
            grant,
            is_bound: cnf.is_some(),
        })
    }

    /// Finds a public key, and reads the store if it is unknown. A key is stored before it signs, so
    /// any read that began after this call will do, and tokens with made-up key ids share one read.
    async fn key(&self, id: &str) -> Result<Option<Value>, Unavailable> {
        let find = || {
            let is_live = |key: &&PublicKey| key.id == id && key.ends_at > clock::now();
            self.0
                .known_keys
                .read()
                .iter()
                .find(is_live)
                .map(PublicKey::jwk)
        };
        let asked = Instant::now();
        if let Some(key) = find() {
            return Ok(Some(key));
        }
        let mut last = self.0.last_reading.lock().await;
        if last.0 <= asked {
            let began = Instant::now();
            let keys = self.0.keys.published().await;
            *last = (began, keys.map(|keys| *self.0.known_keys.write() = keys));
        }
        last.1.clone().map(|()| find())
    }
}

impl Verifier for SignInVerifier {
    fn endpoints(&self) -> Option<&Endpoints> {
        Some(&self.0.endpoints)
    }

    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        match self.0.cache.fresh(token, false) {
            Some(principal) => Ok(principal),
            // Boxed, so that a hit does not allocate and move the state of the slow path.
            None => Box::pin(self.check(token, false)).await,
        }
    }

    async fn verify_bound(&self, token: &str) -> Result<Principal, VerifyError> {
        match self.0.cache.fresh(token, true) {
            Some(principal) => Ok(principal),
            None => Box::pin(self.check(token, true)).await,
        }
    }

    fn cached(&self, token: &str) -> Option<Principal> {
        self.0.cache.fresh(token, false)
    }

    fn grant_of(&self, who: &Principal) -> Option<GrantCheck> {
        if who.issuer() != self.0.issuer {
            return None;
        }
        // The app's login may use this issuer too. Its principals have no token, and so no `jti`.
        let claims: Value = who.claims().ok()?;
        let id = claims.get("jti").and(claims["sid"].as_str())?;
        Some(self.0.checker.check_of(id))
    }

    fn issuers(&self) -> Vec<String> {
        vec![self.0.issuer.clone()]
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        Some(self.0.metadata.clone())
    }
}

impl fmt::Debug for SignInVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignInVerifier")
            .field("issuer", &self.0.issuer)
            .finish_non_exhaustive()
    }
}
