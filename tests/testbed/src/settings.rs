use std::time::Duration;

use crate::Failure;

pub(crate) struct Settings {
    pub(crate) address: String,
    pub(crate) issuer: Option<String>,
    pub(crate) sign_in: bool,
    pub(crate) resource: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(crate) keep_alive: Option<Duration>,
    pub(crate) retention: Option<Duration>,
    pub(crate) store: Option<String>,
    pub(crate) state_key: Option<String>,
    pub(crate) openapi: Option<String>,
    pub(crate) api_keys: bool,
    pub(crate) tickets: bool,
    pub(crate) legacy: bool,
    pub(crate) sessions: Option<u64>,
    pub(crate) no_quotas: bool,
}

/// `TESTBED_{name}`, unless it is unset or empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(format!("TESTBED_{name}")).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn list(name: &str) -> Vec<String> {
    let text = variable(name).unwrap_or_default();
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self, Failure> {
        let duration = |name| {
            let time = variable(name).map(|ms| ms.parse().map(Duration::from_millis));
            (time.transpose()).map_err(|error| format!("TESTBED_{name}: {error}"))
        };
        Ok(Self {
            address: variable("ADDR").unwrap_or_else(|| "127.0.0.1:3000".to_owned()),
            issuer: variable("ISSUER"),
            sign_in: variable("SIGN_IN").is_some_and(|flag| flag == "1"),
            resource: variable("RESOURCE"),
            hosts: list("HOSTS"),
            origins: list("ORIGINS"),
            keep_alive: duration("KEEP_ALIVE_MS")?,
            retention: duration("RETENTION_MS")?,
            store: variable("STORE"),
            state_key: variable("STATE_KEY"),
            openapi: variable("OPENAPI"),
            api_keys: variable("API_KEYS").is_some_and(|flag| flag == "1"),
            tickets: variable("TICKETS").is_some_and(|flag| flag == "1"),
            legacy: variable("LEGACY").is_some_and(|flag| flag == "1"),
            sessions: (variable("SESSIONS").map(|most| most.parse()).transpose())
                .map_err(|error| format!("TESTBED_SESSIONS: {error}"))?,
            no_quotas: variable("NO_QUOTAS").is_some_and(|flag| flag == "1"),
        })
    }
}
