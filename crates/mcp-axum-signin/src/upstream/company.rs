use super::Upstream;

/// A tenant, and the provider that it trusts to say who its people are.
///
/// ```
/// use mcp_axum_signin::{Company, Upstream};
///
/// let acme = Company::new("acme", Upstream::openid("https://acme.okta.com"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[must_use]
pub struct Company {
    pub(super) tenant: String,
    pub(super) provider: Upstream,
    pub(super) is_private: bool,
}

/// What the app is asked to find a [`Company`] by. A stranger chose the text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CompanyQuery {
    /// The issuer that an assertion names. Only one tenant may have an issuer.
    Issuer(String),
    /// What a person typed to sign in, in lower case. Of an email address, it is the domain.
    Name(String),
}

impl Company {
    /// Assertions need only the provider's issuer. For people to sign in there, it needs a
    /// [`client`](Upstream::client) too, whose redirect URI is
    /// `{origin}/oauth/callback/company/{tenant}`, with the tenant percent-encoded.
    pub fn new(tenant: impl Into<String>, provider: Upstream) -> Self {
        Self {
            tenant: tenant.into(),
            provider,
            is_private: false,
        }
    }

    /// Lets the provider be on a private network or on loopback. Say it only for a URL that you
    /// chose, and never for one that a customer typed.
    pub fn allow_private_network(mut self) -> Self {
        self.is_private = true;
        self
    }
}
