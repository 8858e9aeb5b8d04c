//! The methods that the library answers itself. Each runs inside the router's layers.

use std::future::ready;
use std::sync::Arc;

use mcp_axum_protocol::TASKS_EXTENSION;

use super::listing::{self, LISTS};
use crate::config::{Kind, TaskUse};
use crate::handler::{Invocation, Running};
use crate::operation::Chain;
use crate::routing::{Catalogue, Entries, UrlFilter};
use crate::task;
use crate::wire::Outcome;

pub(super) const LISTEN: &str = "subscriptions/listen";

type Answer = fn(Invocation, &Catalogue) -> Running;

const ANSWERS: [(&str, Answer); 2] = [
    ("server/discover", |it, all| {
        Box::pin(ready(listing::discover(&it.call.runtime, all)))
    }),
    // The stream opens once the layers have let this through.
    (LISTEN, |_, _| {
        Box::pin(ready(Ok(Outcome::from_text("{}".into(), None))))
    }),
];

const OF_TASKS: [(&str, task::Method, TaskUse); 3] = [
    ("tasks/get", task::Method::Get, TaskUse::Read),
    ("tasks/update", task::Method::Update, TaskUse::Read),
    ("tasks/cancel", task::Method::Cancel, TaskUse::Cancel),
];

fn list(Invocation { call, parts, .. }: Invocation, catalogue: &Catalogue, kind: Kind) -> Running {
    let who = call.principal.as_ref();
    if catalogue.loader().is_none() {
        let url_filter = parts.extensions.get().unwrap_or(UrlFilter::all());
        let shared = catalogue.entries();
        let view = catalogue.view(&shared, url_filter, who);
        let listed = listing::list(&call.runtime, &call.envelope, catalogue, view, kind);
        return Box::pin(ready(listed));
    }
    let (allowed, catalogue) = (
        catalogue.for_caller(who, &parts.extensions),
        catalogue.clone(),
    );
    Box::pin(async move {
        let (own, shared) = (allowed.toolset().await?, catalogue.entries());
        let view = allowed.view(&shared, own.as_deref())?;
        listing::list(&call.runtime, &call.envelope, &catalogue, view, kind)
    })
}

fn chain(
    catalogue: &Catalogue,
    answer: impl Fn(Invocation, &Catalogue) -> Running + Send + Sync + 'static,
) -> Arc<Chain> {
    let (layers, catalogue) = (catalogue.layers().clone(), catalogue.clone());
    Chain::new(layers, Arc::new(move |it, ()| answer(it, &catalogue)))
}

pub(super) struct Methods(Vec<(&'static str, Arc<Chain>)>);

impl Methods {
    pub(super) fn new(catalogue: &Catalogue) -> Self {
        let lists = LISTS
            .map(|(method, kind)| (method, chain(catalogue, move |it, all| list(it, all, kind))));
        let others = ANSWERS.map(|(method, answer)| (method, chain(catalogue, answer)));
        let of_tasks = OF_TASKS.map(|(name, method, purpose)| {
            let serve = chain(catalogue, move |it, _| Box::pin(task::serve(it, method)));
            (name, task::loading_first(catalogue, purpose, &serve))
        });
        Self(lists.into_iter().chain(others).chain(of_tasks).collect())
    }

    pub(super) fn get(&self, method: &str, entries: &Entries) -> Option<&Arc<Chain>> {
        if method.starts_with("tasks/") && !entries.extensions.contains_key(TASKS_EXTENSION) {
            return None;
        }
        let found = self.0.iter().find(|(known, _)| *known == method);
        found.map(|(_, chain)| chain)
    }
}
