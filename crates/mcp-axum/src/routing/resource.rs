use std::time::Duration;

use mcp_axum_protocol::{Annotations, ResourceContents};

use serde_json::json;

use super::completion::completer;
use super::definition::{Definition, entry_settings};
use crate::call::Call;
use crate::config::Kind;
use crate::error::Error;
use crate::handler::{Handler, IntoReply, erase};
use crate::wire::{CacheHint, Outcome};

/// Data that a client can read by URI, and subscribe to.
///
/// A URI with braces is an RFC 6570 template. Its variables reach the handler as `Json<T>`, each
/// converted to its field's type, and also through axum's `Path` and `Query`. They are
/// percent-decoded, so one can hold `/` or `..`.
///
/// ```
/// use axum::extract::Path;
/// use mcp_axum::{McpRouter, Resource};
///
/// async fn note(Path(id): Path<u32>) -> String {
///     format!("This is note {id}.")
/// }
///
/// let notes: McpRouter = McpRouter::new().resource(Resource::new("notes://{id}", "note", note));
/// ```
///
/// | Expression | Matches |
/// |---|---|
/// | `{id}` | One segment, not empty |
/// | `{+path}` | Any text, `/` included |
/// | `{/a}`, `{.a}`, `{;a}`, `{#a}` | An optional part |
/// | `{?a,b}`, `{&a}` | Any of the parameters, in any order. An unknown or repeated one does not match |
/// | `{/a*}`, `{?a*}` | A list |
/// | `{a:3}`, `{;a*}` | Not supported: a `build` error |
///
/// A fixed URI wins over a template, and among templates the one with the most literal text wins.
/// A handler's 404 becomes "resource not found". A read is `private` with `ttlMs` 0, unless you call
/// `cache_for` or `cache_shared`.
#[derive(Debug)]
#[must_use]
pub struct Resource<S = ()>(pub(super) Definition<S>);

impl<S: Clone + Send + Sync + 'static> Resource<S> {
    /// A resource at `uri`, or a family of them if `uri` is a template.
    pub fn new<H, T>(uri: impl Into<String>, name: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<Vec<ResourceContents>>,
        T: 'static,
    {
        let uri = uri.into();
        let kind = if uri.contains(['{', '}']) {
            Kind::Template
        } else {
            Kind::Resource
        };
        let mut definition = Definition::new::<H, T>(kind, uri, erase(handler, read_result));
        definition.spec.listing["name"] = name.into().into();
        Self(definition)
    }

    entry_settings!();

    /// Says what the resource holds.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.0.spec.listing["description"] = description.into().into();
        self
    }

    /// Sets the media type, in the listing and for contents that have none.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.0.spec.listing["mimeType"] = mime_type.into().into();
        self
    }

    /// Lists the size in bytes.
    pub fn size(mut self, bytes: u64) -> Self {
        self.0.spec.listing["size"] = bytes.into();
        self
    }

    /// Says whom the resource is for and how much it matters.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.0.spec.listing["annotations"] = json!(annotations);
        self
    }

    /// Lets a client reuse what it read for this long. The default is not at all.
    pub fn cache_for(mut self, duration: Duration) -> Self {
        self.0.spec.cache_for = duration;
        self
    }

    /// Declares that every caller reads the same contents, so that shared caches may hold them.
    pub fn cache_shared(mut self) -> Self {
        self.0.spec.cache_shared = true;
        self
    }

    /// Suggests values for a variable of the template. The handler takes
    /// [`Completing`](crate::Completing) last.
    pub fn complete<H, T>(mut self, variable: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<Vec<String>>,
        T: 'static,
    {
        self.0
            .completers
            .push((variable.into(), completer(handler)));
        self
    }
}

fn read_result(call: &Call, mut contents: Vec<ResourceContents>) -> Result<Outcome, Error> {
    let spec = call.spec.as_deref();
    let mime_type = spec.and_then(|spec| spec.listing["mimeType"].as_str());
    // Some hosts look for a view's policy only in what they read.
    let ui = spec.and_then(|spec| spec.listing["_meta"].get("ui"));
    for part in &mut contents {
        part.fill_in(call.envelope.name().unwrap_or_default(), mime_type);
        if let Some(ui) = ui {
            part.fill_in_meta("ui", ui);
        }
    }
    // What was read with a client's answers is not what the URI alone gives.
    let answered =
        call.envelope.input_responses().is_some() || call.envelope.request_state().is_some();
    let cache = match spec {
        Some(spec) if !answered => CacheHint::new(spec.cache_for, spec.cache_shared),
        _ => CacheHint::new(Duration::ZERO, false),
    };
    Ok(Outcome::contents(contents, cache))
}
