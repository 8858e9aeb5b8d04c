//! Compiles definitions that a customer wrote. A bad one is left out, and harms no other.

use crate::auth::NEEDS_A_SCOPE;
use crate::config::{Arguments, Kind, Spec};
use crate::error::BuildError;
use crate::routing::catalogue::ToolsetViews;
use crate::routing::{Catalogue, Entries, Entry, McpRouter, READ_MORE, Resource};
use crate::schema;

// What a compiled entry takes, with its part of the search index. A test holds the sum above what
// is allocated.
const ENTRY_BYTES: usize = 6 << 10;
const BYTES_FOR_EACH_LISTED: usize = 16;
/// For each byte of a URI template, which becomes a regular expression and a router.
const TEMPLATE_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(super) struct CompiledToolset {
    pub(super) entries: Entries,
    pub(super) bytes: usize,
    pub(super) mistakes: Vec<BuildError>,
}

/// The error is the limit on its size, which it has passed.
pub(super) fn compile(catalogue: &Catalogue, router: McpRouter) -> Result<CompiledToolset, usize> {
    let (settings, shared) = (&catalogue.runtime().settings, catalogue.snapshot());
    let limit = (settings.limits.toolset_size).min(settings.limits.toolset_memory);
    let (router, mut compiled) = (McpRouter::new().merge(router), CompiledToolset::default());
    for (id, _) in &router.extensions {
        let problem = "only the endpoint's own router can declare one";
        compiled
            .mistakes
            .push(BuildError::entry("extension", id, problem));
    }
    let mut specs = router.definitions.iter().map(|it| &it.spec);
    let has_scopes = shared.has_scopes()
        || specs.any(|spec| !spec.access.scopes.is_empty() || !spec.default_scopes.is_empty());
    let offers_scopes = settings.scopes.are_offered(has_scopes);
    let mut views = ToolsetViews::default();
    for mut definition in router.definitions {
        definition.spec.from_toolset = true;
        let spec = &mut definition.spec;
        let (kind, name) = (spec.kind, spec.name.clone());
        let mistake = |problem: &str| BuildError::entry(kind.noun(), &name, problem);
        if compiled.entries.get(kind, &name).is_some() {
            compiled
                .mistakes
                .push(mistake("it is defined twice; rename one"));
            continue;
        }
        // It is kept all the same, and appears if the endpoint's own is removed.
        if is_taken(&shared, kind, &name) {
            compiled
                .mistakes
                .push(mistake("the server has one of that name; choose another"));
        }
        let is_hidden = spec.access.is_restricted()
            || (settings.scopes.takes_tokens() && !spec.default_scopes.is_empty());
        compiled.bytes += ENTRY_BYTES + BYTES_FOR_EACH_LISTED * spec.listing.to_string().len();
        let checked = check(catalogue, spec).and_then(|()| weigh(spec, &mut compiled.bytes, limit));
        if compiled.bytes > limit {
            return Err(limit);
        }
        let entry = checked.and_then(|()| {
            let entry = Entry::try_compile(definition, catalogue.layers(), settings)?;
            if offers_scopes && entry.spec.writes_without_scope() {
                return Err(NEEDS_A_SCOPE.to_owned());
            }
            compiled.bytes += views.add(&entry.spec)?;
            Ok(entry)
        });
        match entry {
            Ok(entry) => compiled.entries.insert(entry),
            Err(problem) => {
                compiled.mistakes.push(mistake(&problem));
                compiled.bytes += problem.len();
                if !is_hidden {
                    compiled.entries.note_fault(kind, name, problem);
                }
            }
        }
    }
    let offered = compiled
        .entries
        .offer_read_more(true, catalogue.layers(), settings);
    compiled.mistakes.extend(offered.err());
    compiled.bytes += compiled
        .entries
        .get(Kind::Tool, READ_MORE)
        .map_or(0, |_| 4 * ENTRY_BYTES);
    for view in views.into_resources(settings.policy) {
        compiled.serve(view, catalogue, &shared);
    }
    (compiled.bytes <= limit).then_some(compiled).ok_or(limit)
}

impl CompiledToolset {
    /// A view that the endpoint's own tools have too is served from there.
    fn serve(&mut self, Resource(mut view): Resource, catalogue: &Catalogue, shared: &Entries) {
        view.spec.from_toolset = true;
        let (uri, settings) = (view.spec.name.clone(), &catalogue.runtime().settings);
        let is_shared =
            (shared.get(Kind::Resource, &uri)).is_some_and(|it| it.spec.view == view.spec.view);
        let is_own = self.entries.get(Kind::Resource, &uri).is_some();
        self.bytes += ENTRY_BYTES + BYTES_FOR_EACH_LISTED * view.spec.listing.to_string().len();
        let entry = match is_own || (is_taken(shared, Kind::Resource, &uri) && !is_shared) {
            true => Err("another resource has its URI; choose another".to_owned()),
            false => Entry::try_compile(view, catalogue.layers(), settings),
        };
        match entry {
            Ok(entry) => self.entries.insert(entry),
            Err(problem) => self.mistakes.push(BuildError::entry("view", &uri, problem)),
        }
    }
}

fn is_taken(shared: &Entries, kind: Kind, name: &str) -> bool {
    shared.get(kind, name).is_some()
        || (kind == Kind::Resource && shared.templates_for(name).next().is_some())
}

fn check(catalogue: &Catalogue, spec: &Spec) -> Result<(), String> {
    let has_tasks = catalogue.loader().is_some_and(|it| it.resolver.has_tasks);
    let problem = if spec.kind == Kind::Method {
        "only the endpoint's own router can have extension methods"
    } else if spec.cache_shared {
        "a shared cache would hand it to other owners; remove `cache_shared`"
    } else if spec.task.is_some() && !has_tasks {
        "it runs as a task; call `with_tasks` on the resolver"
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}

/// Adds what its name and schemas will take to `bytes`, and stops once that is past `limit`.
fn weigh(spec: &mut Spec, bytes: &mut usize, limit: usize) -> Result<(), String> {
    *bytes += spec.name.len()
        * match spec.kind {
            Kind::Template => TEMPLATE_BYTES,
            _ => BYTES_FOR_EACH_LISTED,
        };
    let input = match &spec.arguments {
        Arguments::Given(schema) | Arguments::Composed(Ok(schema)) => Some(schema),
        // The app wrote the type, so its schema is trusted.
        Arguments::Derived(derive) => {
            *bytes += schema::memory_of(&derive());
            None
        }
        Arguments::None | Arguments::Composed(Err(_)) => None,
    };
    *bytes += spec
        .listing
        .get("outputSchema")
        .map_or(0, schema::memory_of);
    if let Some(schema) = input {
        spec.schema_nodes = schema::check_cost(schema, bytes, limit)?;
    }
    if let Some(schema) = &spec.output_schema {
        spec.output_nodes = schema::check_cost(schema, bytes, limit)?;
    }
    Ok(())
}
