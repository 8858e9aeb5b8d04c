//! What the subcommands that ask a server have in common.

use std::path::PathBuf;

use clap::Args;
use reqwest::Url;
use serde_json::Value;

use crate::{
    access::{Credentials, Transport},
    catalogue::Catalogue,
    client::Client,
    connection::Connection,
    options::{revisions, url},
    output::Failure,
    scrub::{SHORTEST_KEY, Scrubber},
};

#[derive(Args)]
pub(crate) struct Server {
    #[command(flatten)]
    credentials: Credentials,

    /// Speak this revision [default: the newest offered, or that of the saved catalogue]
    #[arg(long, value_parser = revisions())]
    revision: Option<String>,

    #[command(flatten)]
    transport: Transport,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub(crate) enum Source {
    Url(Url),
    File(PathBuf),
}

/// A server, and what keeps secrets out of all that it says.
pub(super) struct Remote {
    pub(super) client: Client,
    revision: Option<String>,
    of_errors: Scrubber,
    pub(super) of_data: Scrubber,
}

impl Source {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        match text.contains("://") {
            true => url(text).map(Self::Url),
            false => Ok(Self::File(text.into())),
        }
    }
}

impl Server {
    pub(super) fn at(&self, url: &Url) -> Result<Remote, Failure> {
        // Data must come out whole, and a tenant's name or a test's token may be a word in it.
        let mut in_data = self.credentials.secrets(url, 2 * SHORTEST_KEY);
        in_data.retain(|secret| secret.len() >= SHORTEST_KEY);
        Ok(Remote {
            client: Client::new(url, &self.credentials, &self.transport).map_err(Failure::Usage)?,
            revision: self.revision.clone(),
            of_errors: Scrubber::new(self.credentials.secrets(url, SHORTEST_KEY)),
            of_data: Scrubber::new(in_data),
        })
    }
}

impl Remote {
    pub(super) fn failure(&self, why: String) -> Failure {
        Failure::NoAnswer(self.of_errors.clean(&why))
    }

    pub(super) async fn connect(&self) -> Result<Connection<'_>, Failure> {
        let connection = Connection::open(&self.client, self.revision.as_deref()).await;
        connection.map_err(|why| self.failure(why))
    }

    pub(super) async fn tools(&self) -> Result<Vec<Value>, Failure> {
        let connection = self.connect().await?;
        let tools = connection.list("tools/list", "tools").await;
        connection.close().await;
        let tools = tools.map_err(|why| self.failure(why))?.into_iter();
        Ok(tools.map(|tool| self.of_data.data(tool)).collect())
    }

    /// Lists differ by revision, so one is read under that of the catalogue it is compared with.
    pub(super) async fn catalogue(&self, like: Option<&Catalogue>) -> Result<Catalogue, Failure> {
        let chosen = self.revision.as_deref();
        let wanted = chosen.or(like.map(|saved| saved.revision.as_str()));
        let catalogue = Catalogue::fetch(&self.client, wanted, chosen.is_none()).await;
        let mut catalogue = catalogue.map_err(|why| self.failure(why))?;
        catalogue.edit_entries(|entry| self.of_data.data(entry));
        Ok(catalogue)
    }
}
