use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// How this server identifies itself to an issuer, for introspection and token exchange.
#[derive(Clone)]
pub struct ClientCredentials {
    id: String,
    secret: String,
    in_body: bool,
}

impl ClientCredentials {
    /// Credentials sent in the `Authorization` header (`client_secret_basic`).
    pub fn basic(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            secret: secret.into(),
            in_body: false,
        }
    }

    /// Credentials sent in the request's body (`client_secret_post`).
    pub fn post(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self {
            in_body: true,
            ..Self::basic(id, secret)
        }
    }

    /// The `Authorization` header, if there is one, and the body.
    pub(super) fn authenticate(&self, form: &[(&str, &str)]) -> (Option<String>, String) {
        let mut body = form_urlencoded::Serializer::new(String::new());
        body.extend_pairs(form);
        if self.in_body {
            body.extend_pairs([("client_id", &self.id), ("client_secret", &self.secret)]);
            return (None, body.finish());
        }
        // RFC 6749, section 2.3.1: both parts are form-encoded before Base64.
        let parts = [&self.id, &self.secret]
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        (
            Some(format!("Basic {}", STANDARD.encode(parts.join(":")))),
            body.finish(),
        )
    }
}

impl fmt::Debug for ClientCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCredentials")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
