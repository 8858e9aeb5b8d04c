//! What the subcommands that ask a server have in common.

use std::path::PathBuf;

use clap::Args;
use reqwest::Url;
use serde_json::Value;

use crate::{
    catalogue::Catalogue,
    client::Client,
    connection::Connection,
    options::{revision_parser, url},
    output::CommandError,
    redact::{Redactor, SHORTEST_KEY},
    request_options::{CredentialOptions, TransportOptions},
};

#[derive(Args)]
pub(crate) struct ServerOptions {
    #[command(flatten)]
    credentials: CredentialOptions,

    /// Speak this revision [default: the newest offered, or that of the saved catalogue]
    #[arg(long, value_parser = revision_parser())]
    revision: Option<String>,

    #[command(flatten)]
    transport: TransportOptions,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub(crate) enum CatalogueSource {
    Url(Url),
    File(PathBuf),
}

/// A client of one server, with the redactors for what that server sends.
pub(super) struct Remote {
    pub(super) client: Client,
    revision: Option<String>,
    error_redactor: Redactor,
    pub(super) data_redactor: Redactor,
}

impl CatalogueSource {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        match text.contains("://") {
            true => url(text).map(Self::Url),
            false => Ok(Self::File(text.into())),
        }
    }
}

impl ServerOptions {
    pub(super) fn at(&self, url: &Url) -> Result<Remote, CommandError> {
        // Data must come out whole, and a tenant's name or a test's token may be a word in it.
        let mut in_data = self.credentials.secrets(url, 2 * SHORTEST_KEY);
        in_data.retain(|secret| secret.len() >= SHORTEST_KEY);
        Ok(Remote {
            client: Client::new(url, &self.credentials, &self.transport)
                .map_err(CommandError::Usage)?,
            revision: self.revision.clone(),
            error_redactor: Redactor::new(self.credentials.secrets(url, SHORTEST_KEY)),
            data_redactor: Redactor::new(in_data),
        })
    }
}

impl Remote {
    pub(super) fn failure(&self, why: String) -> CommandError {
        CommandError::NoAnswer(self.error_redactor.clean(&why))
    }

    pub(super) async fn connect(&self) -> Result<Connection<'_>, CommandError> {
        let connection = Connection::open(&self.client, self.revision.as_deref()).await;
        connection.map_err(|why| self.failure(why))
    }

    pub(super) async fn tools(&self) -> Result<Vec<Value>, CommandError> {
        let connection = self.connect().await?;
        let tools = connection.list("tools/list", "tools").await;
        connection.close().await;
        let tools = tools.map_err(|why| self.failure(why))?.into_iter();
        Ok(tools.map(|tool| self.data_redactor.data(tool)).collect())
    }

    /// Lists differ by revision, so this uses the revision of `like`, which it will be compared with.
    pub(super) async fn catalogue(
        &self,
        like: Option<&Catalogue>,
    ) -> Result<Catalogue, CommandError> {
        let chosen = self.revision.as_deref();
        let wanted = chosen.or(like.map(|saved| saved.revision.as_str()));
        let catalogue = Catalogue::fetch(&self.client, wanted, chosen.is_none()).await;
        let mut catalogue = catalogue.map_err(|why| self.failure(why))?;
        catalogue.edit_entries(|entry| self.data_redactor.data(entry));
        Ok(catalogue)
    }
}
