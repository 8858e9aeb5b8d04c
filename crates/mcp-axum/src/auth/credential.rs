//! Recognizes the parts of a request that say who its caller is.

use http::HeaderName;
use http::request::Parts;

use super::secret_names::{is_credential, is_key};
use crate::error::Error;

/// Refuses a request with no principal that carries credentials, or one of the `passed` headers.
///
/// All callers with no principal share one set of idempotency keys, tasks and handles. If the app
/// tells them apart by other means, one user would get another's stored results.
pub(crate) fn refuse_credentials(request: &Parts, passed: &[HeaderName]) -> Result<(), Error> {
    let headers = request.headers.iter();
    let header = headers
        .filter(|(_, value)| !value.as_bytes().trim_ascii().is_empty())
        .find(|(name, _)| names_the_caller(name.as_str()) || passed.contains(name));
    if let Some((name, _)) = header {
        return Err(Error::no_principal(format_args!("the `{name}` header")));
    }
    let pairs = request.uri.query().unwrap_or_default().split('&');
    let mut names = pairs.filter_map(|pair| Some(pair.split_once('=')?.0));
    let is_secret = |name: &str| is_credential(name) || is_key(name);
    match names.any(|name| is_secret(&name.to_ascii_lowercase())) {
        true => Err(Error::no_principal("a credential in its URL")),
        false => Ok(()),
    }
}

/// A credential, or a header in which a gateway says whom it has authenticated.
fn names_the_caller(header: &str) -> bool {
    const WORDS: [&str; 11] = [
        "assertion",
        "cert",
        "email",
        "identity",
        "oidc",
        "principal",
        "tenant",
        "token",
        "user",
        "userid",
        "username",
    ];
    let is_about_the_client =
        ["mcp-", "sec-"].iter().any(|it| header.starts_with(it)) || header.ends_with("user-agent");
    is_credential(header)
        || (!is_about_the_client
            && (is_key(header) || header.split(['-', '_']).any(|word| WORDS.contains(&word))))
}
