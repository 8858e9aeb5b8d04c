use super::Upstream;

/// A tenant, and the provider that it trusts to say who its people are.
///
/// ```
/// use mcp_axum_signin::{Company, Upstream};
///
/// let acme = Company::new("acme", Upstream::openid("https://acme.okta.com"));
/// ```
///
/// | An assertion needs | |
/// |---|---|
/// | `typ` | `oauth-id-jag+jwt`, and a signature by a key in its issuer's metadata |
/// | `aud` | Your origin, and nothing else |
/// | `client_id` | The client that brings it: a machine, a fixed client with a secret, or one with a metadata document |
/// | `sub`, `jti`, `iat`, `exp` | An expiry within an hour |
/// | `resource`, if any | The endpoint's URL |
/// | `cnf`, if any | A DPoP proof by that key |
///
/// The token has the assertion's `scope`, or the first scopes if it names none, less what the client
/// does not ask for and the user may not grant. It comes with no refresh token. An assertion can be
/// brought again only after half a `token_lifetime`. Someone whom the provider removes keeps a token
/// until it expires, and a webhook for at most an hour longer.
///
/// | Fault | Reply |
/// |---|---|
/// | A bad assertion, an unknown issuer, or an account that you refuse | 400 `invalid_grant`, with the cause |
/// | A provider that cannot be reached, or an error of your functions | 503. The cause is in the log |
///
/// The provider's URLs are called only at public addresses, with no redirect and no proxy, and within
/// 5 s. Each provider has its own keys and queue, so a slow one delays only its own people.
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
