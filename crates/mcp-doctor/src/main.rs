//! Finds why an MCP server's results do not arrive, and inspects what it offers.

mod body;
mod catalogue;
mod cause;
mod changes;
mod checks;
mod client;
mod commands;
mod connection;
mod mirrored_headers;
mod observe;
mod options;
mod output;
mod redact;
mod render;
mod report;
mod request_options;
mod sse;
mod timeline;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::{
    client::Client,
    commands::Command,
    options::Options,
    output::{CommandError, Output},
    redact::{Redactor, SHORTEST_KEY},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let matches = Command::line().get_matches();
    let (outcome, json) = match matches.subcommand() {
        Some((_, given)) => {
            let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            let json = matches!(given.try_get_one("json"), Ok(Some(true)));
            (command.run().await, json)
        }
        None => {
            let options = Options::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            (diagnose(&options).await, options.json)
        }
    };
    output::print(outcome, json)
}

async fn diagnose(options: &Options) -> Result<Output, CommandError> {
    let client = Client::new(&options.url, &options.credentials, &options.transport);
    let report = checks::run(&client.map_err(CommandError::Usage)?, options).await;
    let urls = options.upstream.iter().chain([&options.url]);
    let secrets = urls.flat_map(|url| options.credentials.secrets(url, SHORTEST_KEY));
    Ok(report.redacted(&Redactor::new(secrets.collect())).into())
}
