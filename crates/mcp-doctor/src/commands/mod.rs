//! The subcommands.

mod saved;
mod server;
mod tools;

use std::{path::PathBuf, time::Duration};

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use reqwest::Url;
use serde_json::{Map, Value};

use self::server::{CatalogueSource, ServerOptions};
use crate::{
    checks,
    client::Client,
    options::{Options, object, url},
    output::{CommandError, Output},
    redact::Redactor,
    request_options::{CredentialOptions, TransportOptions, seconds},
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List a server's tools
    List {
        /// The MCP endpoint
        #[arg(value_parser = url)]
        url: Url,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Call a tool once, and print its result
    Call {
        /// The MCP endpoint
        #[arg(value_parser = url)]
        url: Url,
        /// The tool's name
        tool: String,
        /// The tool's arguments, as a JSON object
        #[arg(long, visible_alias = "args", value_name = "JSON", value_parser = object, default_value = "{}")]
        arguments: Map<String, Value>,
        /// How long to wait for the result
        #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "330")]
        wait: Duration,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Name whatever model APIs are known to refuse in the tools
    Schemas {
        /// The MCP endpoint, or a saved catalogue
        #[arg(value_name = "URL|FILE", value_parser = CatalogueSource::parse)]
        source: CatalogueSource,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Save all that a server lists, to compare later
    Save {
        /// The MCP endpoint
        #[arg(value_parser = url)]
        url: Url,
        /// Where to write it [default: standard output]
        file: Option<PathBuf>,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Name each change since a saved catalogue that would break a client
    Compare {
        /// What `save` wrote
        saved: PathBuf,
        /// The MCP endpoint, or a later catalogue
        #[arg(value_name = "URL|FILE", value_parser = CatalogueSource::parse)]
        source: CatalogueSource,
        #[command(flatten)]
        server: ServerOptions,
    },
    /// Check an authorization server's metadata for what MCP clients need
    Issuer {
        /// Its URL, exactly as the resource's metadata names it
        issuer: String,
        #[command(flatten)]
        transport: TransportOptions,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a shell's completions
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    /// The whole command line: a subcommand, or else the options of a diagnosis.
    pub(crate) fn line() -> clap::Command {
        Self::augment_subcommands(Options::command())
            .args_conflicts_with_subcommands(true)
            .subcommand_negates_reqs(true)
    }

    pub(crate) async fn run(self) -> Result<Output, CommandError> {
        match self {
            Self::List { url, server } => tools::list(&server.at(&url)?).await,
            Self::Call {
                url,
                tool,
                arguments,
                wait,
                server,
            } => tools::call(&server.at(&url)?, &tool, arguments, wait).await,
            Self::Schemas { source, server } => tools::schemas(&server, &source).await,
            Self::Save { url, file, server } => {
                saved::save(&server.at(&url)?, file.as_deref()).await
            }
            Self::Compare {
                saved,
                source,
                server,
            } => saved::compare(&server, &saved, &source).await,
            Self::Issuer {
                issuer, transport, ..
            } => check_issuer(issuer.trim(), &transport).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::line(), "mcp-doctor", &mut script);
                Ok(Output::new(
                    String::from_utf8_lossy(&script).into(),
                    &(),
                    false,
                ))
            }
        }
    }
}

async fn check_issuer(issuer: &str, transport: &TransportOptions) -> Result<Output, CommandError> {
    let usage = |problem: &str| CommandError::Usage(format!("the issuer: {problem}"));
    let url = url(issuer).map_err(|problem| usage(&problem))?;
    if issuer.contains(['?', '#']) || url.authority().contains('@') {
        return Err(usage("it must have no user, query or fragment"));
    }
    let client =
        Client::new(&url, &CredentialOptions::default(), transport).map_err(CommandError::Usage)?;
    let report = checks::issuer(&client, issuer).await;
    Ok(report.redacted(&Redactor::new(Vec::new())).into())
}
