//! The command line of a diagnosis.

use std::time::Duration;

use clap::{Parser, builder::PossibleValuesParser};
use reqwest::Url;
use serde_json::{Map, Value};

use crate::{
    client::{HANDSHAKE_REVISIONS, STATELESS_REVISION},
    request_options::{CredentialOptions, TransportOptions, seconds},
};

const EXIT_CODES: &str = "Exit codes:
  0  nothing wrong was found
  1  a fault was found
  2  the command line is wrong
  3  the evidence is not enough for a verdict";

/// Finds why an MCP server's results do not arrive.
///
/// Checks reachability, authorization and the revisions offered, then watches a subscription.
/// Calls no tool unless --tool names one.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub(crate) struct Options {
    /// The MCP endpoint, as clients call it
    #[arg(value_parser = url)]
    pub(crate) url: Url,

    #[command(flatten)]
    pub(crate) credentials: CredentialOptions,

    /// Call this slow tool once and watch its reply, instead of a subscription
    #[arg(long, value_name = "NAME")]
    pub(crate) tool: Option<String>,

    /// The tool's arguments, as a JSON object
    #[arg(long, visible_alias = "args", value_name = "JSON", requires = "tool", value_parser = object)]
    pub(crate) arguments: Option<Map<String, Value>>,

    /// Also subscribe to this resource. May be repeated
    #[arg(long = "resource", value_name = "URI", conflicts_with = "tool")]
    pub(crate) resources: Vec<String>,

    /// The same server without the proxy, whose subscription is watched for comparison
    #[arg(long, value_name = "URL", value_parser = url, conflicts_with = "tool")]
    pub(crate) upstream: Option<Url>,

    /// Watch the stream under this revision [default: the newest offered]
    #[arg(long, value_parser = revision_parser())]
    pub(crate) revision: Option<String>,

    /// How long to watch the stream [default: 65, or 330 with --tool]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    watch: Option<Duration>,

    #[command(flatten)]
    pub(crate) transport: TransportOptions,

    /// Print the report as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

impl Options {
    /// The defaults outlast the common 60 s idle timeout, and a call limit of five minutes.
    pub(crate) fn watch(&self) -> Duration {
        let default = if self.tool.is_some() { 330 } else { 65 };
        self.watch.unwrap_or(Duration::from_secs(default))
    }
}

pub(crate) fn url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(error.to_string()),
        _ => Err("it must start with http:// or https://".to_owned()),
    }
}

pub(crate) fn object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!("it must be a JSON object: {error}"))
}

pub(crate) fn revision_parser() -> PossibleValuesParser {
    PossibleValuesParser::new([STATELESS_REVISION].into_iter().chain(HANDSHAKE_REVISIONS))
}
