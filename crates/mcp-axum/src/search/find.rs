//! Finds the best of the tools that a caller sees.

use std::collections::HashSet;
use std::sync::Arc;

use super::query::{Candidate, Query, Ranker};
use crate::config::{Kind, SearchRole};
use crate::error::Error;
use crate::ranking::{self, Document, Index, VisibleIndex};
use crate::routing::{Entries, Entry, LoadedToolset, VisibleEntries};
use crate::schema;

fn is_found(tool: &Entry) -> bool {
    tool.spec.role == SearchRole::Plain && !tool.app_only
}

fn index_of(entries: &Entries) -> &Index {
    let listing = entries.listing(Kind::Tool);
    listing.index.get_or_init(|| {
        Index::of(listing.sorted.iter().map(|tool| {
            let text = |member| tool.spec.listing[member].as_str().unwrap_or_default();
            let arguments = schema::properties(&tool.input_schema);
            Document {
                names: [&tool.spec.name, text("title")],
                description: text("description"),
                arguments: arguments.map(|(name, _)| name.as_str()).collect(),
            }
        }))
    })
}

/// Makes any index that is missing on a thread where that keeps no other caller waiting.
pub(super) async fn index(
    shared: &Arc<Entries>,
    own: Option<&Arc<LoadedToolset>>,
) -> Result<(), Error> {
    let is_made = |entries: &Entries| entries.listing(Kind::Tool).index.get().is_some();
    if is_made(shared) && own.is_none_or(|own| own.entries().is_ok_and(is_made)) {
        return Ok(());
    }
    let (shared, own) = (shared.clone(), own.cloned());
    let make = move || {
        index_of(&shared);
        own.iter()
            .flat_map(|own| own.entries())
            .for_each(|own| _ = index_of(own));
    };
    tokio::task::spawn_blocking(make)
        .await
        .map_err(Error::internal)
}

pub(super) fn with_bm25(
    view: VisibleEntries<'_, '_>,
    query: &str,
    limit: usize,
) -> Vec<Arc<Entry>> {
    let tools = |entries| Entries::listing(entries, Kind::Tool).sorted.iter();
    let visible = |entries| VisibleIndex {
        index: index_of(entries),
        seen: tools(entries)
            .map(|tool| is_found(tool) && view.lists(tool))
            .collect(),
    };
    let scores = ranking::score(query, &view.sources().map(visible).collect::<Vec<_>>());
    let scored = scores
        .into_iter()
        .zip(view.sources().flat_map(tools))
        .enumerate();
    let mut scored: Vec<_> = scored.filter(|(_, (score, _))| *score > 0.0).collect();
    let order = |a: &(usize, (f32, _)), b: &(usize, (f32, _))| {
        (b.1.0.total_cmp(&a.1.0)).then(a.0.cmp(&b.0))
    };
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(order);
    // One who gives a tool's very name wants that tool.
    let named = view
        .find(Kind::Tool, query.trim())
        .filter(|tool| is_found(tool) && view.lists(tool));
    let others = scored.into_iter().map(|(_, (_, tool))| tool);
    let others = others.filter(|tool| named.is_none_or(|named| !Arc::ptr_eq(named, tool)));
    named
        .into_iter()
        .chain(others)
        .take(limit)
        .cloned()
        .collect()
}

pub(super) async fn with_ranker(
    view: VisibleEntries<'_, '_>,
    ranker: &Ranker,
    text: String,
    limit: usize,
) -> Result<Vec<Arc<Entry>>, Error> {
    let seen = view.sorted(Kind::Tool, "").filter(|tool| is_found(tool));
    let tools: Arc<[_]> = seen.cloned().map(Candidate).collect();
    let query = Query {
        text,
        limit,
        tools: tools.clone(),
    };
    let (places, mut given) = (ranker(query).await?, HashSet::new());
    let places = places.into_iter().filter(|place| given.insert(*place));
    let found = places.filter_map(|place| Some(tools.get(place)?.0.clone()));
    Ok(found.take(limit).collect())
}
