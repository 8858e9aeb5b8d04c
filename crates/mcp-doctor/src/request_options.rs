//! The options that say how to reach a server.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

#[derive(Args, Default)]
pub(crate) struct CredentialOptions {
    /// A bearer token. The variable keeps it out of the process list
    #[arg(
        long,
        env = "MCP_DOCTOR_TOKEN",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    token: Option<String>,

    /// A header for each request to the endpoint. May be repeated
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    headers: Vec<String>,
}

#[derive(Args)]
pub(crate) struct TransportOptions {
    /// How long to wait for each request but a watch or a call
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "10")]
    pub(crate) timeout: Duration,

    /// Do not offer to accept gzip
    #[arg(long)]
    pub(crate) no_compression: bool,

    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) cacert: Option<PathBuf>,
}

impl CredentialOptions {
    /// Accepts a token as people paste it: with its scheme, or with a newline after it.
    pub(crate) fn token(&self) -> Option<&str> {
        let token = self.token.as_deref()?.trim();
        let token = match token.split_once(' ') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("bearer") => rest.trim_start(),
            _ => token,
        };
        (!token.is_empty()).then_some(token)
    }

    /// Checked here and not by clap, whose errors repeat the value.
    pub(crate) fn headers(&self) -> Result<HeaderMap, String> {
        let parse = |line: &str| {
            let (name, value) = line.split_once(':')?;
            let name = HeaderName::try_from(name.trim()).ok()?;
            Some((name, HeaderValue::try_from(value.trim()).ok()?))
        };
        let headers: Option<HeaderMap> = self.headers.iter().map(|line| parse(line)).collect();
        headers.ok_or_else(|| "each --header must be a valid `Name: value`".to_owned())
    }

    /// What must not be printed, even if the server repeats it. A word of a header or of the
    /// query is taken for a key from the length `shortest` on.
    pub(crate) fn secrets(&self, url: &Url, shortest: usize) -> Vec<String> {
        let headers = self.headers.iter().filter_map(|line| line.split_once(':'));
        let header_words = headers
            .filter(|(name, _)| !name.trim().eq_ignore_ascii_case("host"))
            .flat_map(|(_, value)| value.split_whitespace());
        let query = url.query().unwrap_or_default().split(['&', '=']);
        let likely_keys = header_words
            .chain(query)
            .filter(|word| word.len() >= shortest);
        let certain = self.token().into_iter().chain(url.password());
        certain.chain(likely_keys).map(str::to_owned).collect()
    }
}

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    match text.trim().trim_end_matches('s').parse::<f64>() {
        Ok(seconds) if (0.1..=3600.0).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("it must be a number of seconds from 0.1 to 3600".to_owned()),
    }
}
