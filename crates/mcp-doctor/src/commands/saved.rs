//! `save` and `compare`.

use std::{fs, path::Path};

use serde_json::json;

use super::server::{CatalogueSource, Remote, ServerOptions};
use crate::{
    catalogue::Catalogue,
    changes::{self, Change},
    output::{CommandError, Output, pretty},
};

pub(super) async fn save(remote: &Remote, file: Option<&Path>) -> Result<Output, CommandError> {
    let catalogue = remote.catalogue(None).await?;
    let Some(file) = file else {
        return Ok(Output::new(pretty(&catalogue), &catalogue, false));
    };
    let written = fs::write(file, pretty(&catalogue));
    written.map_err(|error| CommandError::Usage(format!("{}: {error}", file.display())))?;
    let (tools, prompts) = (catalogue.tools.len(), catalogue.prompts.len());
    let resources = catalogue.resources.len() + catalogue.resource_templates.len();
    let line = format!("Saved. Tools: {tools}. Prompts: {prompts}. Resources: {resources}.\n");
    let counts = json!({"tools": tools, "prompts": prompts, "resources": resources});
    Ok(Output::new(line, &counts, false))
}

pub(super) async fn compare(
    server: &ServerOptions,
    saved: &Path,
    source: &CatalogueSource,
) -> Result<Output, CommandError> {
    let old = Catalogue::read(saved).map_err(CommandError::Usage)?;
    let new = match source {
        CatalogueSource::Url(url) => server.at(url)?.catalogue(Some(&old)).await?,
        CatalogueSource::File(path) => Catalogue::read(path).map_err(CommandError::Usage)?,
    };
    let breaking = changes::breaking(&old, &new);
    let line = |Change { kind, name, change }: &Change| format!("{kind} `{name}`: {change}\n");
    let mut lines: String = breaking.iter().map(line).collect();
    lines += &match breaking.len() {
        0 => "No change would break a client.\n".to_owned(),
        count => format!("Changes that would break a client: {count}.\n"),
    };
    Ok(Output::new(
        lines,
        &json!({"breaking": breaking}),
        !breaking.is_empty(),
    ))
}
