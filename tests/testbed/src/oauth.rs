//! The verifier, and the settings that only it reads.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TESTBED_SCOPES` | The scopes that clients ask for at first, with spaces between them |
//! | `TESTBED_INTROSPECT` | `CLIENT:SECRET`, with which to introspect opaque tokens |
//! | `TESTBED_INTROSPECT_CACHE_MS` | How long an active token is believed |
//! | `TESTBED_KEY_REFRESH_MS` | How often the keys are fetched |
//! | `TESTBED_KEY_GRACE_MS` | How long known keys last through an outage |

use std::time::Duration;

use mcp_axum_oauth::{ClientCredentials, Introspection, Issuer, OAuth};

use crate::Failure;
use crate::settings::variable;

pub(crate) async fn verifier(issuer: &str, resource: &str) -> Result<OAuth, Failure> {
    let mut issuer = Issuer::new(issuer).tenant_claim("tenant");
    if let Some(interval) = duration("KEY_REFRESH_MS")? {
        issuer = issuer.refresh_interval(interval);
    }
    if let Some(grace) = duration("KEY_GRACE_MS")? {
        issuer = issuer.outage_grace(grace);
    }
    if let Some(client) = variable("INTROSPECT") {
        issuer = issuer.introspection(introspection(&client)?);
    }
    let scopes = variable("SCOPES").unwrap_or_default();
    let builder = OAuth::builder(resource).scopes(scopes.split_whitespace());
    let builder = match variable("REQUIRE_DPOP") {
        Some(_) => builder.require_dpop(),
        None => builder,
    };
    Ok(builder.issuer(issuer).build().await?)
}

fn introspection(client: &str) -> Result<Introspection, Failure> {
    let (id, secret) = client
        .split_once(':')
        .ok_or("TESTBED_INTROSPECT must be CLIENT:SECRET")?;
    let introspection = Introspection::new(ClientCredentials::basic(id, secret));
    Ok(match duration("INTROSPECT_CACHE_MS")? {
        Some(time) => introspection.cache_for(time),
        None => introspection,
    })
}

fn duration(name: &str) -> Result<Option<Duration>, Failure> {
    let millis = variable(name).map(|text| text.parse()).transpose();
    let millis = millis.map_err(|error| format!("TESTBED_{name}: {error}"))?;
    Ok(millis.map(Duration::from_millis))
}
