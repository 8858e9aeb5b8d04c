//! `server/discover` and the four lists.

use std::io::Write;

use bytes::Bytes;
use data_encoding::BASE64URL_NOPAD;
use serde_json::json;

use crate::config::Kind;
use crate::error::Error;
use crate::routing::{Catalogue, VisibleEntries};
use crate::runtime::Runtime;
use crate::wire::{CacheHint, Envelope, Outcome, envelope, on_one_line};

/// Behind authentication or a layer, a result can depend on who asks. A cache may ignore the URL.
fn cache_hint(runtime: &Runtime, catalogue: &Catalogue) -> CacheHint {
    CacheHint::new(
        runtime.settings.cache_lists_for,
        !runtime.settings.policy.authenticates
            && !runtime.settings.narrows_by_url
            && catalogue.layers().is_empty()
            && !catalogue.entries().has_app_only(),
    )
}

pub(super) fn discover(runtime: &Runtime, catalogue: &Catalogue) -> Result<Outcome, Error> {
    let mut result = json!({});
    result["supportedVersions"] = runtime
        .settings
        .revisions
        .iter()
        .map(|revision| revision.as_str())
        .collect();
    // Every kind is offered even while it has no entries, since it can gain some.
    result["capabilities"] = json!({
        "tools": {"listChanged": true},
        "prompts": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "completions": {},
        "logging": {},
    });
    let extensions = &catalogue.entries().extensions;
    if !extensions.is_empty() {
        result["capabilities"]["extensions"] = extensions.clone().into();
    }
    // Where the drafts of the Events extension had it. Older revisions have no `extensions`.
    if extensions.contains_key("io.modelcontextprotocol/events") {
        result["capabilities"]["events"] = json!({});
    }
    if let Some(instructions) = &runtime.settings.instructions {
        result["instructions"] = instructions.as_str().into();
    }
    let json = on_one_line(result.to_string().into_bytes());
    Ok(Outcome::from_text(
        json,
        Some(cache_hint(runtime, catalogue)),
    ))
}

pub(super) const LISTS: [(&str, Kind); 4] = [
    ("tools/list", Kind::Tool),
    ("prompts/list", Kind::Prompt),
    ("resources/list", Kind::Resource),
    ("resources/templates/list", Kind::Template),
];

/// A cursor is the last name of its page, so it holds on any instance and across changes.
pub(super) fn list(
    runtime: &Runtime,
    envelope: &Envelope,
    catalogue: &Catalogue,
    view: VisibleEntries<'_, '_>,
    kind: Kind,
) -> Result<Outcome, Error> {
    let member = match kind {
        Kind::Tool => "tools",
        Kind::Prompt => "prompts",
        Kind::Template => "resourceTemplates",
        Kind::Resource | Kind::Method => "resources",
    };
    let view = view.listed_to(envelope);
    let page = |after: &str| page(runtime, envelope, view, kind, member, after);
    let has_own = (view.own).is_some_and(|own| !own.listing(kind).sorted.is_empty());
    // Some clients send an empty cursor for the first page.
    let json = match envelope.cursor().filter(|cursor| *cursor != r#""""#) {
        // The pages that are kept serve every caller, so they hold the catalogue alone.
        None if has_own || view.url_filter.narrows() => page(""),
        None => {
            let pages = &view.shared.listing(kind).first_pages;
            pages.get_or_make(envelope.revision(), view, || page(""))
        }
        Some(cursor) => page(
            &last_name(cursor, member)
                .ok_or_else(|| Error::unknown("the cursor is not one that this list gave out"))?,
        ),
    };
    Ok(Outcome::from_text(
        json?,
        Some(cache_hint(runtime, catalogue)),
    ))
}

fn page(
    runtime: &Runtime,
    envelope: &Envelope,
    view: VisibleEntries<'_, '_>,
    kind: Kind,
    member: &str,
    after: &str,
) -> Result<Bytes, Error> {
    let settings = &runtime.settings;
    let mut visible = view
        .sorted(kind, after)
        .filter(|entry| !settings.lists_only_pinned || entry.is_pinned());
    let entries: Vec<_> = visible.by_ref().take(settings.page_size).collect();
    let (codec, method) = (envelope.codec(), envelope.method());
    let listed = entries.iter().map(|entry| entry.listed.json(codec, method));
    let listed = listed.collect::<Vec<_>>().join(",");
    let mut json = [r#"{""#, member, r#"":["#, &listed, "]"]
        .concat()
        .into_bytes();
    if let Some(last) = entries.last().filter(|_| visible.next().is_some()) {
        write!(
            json,
            r#","nextCursor":"{}""#,
            BASE64URL_NOPAD.encode(format!("{member}:{}", last.spec.name).as_bytes())
        )
        .map_err(Error::internal)?;
    }
    json.push(b'}');
    Ok(on_one_line(json))
}

fn last_name(cursor: &str, member: &str) -> Option<String> {
    let text = String::from_utf8(
        BASE64URL_NOPAD
            .decode(envelope::string(cursor)?.as_bytes())
            .ok()?,
    )
    .ok()?;
    Some(text.strip_prefix(member)?.strip_prefix(':')?.to_owned())
}
