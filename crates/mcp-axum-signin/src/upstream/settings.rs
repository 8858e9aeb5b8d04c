use std::fmt;

/// A provider at which users log in. Register one client there, whose redirect URI is
/// `{origin}/oauth/callback`, unless it has an [`id`](Self::id) or is a [`Company`](crate::Company)'s.
///
/// ```
/// use mcp_axum_signin::Upstream;
///
/// let google = Upstream::openid("https://accounts.google.com").client("id", "secret").name("Google");
/// ```
///
/// The redirect URI takes a GET or a posted form. The user consents to the client before going to the
/// provider, and confirms the account afterwards. The page of connected apps is behind the provider's
/// login too. An ID token's issuer, audience, expiry and nonce are checked, and TLS stands in for its
/// signature.
#[derive(Clone, PartialEq, Eq, Hash)]
#[must_use]
pub struct Upstream {
    pub(super) location: ProviderLocation,
    pub(super) client_id: String,
    pub(super) client_secret: String,
    pub(super) secret_in_body: Option<bool>,
    pub(super) id: String,
    pub(super) name: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) parameters: Vec<(String, String)>,
    /// The calls of setters whose second call would undo the first.
    pub(super) given: Vec<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum ProviderLocation {
    Issuer(String),
    Urls {
        authorize: String,
        token: String,
        user: String,
    },
}

impl Upstream {
    /// An OpenID Connect provider, found by discovery. `issuer` must equal its `iss` exactly.
    pub fn openid(issuer: impl Into<String>) -> Self {
        Self {
            scopes: vec!["email".to_owned(), "profile".to_owned()],
            ..Self::at(ProviderLocation::Issuer(issuer.into()))
        }
    }

    /// A plain OAuth provider, such as GitHub. `user_url` must answer the provider's access token
    /// with a JSON object that has a `sub` or an `id`.
    pub fn oauth(
        authorize_url: impl Into<String>,
        token_url: impl Into<String>,
        user_url: impl Into<String>,
    ) -> Self {
        Self::at(ProviderLocation::Urls {
            authorize: authorize_url.into(),
            token: token_url.into(),
            user: user_url.into(),
        })
    }

    fn at(location: ProviderLocation) -> Self {
        Self {
            location,
            client_id: String::new(),
            client_secret: String::new(),
            secret_in_body: None,
            id: String::new(),
            name: None,
            scopes: Vec::new(),
            parameters: Vec::new(),
            given: Vec::new(),
        }
    }

    /// Sets the app's client at the provider. This is required.
    pub fn client(mut self, id: impl Into<String>, secret: impl Into<String>) -> Self {
        self.given.push("Upstream::client");
        (self.client_id, self.client_secret) = (id.into(), secret.into());
        self
    }

    /// Whether the secret goes in the body, and not as Basic. By default it does for plain OAuth,
    /// and where the provider's metadata rules Basic out.
    pub fn secret_in_body(mut self, in_body: bool) -> Self {
        self.secret_in_body = Some(in_body);
        self
    }

    /// Tells it from the app's other providers, in letters, digits and `-`. Its redirect URI is then
    /// `{origin}/oauth/callback/{id}`, so that no other provider can be sent its codes.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.given.push("Upstream::id");
        self.id = id.into();
        self
    }

    /// Sets what the consent page calls the provider. The default is its host.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the scopes to ask the provider for. OpenID Connect always has `openid`, and by default
    /// `email` and `profile`.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.given.push("Upstream::scopes");
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Adds a parameter to the provider's authorization URL, such as `prompt`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream")
            .field("location", &self.location)
            .field("client_id", &self.client_id)
            .finish_non_exhaustive()
    }
}
