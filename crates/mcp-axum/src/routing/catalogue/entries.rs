//! One immutable state of the catalogue, or of a toolset. Calls read it without a lock.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use mcp_axum_protocol::TASKS_EXTENSION;
use serde_json::{Map, Value, json};

use super::Entry;
use super::apps::RouterViews;
use super::entry_map::EntryMap;
use super::listing::Listing;
use crate::auth::NEEDS_A_SCOPE;
use crate::config::{Kind, SearchRole, Settings};
use crate::error::BuildError;
use crate::operation::Layered;
use crate::routing::{McpRouter, READ_MORE, budget};

#[derive(Clone, Default)]
pub(crate) struct Entries {
    /// Indexed by `Kind`.
    tables: [Table; 5],
    pub(crate) extensions: Map<String, Value>,
    pub(crate) has_resumable: bool,
    /// How many tools only a view may call.
    app_only: usize,
    /// How many entries need a scope.
    scoped: usize,
    /// How many entries may write and have no scope.
    unscoped_writers: usize,
    /// How many tools have a reply budget.
    budgeted: usize,
}

#[derive(Clone, Default)]
struct Table {
    by_name: EntryMap,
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
        let views = RouterViews::of(&router)?;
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
        self.offer_read_more(false, outer, settings)?;
        self.check_writers_have_scopes(settings)?;
        Ok(kinds)
    }

    /// Adds the tool that gives further parts, if a tool has a budget. It replaces any other of
    /// its name, which is an error.
    pub(in crate::routing) fn offer_read_more(
        &mut self,
        from_toolset: bool,
        outer: &Arc<[Layered]>,
        settings: &Settings,
    ) -> Result<(), BuildError> {
        if self.budgeted == 0 || self.has_read_more() {
            return Ok(());
        }
        let mut definition = budget::read_more(settings);
        definition.spec.from_toolset = from_toolset;
        let other = self.remove(Kind::Tool, READ_MORE);
        self.insert(Entry::compile(definition, outer, settings)?);
        let problem = "a `reply_budget`, which route tools have by default, adds a tool of that name; rename yours";
        other.map_or(Ok(()), |_| {
            Err(BuildError::entry("tool", READ_MORE, problem))
        })
    }

    fn has_read_more(&self) -> bool {
        self.get(Kind::Tool, READ_MORE)
            .is_some_and(|tool| tool.spec.role == SearchRole::ReadsParts)
    }

    fn check_writers_have_scopes(&self, settings: &Settings) -> Result<(), BuildError> {
        if self.unscoped_writers == 0 || !settings.scopes.are_offered(self.has_scopes()) {
            return Ok(());
        }
        let kinds = [Kind::Tool, Kind::Method].into_iter();
        let mut specs = kinds
            .flat_map(|kind| &self.listing(kind).sorted)
            .map(|it| &it.spec);
        match specs.find(|spec| spec.writes_without_scope()) {
            Some(spec) => Err(BuildError::entry(
                spec.kind.noun(),
                &spec.name,
                NEEDS_A_SCOPE,
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn has_scopes(&self) -> bool {
        self.scoped > 0
    }

    pub(crate) fn has_app_only(&self) -> bool {
        self.app_only > 0
    }

    /// Applies `step` to each count that `entry` is in.
    fn count(&mut self, entry: &Entry, step: fn(&mut usize)) {
        let counts = [
            (entry.app_only, &mut self.app_only),
            (entry.spec.reply_budget.is_some(), &mut self.budgeted),
            (!entry.spec.access.scopes.is_empty(), &mut self.scoped),
            (
                entry.spec.writes_without_scope(),
                &mut self.unscoped_writers,
            ),
        ];
        for (is_in, count) in counts {
            if is_in {
                step(count);
            }
        }
    }

    /// No other entry of its kind may have its name.
    pub(in crate::routing) fn insert(&mut self, entry: Entry) {
        self.count(&entry, |count| *count += 1);
        if entry.spec.task.is_some() {
            self.offer_tasks(entry.spec.resumable);
        }
        self.edit(entry.spec.kind).insert(Arc::new(entry));
    }

    pub(super) fn offer_tasks(&mut self, resumable: bool) {
        self.has_resumable |= resumable;
        self.extensions.entry(TASKS_EXTENSION).or_insert(json!({}));
    }

    pub(super) fn remove(&mut self, kind: Kind, name: &str) -> Option<Arc<Entry>> {
        let entry = self.get(kind, name)?.clone();
        self.count(&entry, |count| *count -= 1);
        self.edit(kind).remove(name);
        if self.budgeted == 0 && self.has_read_more() {
            self.remove(Kind::Tool, READ_MORE);
        }
        Some(entry)
    }

    fn edit(&mut self, kind: Kind) -> &mut EntryMap {
        let table = &mut self.tables[kind as usize];
        table.listing = Arc::default();
        &mut table.by_name
    }
}
