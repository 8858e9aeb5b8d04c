//! Machines and companies for the embedded authorization server. The README lists the variables.

use std::convert::Infallible;
use std::future::ready;

use mcp_axum_signin::{Account, Company, CompanyQuery, Machine, SignInBuilder, Upstream, User};

use crate::Failure;
use crate::settings::variable;

/// Those of `TESTBED_MACHINE` and `TESTBED_MACHINE_KEY`. Each has the first scopes.
pub(crate) fn machines() -> Result<Vec<Machine>, Failure> {
    let scopes = variable("SCOPES").unwrap_or_default();
    let mut machines = Vec::new();
    for name in ["MACHINE", "MACHINE_KEY"] {
        let Some(value) = variable(name) else {
            continue;
        };
        let (id, proof) = value
            .split_once(':')
            .ok_or_else(|| format!("TESTBED_{name} must start with ID:"))?;
        let machine = Machine::new(id)
            .subject(id)
            .scopes(scopes.split_whitespace());
        machines.push(match name {
            "MACHINE" => machine.secret(proof),
            _ => machine.public_key_pem(proof),
        });
    }
    Ok(machines)
}

pub(crate) fn configure(builder: SignInBuilder) -> Result<SignInBuilder, Failure> {
    let mut builder = machines()?
        .into_iter()
        .fold(builder, SignInBuilder::machine);
    if variable("REQUIRE_DPOP").is_some() {
        builder = builder.require_dpop();
    }
    let Some(list) = variable("COMPANY") else {
        return Ok(builder);
    };
    let pairs = list.split(',').map(|pair| {
        let (tenant, issuer) = pair.split_once('=')?;
        Some((tenant.trim().to_owned(), issuer.trim().to_owned()))
    });
    let pairs: Vec<_> = pairs
        .collect::<Option<_>>()
        .ok_or("TESTBED_COMPANY must be TENANT=ISSUER")?;
    let find = move |query: CompanyQuery| {
        let found = pairs.iter().find(|(tenant, issuer)| match &query {
            CompanyQuery::Issuer(named) => named == issuer,
            CompanyQuery::Name(named) => named == tenant,
        });
        // The operator chose these URLs.
        ready(Ok::<_, Infallible>(found.map(|(tenant, issuer)| {
            Company::new(
                tenant,
                Upstream::openid(issuer).client("testbed", "upstream"),
            )
            .allow_private_network()
        })))
    };
    builder = builder.companies(find, async |account: Account| User::new(account.subject()));
    Ok(match variable("COMPANY_SIGN_IN") {
        Some(_) => builder.company_sign_in(),
        None => builder,
    })
}
