//! One immutable state of the catalogue, or of a toolset. Calls read it without a lock.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use mcp_axum_protocol::TASKS_EXTENSION;
use serde_json::{Map, Value, json};

use super::Entry;
use super::apps::Views;
use super::listing::Listing;
use super::names::Names;
use crate::config::{Kind, Settings};
use crate::error::BuildError;
use crate::operation::Layered;
use crate::routing::McpRouter;

#[derive(Clone, Default)]
pub(crate) struct Entries {
    /// Indexed by `Kind`.
    tables: [Table; 5],
    pub(crate) extensions: Map<String, Value>,
    /// Whether any tool has stored results, as an idempotent one or a task has.
    pub(crate) stores_results: bool,
    pub(crate) has_resumable: bool,
}

#[derive(Clone, Default)]
struct Table {
    by_name: Names,
    listing: Arc<OnceLock<Box<Listing>>>,
    /// What is wrong with each definition that a toolset was compiled without.
    faults: HashMap<Arc<str>, String>,
}

impl Entries {
    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&Arc<Entry>> {
        self.tables[kind as usize].by_name.get(name)
    }

    pub(crate) fn listing(&self, kind: Kind) -> &Listing {
        let table = &self.tables[kind as usize];
        (table.listing).get_or_init(|| Box::new(Listing::of(table.by_name.to_vec())))
    }

    /// The templates that expand to `uri`, the most specific first, each with its variables.
    pub(crate) fn templates_for(&self, uri: &str) -> impl Iterator<Item = (&Arc<Entry>, Value)> {
        let templates = self.listing(Kind::Template).templates.iter();
        templates.filter_map(move |entry| Some((entry, entry.template.as_ref()?.matches(uri)?)))
    }

    pub(super) fn fault(&self, kind: Kind, name: &str) -> Option<&String> {
        self.tables[kind as usize].faults.get(name)
    }

    pub(in crate::routing) fn note_fault(&mut self, kind: Kind, name: Arc<str>, problem: String) {
        self.tables[kind as usize].faults.insert(name, problem);
    }

    /// Adds a router whose own layers are already on its entries, inside `outer`, and gives the kinds that it had.
    pub(super) fn add(
        &mut self,
        router: McpRouter,
        outer: &Arc<[Layered]>,
        settings: &Settings,
    ) -> Result<Vec<Kind>, BuildError> {
        let views = Views::of(&router)?;
        for (id, declared) in router.extensions {
            if !id
                .split_once('/')
                .is_some_and(|(prefix, name)| !prefix.is_empty() && !name.is_empty())
            {
                return Err(BuildError::entry(
                    "extension",
                    &id,
                    "its identifier needs a prefix, as in `com.example/name`",
                ));
            }
            if self
                .extensions
                .insert(id.clone(), declared.clone())
                .is_some_and(|other| other != declared)
            {
                return Err(BuildError::entry(
                    "extension",
                    &id,
                    "it is declared twice, with different settings",
                ));
            }
        }
        let mut kinds = Vec::new();
        for definition in router.definitions {
            let entry = Entry::compile(definition, outer, settings)?;
            let kind = entry.spec.kind;
            if self.get(kind, &entry.spec.name).is_some() {
                return Err(BuildError::entry(
                    kind.noun(),
                    &entry.spec.name,
                    "it is defined twice; rename one, or `nest` its router under a prefix",
                ));
            }
            self.insert(entry);
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        views.add_to(self, &mut kinds, outer, settings)?;
        Ok(kinds)
    }

    /// No other entry of its kind may have its name.
    pub(in crate::routing) fn insert(&mut self, entry: Entry) {
        self.stores_results |= entry.spec.idempotent;
        if entry.spec.task.is_some() {
            self.offer_tasks(entry.spec.resumable);
        }
        self.edit(entry.spec.kind).insert(Arc::new(entry));
    }

    pub(super) fn offer_tasks(&mut self, resumable: bool) {
        self.stores_results = true;
        self.has_resumable |= resumable;
        self.extensions.entry(TASKS_EXTENSION).or_insert(json!({}));
    }

    pub(super) fn remove(&mut self, kind: Kind, name: &str) -> bool {
        let exists = self.get(kind, name).is_some();
        self.edit(kind).remove(name);
        exists
    }

    fn edit(&mut self, kind: Kind) -> &mut Names {
        let table = &mut self.tables[kind as usize];
        table.listing = Arc::default();
        &mut table.by_name
    }
}
