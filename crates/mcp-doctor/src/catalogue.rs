//! All that a server lists. This is also the format of a saved file.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    client::Client,
    connection::{self, Connection},
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Catalogue {
    format: u32,
    /// The one under which the lists were read.
    pub(crate) revision: String,
    /// All that the server was seen to speak.
    pub(crate) revisions: Vec<String>,
    pub(crate) tools: Vec<Value>,
    pub(crate) prompts: Vec<Value>,
    pub(crate) resources: Vec<Value>,
    pub(crate) resource_templates: Vec<Value>,
}

impl Catalogue {
    /// Reads the lists under `wanted`, or else under the newest revision. With `or_newest`, a
    /// server that no longer speaks `wanted` is read all the same.
    pub(crate) async fn fetch(
        client: &Client,
        wanted: Option<&str>,
        or_newest: bool,
    ) -> Result<Self, String> {
        let mut revisions = Vec::new();
        for revision in connection::revisions() {
            if let Ok(connection) = Connection::attempt(client, revision).await? {
                revisions.push(revision.to_owned());
                connection.close().await;
            }
        }
        let wanted = wanted.filter(|it| !or_newest || revisions.iter().any(|spoken| spoken == it));
        let connection = Connection::open(client, wanted).await?;
        let catalogue = Self::list(&connection, revisions).await;
        connection.close().await;
        catalogue
    }

    async fn list(connection: &Connection<'_>, revisions: Vec<String>) -> Result<Self, String> {
        // Sorted, so that a file in version control changes only when the server does.
        let sorted = async |method, member, key: &str| {
            let mut entries = connection.list(method, member).await?;
            entries.sort_by(|a, b| a[key].as_str().cmp(&b[key].as_str()));
            Ok::<_, String>(entries)
        };
        Ok(Self {
            format: FORMAT,
            revision: connection.revision.to_owned(),
            revisions,
            tools: sorted("tools/list", "tools", "name").await?,
            prompts: sorted("prompts/list", "prompts", "name").await?,
            resources: sorted("resources/list", "resources", "uri").await?,
            resource_templates: sorted(
                "resources/templates/list",
                "resourceTemplates",
                "uriTemplate",
            )
            .await?,
        })
    }

    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let place = path.display();
        let text = fs::read_to_string(path).map_err(|error| format!("{place}: {error}"))?;
        let not_ours = |error| format!("{place} is not what `mcp-doctor save` writes: {error}");
        let saved: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(not_ours)?;
        match saved["format"].as_u64() {
            Some(format) if format > FORMAT.into() => Err(format!(
                "{place} has format {format}, which needs a newer mcp-doctor"
            )),
            _ => serde_json::from_value(saved).map_err(not_ours),
        }
    }

    pub(crate) fn edit_entries(&mut self, edit: impl Fn(Value) -> Value) {
        let lists = [
            &mut self.tools,
            &mut self.prompts,
            &mut self.resources,
            &mut self.resource_templates,
        ];
        for entry in lists.into_iter().flatten() {
            *entry = edit(entry.take());
        }
    }
}
