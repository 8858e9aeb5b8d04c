//! One immutable state of the catalogue. Calls read it without a lock.

use std::collections::HashMap;
use std::sync::Arc;

use mcp_axum_protocol::TASKS_EXTENSION;
use serde_json::{Map, Value, json};

use super::Entry;
use super::pages::FirstPages;
use super::views::Views;
use crate::auth::Policy;
use crate::config::Kind;
use crate::error::BuildError;
use crate::operation::Layered;
use crate::routing::McpRouter;

#[derive(Clone, Default)]
pub(crate) struct Entries {
    /// Indexed by `Kind`.
    tables: [Table; 5],
    /// The one with the most literal text first, as it is the most specific.
    templates: Vec<Arc<Entry>>,
    pub(crate) extensions: Map<String, Value>,
    /// Whether any tool has stored results, as an idempotent one or a task has.
    pub(crate) stores_results: bool,
    pub(crate) has_resumable: bool,
}

#[derive(Clone, Default)]
struct Table {
    by_name: HashMap<Arc<str>, Arc<Entry>, foldhash::fast::RandomState>,
    sorted: Vec<Arc<Entry>>,
    first_pages: Arc<FirstPages>,
}

impl Entries {
    pub(crate) fn get(&self, kind: Kind, name: &str) -> Option<&Arc<Entry>> {
        self.tables[kind as usize].by_name.get(name)
    }

    pub(crate) fn sorted(&self, kind: Kind) -> &[Arc<Entry>] {
        &self.tables[kind as usize].sorted
    }

    pub(crate) fn first_pages(&self, kind: Kind) -> &FirstPages {
        &self.tables[kind as usize].first_pages
    }

    pub(crate) fn templates_by_specificity(&self) -> &[Arc<Entry>] {
        &self.templates
    }

    /// Adds a router whose own layers are already on its entries, inside `outer`, and gives the kinds that it had.
    pub(super) fn add(
        &mut self,
        router: McpRouter,
        outer: &Arc<[Layered]>,
        policy: Policy,
    ) -> Result<Vec<Kind>, BuildError> {
        let views = Views::of(&router)?;
        for (id, settings) in router.extensions {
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
                .insert(id.clone(), settings.clone())
                .is_some_and(|other| other != settings)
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
            let entry = Arc::new(Entry::compile(definition, outer, policy)?);
            let kind = entry.spec.kind;
            self.has_resumable |= entry.spec.resumable;
            self.stores_results |= entry.spec.idempotent || entry.spec.task.is_some();
            if entry.spec.task.is_some() {
                self.extensions.entry(TASKS_EXTENSION).or_insert(json!({}));
            }
            if let Some(twin) = self.tables[kind as usize]
                .by_name
                .insert(entry.spec.name.clone(), entry)
            {
                return Err(BuildError::entry(
                    kind.noun(),
                    &twin.spec.name,
                    "it is defined twice; rename one, or `nest` its router under a prefix",
                ));
            }
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds.iter().for_each(|kind| self.sort(*kind));
        views.add_to(self, &mut kinds, outer, policy)?;
        Ok(kinds)
    }

    pub(super) fn remove(&mut self, kind: Kind, name: &str) -> bool {
        let removed = self.tables[kind as usize].by_name.remove(name).is_some();
        self.sort(kind);
        removed
    }

    fn sort(&mut self, kind: Kind) {
        let table = &mut self.tables[kind as usize];
        table.sorted = table.by_name.values().cloned().collect();
        table
            .sorted
            .sort_unstable_by(|a, b| a.spec.name.cmp(&b.spec.name));
        table.first_pages = Arc::new(FirstPages::of(&table.sorted));
        if kind == Kind::Template {
            self.templates.clone_from(&table.sorted);
            self.templates.sort_by_key(|entry| {
                std::cmp::Reverse(
                    entry
                        .template
                        .as_ref()
                        .map(|template| template.literal_length()),
                )
            });
        }
    }
}
