use std::fmt;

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

    pub(super) fn submit<'a>(
        &'a self,
        request: reqwest::RequestBuilder,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> reqwest::RequestBuilder {
        if self.in_body {
            form.extend([
                ("client_id", self.id.as_str()),
                ("client_secret", self.secret.as_str()),
            ]);
            return request.form(&form);
        }
        // RFC 6749, section 2.3.1: both parts are form-encoded before Base64.
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        request
            .basic_auth(encode(&self.id), Some(encode(&self.secret)))
            .form(&form)
    }
}

impl fmt::Debug for ClientCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCredentials")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
