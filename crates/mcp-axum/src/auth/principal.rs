//! The verified caller: identity, scopes and claims.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::GrantCheck;
use crate::error::Error;
use crate::util::digest::{self, Digest};

/// The verified caller. It is an extractor for tools and REST routes alike, and never holds the
/// token.
///
/// Without a verified token the extractor answers 401. Take `Option<Principal>` where anonymous
/// callers are welcome.
///
/// Issuer, subject and tenant together are the caller's identity: quotas, idempotency keys,
/// handles and tasks belong to that triple. A [machine](Self::is_machine) is never the same caller
/// as a user.
#[derive(Clone)]
pub struct Principal {
    shared: Arc<Shared>,
    required_scopes: Option<Arc<RequiredScopes>>,
}

#[derive(Clone)]
struct Shared {
    fields: PrincipalBuilder,
    identity: Identity,
}

/// Issuer, subject and tenant, as keys.
#[derive(Clone)]
struct Identity {
    /// For maps in this process. Its key is secret, so no caller can choose another's.
    hash: u64,
    /// For the store and the bus. It is made when first needed, which for most calls is never.
    digest: OnceLock<Digest>,
    /// The same of its issuer and tenant alone.
    tenant: OnceLock<Digest>,
}

/// The scopes that one call has required so far. The mutex is the standard library's, which keeps
/// a `Principal` unwind-safe.
#[derive(Default)]
struct RequiredScopes(Mutex<BTreeSet<String>>);

impl RequiredScopes {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Collects what a [`Verifier`](super::Verifier) learned from a token.
#[derive(Debug, Clone)]
#[must_use]
pub struct PrincipalBuilder {
    issuer: String,
    subject: String,
    client: Option<String>,
    tenant: Option<String>,
    scopes: Vec<String>,
    expires_at: Option<SystemTime>,
    claims: Map<String, Value>,
    grant: Option<GrantCheck>,
    read_only: bool,
    is_machine: bool,
}

/// Something that belongs to some principals only. See [`Principal::own`].
pub trait Owned {
    /// What to call it in "… not found".
    const NOUN: &'static str;

    /// Whether `who` may know that it exists.
    fn belongs_to(&self, who: &Principal) -> bool;
}

impl Principal {
    /// Starts a principal that `issuer` knows as `subject`.
    pub fn builder(issuer: impl Into<String>, subject: impl Into<String>) -> PrincipalBuilder {
        PrincipalBuilder {
            issuer: issuer.into(),
            subject: subject.into(),
            client: None,
            tenant: None,
            scopes: Vec::new(),
            expires_at: None,
            claims: Map::new(),
            grant: None,
            read_only: false,
            is_machine: false,
        }
    }

    /// Who vouches for the caller.
    pub fn issuer(&self) -> &str {
        &self.shared.fields.issuer
    }

    /// The user, or the client when it acts for itself.
    pub fn subject(&self) -> &str {
        &self.shared.fields.subject
    }

    /// The OAuth client that holds the token.
    pub fn client(&self) -> Option<&str> {
        self.shared.fields.client.as_deref()
    }

    /// The tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.shared.fields.tenant.as_deref()
    }

    /// Whether it is known to be a program that acts for no person.
    pub fn is_machine(&self) -> bool {
        self.shared.fields.is_machine
    }

    /// The machine with this issuer, subject and tenant. It shares its tenant with the user of the
    /// same name, and nothing else.
    #[must_use]
    pub fn into_machine(self) -> Self {
        PrincipalBuilder {
            is_machine: true,
            ..Arc::unwrap_or_clone(self.shared).fields
        }
        .build()
    }

    /// The scopes, granted and implied, in sorted order.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.shared.fields.scopes.iter().map(String::as_str)
    }

    /// When the token expires. Streams end then.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.shared.fields.expires_at
    }

    /// Makes the caller's streams end when this grant does. For webhooks, which outlive the process,
    /// also implement [`Verifier::grant_of`](super::Verifier::grant_of).
    #[must_use]
    pub fn with_grant(mut self, grant: GrantCheck) -> Self {
        Arc::make_mut(&mut self.shared).fields.grant = Some(grant);
        self
    }

    pub(crate) fn grant(&self) -> Option<&GrantCheck> {
        self.shared.fields.grant.as_ref()
    }

    /// Limits the caller to reading, whatever its scopes. Tools and extension methods that are not
    /// `read_only` are then unlisted and refused, as is any method but GET, HEAD, OPTIONS and TRACE
    /// behind a [`BearerLayer`](crate::layer::BearerLayer). The refusal asks for
    /// [`WRITE_SCOPE`](super::WRITE_SCOPE).
    #[must_use]
    pub fn with_read_only(mut self, read_only: bool) -> Self {
        Arc::make_mut(&mut self.shared).fields.read_only = read_only;
        self
    }

    /// Whether the caller may [only read](Self::with_read_only).
    pub fn is_read_only(&self) -> bool {
        self.shared.fields.read_only
    }

    /// Whether the caller has `scope`.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.shared
            .fields
            .scopes
            .binary_search_by(|held| held.as_str().cmp(scope))
            .is_ok()
    }

    /// Demands a scope from inside a handler, with the 403 that lets a client step up. Call it
    /// before any effect and before any progress, which fixes the status at 200.
    ///
    /// If the call's result is stored, as that of a task or an idempotent tool is, reading it again
    /// takes this scope too.
    pub fn require_scope(&self, scope: &str) -> Result<(), Error> {
        if self.has_scope(scope) {
            if let Some(required) = &self.required_scopes {
                required.lock().insert(scope.to_owned());
            }
            Ok(())
        } else {
            Err(Error::insufficient_scope([scope]))
        }
    }

    /// The token's claims as your own type. Claims that do not fit it make the token invalid.
    pub fn claims<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.shared.fields.claims).map_err(|error| {
            tracing::debug!(%error, "the token's claims do not fit the claims type");
            Error::invalid_token("the token lacks claims that this server needs")
        })
    }

    /// Gives the looked-up object if it belongs to the caller. One that belongs to someone else
    /// gets exactly the error of one that does not exist.
    pub fn own<T: Owned>(&self, found: Option<T>) -> Result<T, Error> {
        found
            .filter(|object| object.belongs_to(self))
            .ok_or_else(|| Error::not_found(T::NOUN))
    }

    /// The scopes that a client can ask for again. A token's roles may count as scopes too, and an
    /// issuer would refuse a request for those.
    pub(crate) fn granted_scopes(&self) -> impl Iterator<Item = &str> {
        let claims = ["scope", "scp"].into_iter();
        let claims = claims.filter_map(|name| self.shared.fields.claims.get(name));
        let lists = claims.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
        let granted = lists
            .filter_map(Value::as_str)
            .flat_map(str::split_whitespace);
        let granted: Vec<_> = granted.collect();
        // A verifier may have put a prefix in front.
        self.scopes().filter(move |scope| {
            granted.is_empty() || granted.iter().any(|name| scope.ends_with(name))
        })
    }

    /// From now on, this value and its clones note the scopes that are required of them.
    pub(crate) fn record_required_scopes(&mut self) {
        self.required_scopes.get_or_insert_default();
    }

    /// The thumbprint of the DPoP key that its token is bound to.
    pub(crate) fn bound_key(&self) -> Option<&str> {
        self.shared.fields.claims.get("cnf")?.get("jkt")?.as_str()
    }

    /// When its token was issued, in seconds since 1970.
    pub(crate) fn issued_at(&self) -> Option<u64> {
        Some(self.shared.fields.claims.get("iat")?.as_f64()? as u64)
    }

    pub(crate) fn owner(&self) -> &Digest {
        self.shared.identity.digest.get_or_init(|| {
            let mut identity = vec![self.issuer().as_bytes(), self.subject().as_bytes()];
            identity.extend(self.tenant().map(str::as_bytes));
            // A user's identity has at most three parts.
            if self.is_machine() {
                identity.extend([&b""[..], b"machine"]);
            }
            digest::of(&identity)
        })
    }

    pub(crate) fn tenant_digest(&self) -> Option<&Digest> {
        let tenant = self.tenant()?;
        Some((self.shared.identity.tenant).get_or_init(|| tenant_digest(self.issuer(), tenant)))
    }

    pub(crate) fn identity_hash(&self) -> u64 {
        self.shared.identity.hash
    }
}

/// The scopes that were required since [`Principal::record_required_scopes`].
pub(crate) fn required_scopes(principal: Option<&Principal>) -> Vec<String> {
    let required = principal.and_then(|who| who.required_scopes.as_ref());
    required.map_or_else(Vec::new, |scopes| scopes.lock().iter().cloned().collect())
}

/// Refuses a caller who lacks one of the scopes that a stored result was made under.
pub(crate) fn require_all(principal: Option<&Principal>, scopes: &[String]) -> Result<(), Error> {
    let require = |scope: &String| principal.is_some_and(|who| who.require_scope(scope).is_ok());
    if scopes.iter().all(require) {
        Ok(())
    } else {
        Err(Error::insufficient_scope(scopes))
    }
}

/// The identity that stored state belongs to. All anonymous callers share one.
pub fn owner_of(principal: Option<&Principal>) -> &Digest {
    principal.map_or(&[0; 32], Principal::owner)
}

/// It is never a principal's, whose identity has fewer parts.
pub(crate) fn tenant_digest(issuer: &str, tenant: &str) -> Digest {
    digest::of(&[issuer.as_bytes(), tenant.as_bytes(), b"", b"", b"tenant"])
}

impl PrincipalBuilder {
    /// Sets the OAuth client.
    pub fn client(mut self, client: impl Into<String>) -> Self {
        self.client = Some(client.into());
        self
    }

    /// Sets the tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Adds scopes.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets when the token expires.
    pub fn expires_at(mut self, time: SystemTime) -> Self {
        self.expires_at = Some(time);
        self
    }

    /// Sets the claims that [`Principal::claims`] reads.
    pub fn claims(mut self, claims: Map<String, Value>) -> Self {
        self.claims = claims;
        self
    }

    /// Finishes the principal.
    pub fn build(mut self) -> Principal {
        self.scopes.sort_unstable();
        self.scopes.dedup();
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let identity = Identity {
            hash: HASHER.hash_one((&self.issuer, &self.subject, &self.tenant, self.is_machine)),
            digest: OnceLock::new(),
            tenant: OnceLock::new(),
        };
        let shared = Shared {
            fields: self,
            identity,
        };
        Principal {
            shared: Arc::new(shared),
            required_scopes: None,
        }
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Principal")
            .field("issuer", &self.issuer())
            .field("subject", &self.subject())
            .field("client", &self.client())
            .field("tenant", &self.tenant())
            .field("scopes", &self.shared.fields.scopes)
            .finish_non_exhaustive()
    }
}
