/// Why there is no reply. It never quotes the URL, whose path or query can be a secret.
///
/// It does tell what a name resolves to, so it is for the log and not for whoever gave the URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The URL or its address is not allowed. Nothing was sent.
    #[error("{0}")]
    Refused(&'static str),
    /// The reply passed this many bytes.
    #[error("the reply has more than {0} bytes")]
    TooLarge(usize),
    /// The reply did not end in time.
    #[error("the request timed out")]
    TimedOut,
    /// The handshake failed, or the certificate was refused.
    #[error("{0}")]
    Tls(String),
    /// The name or the connection failed.
    #[error("{0}")]
    Failed(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::TimedOut;
        }
        let error = error.without_url();
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if is_tls(cause) {
            return Self::Tls(cause.to_string());
        }
        let from_resolver = cause.downcast_ref::<Self>().cloned();
        from_resolver.unwrap_or_else(|| Self::Failed(cause.to_string()))
    }
}

/// rustls reports its errors as invalid data, which the connector wraps in another I/O error.
fn is_tls(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| {
        error.kind() == std::io::ErrorKind::InvalidData
            || error.get_ref().is_some_and(|inner| is_tls(inner))
    })
}
