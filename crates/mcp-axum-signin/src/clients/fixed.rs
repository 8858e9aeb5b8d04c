use std::fmt;

use super::profile::{AuthMethod, ClientProfile};
use super::redirect;
use crate::state::ClientLabel;
use crate::{SetupError, secret};

/// A client that is fixed in code, for one whose user types in an id. It still needs PKCE and the
/// user's consent.
#[derive(Clone)]
#[must_use]
pub struct Client {
    profile: ClientProfile,
    secrets_given: usize,
}

impl Client {
    /// A client with no secret. The consent page calls it `name`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        redirect_uris: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let profile = ClientProfile {
            label: ClientLabel {
                id: id.into(),
                name: name.into(),
                publisher: None,
            },
            redirect_uris: redirect_uris.into_iter().map(Into::into).collect(),
            auth_method: AuthMethod::None,
            is_fixed: true,
            machine: None,
        };
        Self {
            profile,
            secrets_given: 0,
        }
    }

    /// Requires this secret, as Basic or in the body. It should be long and random.
    pub fn secret(mut self, secret: impl AsRef<str>) -> Self {
        self.secrets_given += 1;
        self.profile.auth_method = AuthMethod::SecretDigest(secret::digest(secret.as_ref()));
        self
    }

    pub(crate) fn check(self) -> Result<ClientProfile, SetupError> {
        let ClientProfile {
            label,
            redirect_uris,
            auth_method,
            ..
        } = &self.profile;
        let require = |holds, problem: &str| {
            SetupError::unless(holds, "client", format_args!("{:?}: {problem}", label.id))
        };
        let is_named = !label.id.is_empty() && !label.name.is_empty();
        require(is_named, "give an id and a name")?;
        let is_blank =
            matches!(auth_method, AuthMethod::SecretDigest(found) if *found == secret::digest(""));
        require(
            self.secrets_given < 2,
            "`secret` is given twice, and a client has only one",
        )?;
        require(!is_blank, "its secret is empty")?;
        require(!redirect_uris.is_empty(), "give a redirect URI")?;
        let are_allowed = redirect_uris.iter().all(|uri| redirect::is_allowed(uri));
        require(are_allowed, redirect::RULE)?;
        Ok(self.profile)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("id", &self.profile.label.id)
            .finish_non_exhaustive()
    }
}
