//! Clients that act for themselves, by the client credentials grant.

use std::fmt;

use futures_util::future::BoxFuture;
use mcp_axum_oauth::OAuth;

use super::Clients;
use super::assertion::signed_by;
use super::profile::{AuthMethod, ClientProfile, KeySource};
use crate::site::secure_url;
use crate::state::ClientLabel;
use crate::{SetupError, Unavailable, User, secret};

const MAX_ID_BYTES: usize = 255;

/// One of the app's functions that look something up.
pub(crate) type Lookup<Q, T> =
    Box<dyn Fn(Q) -> BoxFuture<'static, Result<Option<T>, Unavailable>> + Send + Sync>;

/// A program that gets tokens with no person, by the client credentials grant. It needs one of
/// [`secret`](Self::secret), [`secret_digest`](Self::secret_digest),
/// [`public_key_pem`](Self::public_key_pem), [`jwks`](Self::jwks) and [`jwks_url`](Self::jwks_url).
///
/// ```
/// use mcp_axum_signin::Machine;
///
/// let reporter = Machine::new("reporter").secret("long and random").tenant("acme").scopes(["tickets:read"]);
/// ```
///
/// Its token has its scopes, or those of them that it asks for. Its tokens share one grant, so
/// revoking one revokes them all. `on_refresh` is not asked about machines, and a server that has
/// only machines needs neither that nor a login.
#[derive(Clone)]
#[must_use]
pub struct Machine {
    label: ClientLabel,
    user: User,
    auth_methods: Vec<AuthMethod>,
}

impl Machine {
    /// The machine whose `client_id` is `id`. It has no tenant and no scopes, and its subject is
    /// `machine:{id}`.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        let mut user = User::new(format!("machine:{id}")).with_scopes([""; 0]);
        user.person.is_machine = true;
        Self {
            label: ClientLabel {
                name: id.clone(),
                id,
                publisher: None,
            },
            user,
            auth_methods: Vec::new(),
        }
    }

    /// Sets the subject. The library still tells it from a user with that subject, and the app's
    /// own code must do so by `Principal::is_machine`.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.user.person.subject = subject.into();
        self
    }

    /// Sets the tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.user = self.user.with_tenant(tenant);
        self
    }

    /// Sets the scopes that its own tokens can have.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.user = self.user.with_scopes(scopes);
        self
    }

    /// Sets what it is called among connected apps. The default is its id.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.label.name = name.into();
        self
    }

    /// Requires this secret, as Basic or in the body. It should be long and random.
    pub fn secret(self, secret: impl AsRef<str>) -> Self {
        self.secret_digest(Self::digest_of(secret))
    }

    /// Requires the secret that has this [digest](Self::digest_of), so that a table need not hold
    /// the secret itself.
    pub fn secret_digest(mut self, digest: impl Into<String>) -> Self {
        self.auth_methods
            .push(AuthMethod::SecretDigest(digest.into()));
        self
    }

    /// The SHA-256 of a secret, in URL-safe Base64 with no padding.
    #[must_use]
    pub fn digest_of(secret: impl AsRef<str>) -> String {
        secret::digest(secret.as_ref())
    }

    /// Requires `private_key_jwt`, signed by this key.
    pub fn public_key_pem(self, pem: impl Into<String>) -> Self {
        self.signs_with(KeySource::Inline(pem.into()))
    }

    /// Requires `private_key_jwt`, signed by a key of this JSON key set.
    pub fn jwks(self, json: impl Into<String>) -> Self {
        self.signs_with(KeySource::Inline(json.into()))
    }

    /// Requires `private_key_jwt`, signed by a key of the set at this URL. It is fetched as a
    /// client's metadata document is, and so only from a public address.
    pub fn jwks_url(self, url: impl Into<String>) -> Self {
        self.signs_with(KeySource::Url(url.into()))
    }

    fn signs_with(mut self, keys: KeySource) -> Self {
        self.auth_methods.push(AuthMethod::Signature {
            keys,
            is_required: true,
        });
        self
    }

    /// What stands for it in [`connected_apps`](crate::SignIn::connected_apps),
    /// [`disconnect`](crate::SignIn::disconnect) and [`revoke`](crate::SignIn::revoke).
    pub fn user(&self) -> User {
        self.user.clone()
    }

    pub(crate) fn check(self) -> Result<ClientProfile, SetupError> {
        let Self {
            label,
            user,
            auth_methods,
        } = self;
        let mistake = |problem: &dyn fmt::Display| {
            SetupError::new("machine", format_args!("{:?}: {problem}", label.id))
        };
        let Ok([auth_method]) = <[_; 1]>::try_from(auth_methods) else {
            return Err(mistake(
                &"give it exactly one of `secret`, `secret_digest`, `public_key_pem`, `jwks` and `jwks_url`",
            ));
        };
        if label.id.is_empty() || user.subject().is_empty() {
            return Err(mistake(&"give an id and a subject"));
        }
        match &auth_method {
            AuthMethod::SecretDigest(digest) if *digest == secret::digest("") => {
                Err(mistake(&"its secret is empty"))
            }
            AuthMethod::SecretDigest(digest)
                if secret::decode(digest).is_none_or(|bytes| bytes.len() != 32) =>
            {
                Err(mistake(
                    &"its `secret_digest` must come from `Machine::digest_of`",
                ))
            }
            AuthMethod::Signature {
                keys: KeySource::Inline(keys),
                ..
            } => {
                let trial = OAuth::builder("https://trial.invalid")
                    .cache_size(0)
                    .issuer(signed_by(&label.id, keys));
                trial
                    .build_lazy()
                    .map(drop)
                    .map_err(|problem| mistake(&problem))
            }
            AuthMethod::Signature {
                keys: KeySource::Url(url),
                ..
            } => secure_url("jwks_url", url)
                .map(drop)
                .map_err(|problem| mistake(&problem)),
            _ => Ok(()),
        }?;
        Ok(ClientProfile {
            label,
            redirect_uris: Vec::new(),
            auth_method,
            is_fixed: true,
            machine: Some(user),
        })
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine")
            .field("id", &self.label.id)
            .finish_non_exhaustive()
    }
}

/// Whether a stranger's text is fit to be looked up. A NUL would be an error of the app's database.
pub(crate) fn is_plain_name(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

impl Clients {
    pub(crate) fn has_machines(&self) -> bool {
        self.machines.is_some() || self.fixed.values().any(|client| client.machine.is_some())
    }

    /// A client that the app names, in code or by its lookup.
    pub(crate) async fn named(&self, id: &str) -> Result<Option<ClientProfile>, Unavailable> {
        match (self.fixed.get(id), &self.machines) {
            (None, Some(find)) if is_plain_name(id) => {
                let found = find(id.to_owned())
                    .await?
                    .filter(|machine| machine.label.id == id);
                found
                    .map(Machine::check)
                    .transpose()
                    .map_err(Unavailable::new)
            }
            (fixed, _) => Ok(fixed.cloned()),
        }
    }
}
