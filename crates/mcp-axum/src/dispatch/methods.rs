//! The methods that the library answers itself. Each runs inside the router's layers.

use std::future::ready;
use std::sync::Arc;

use mcp_axum_protocol::TASKS_EXTENSION;

use super::listing;
use crate::call::Call;
use crate::config::Kind;
use crate::handler::Running;
use crate::operation::Chain;
use crate::routing::{Catalogue, Entries};
use crate::task;
use crate::wire::Outcome;

pub(super) const LISTEN: &str = "subscriptions/listen";

type Answer = fn(Arc<Call>, &Catalogue) -> Running;

const ANSWERS: [(&str, Answer); 9] = [
    ("tools/list", |call, all| list(call, all, Kind::Tool)),
    ("prompts/list", |call, all| list(call, all, Kind::Prompt)),
    ("resources/list", |call, all| {
        list(call, all, Kind::Resource)
    }),
    ("resources/templates/list", |call, all| {
        list(call, all, Kind::Template)
    }),
    ("server/discover", |call, all| {
        Box::pin(ready(listing::discover(&call.runtime, all)))
    }),
    // The stream opens once the layers have let this through.
    (LISTEN, |_, _| {
        Box::pin(ready(Ok(Outcome::from_text("{}".into()))))
    }),
    ("tasks/get", |call, all| {
        Box::pin(task::serve(call, task::Method::Get, all.tools()))
    }),
    ("tasks/update", |call, all| {
        Box::pin(task::serve(call, task::Method::Update, all.tools()))
    }),
    ("tasks/cancel", |call, all| {
        Box::pin(task::serve(call, task::Method::Cancel, all.tools()))
    }),
];

fn list(call: Arc<Call>, catalogue: &Catalogue, kind: Kind) -> Running {
    let catalogue = catalogue.clone();
    Box::pin(async move { listing::list(&call, &catalogue, kind) })
}

pub(super) struct Methods([(&'static str, Arc<Chain>); ANSWERS.len()]);

impl Methods {
    pub(super) fn new(catalogue: &Catalogue) -> Self {
        Self(ANSWERS.map(|(method, answer)| {
            let (layers, catalogue) = (catalogue.layers().clone(), catalogue.clone());
            let chain = Chain::new(
                layers,
                Arc::new(move |invocation, ()| answer(invocation.call, &catalogue)),
            );
            (method, chain)
        }))
    }

    pub(super) fn get(&self, method: &str, entries: &Entries) -> Option<&Arc<Chain>> {
        if method.starts_with("tasks/") && !entries.extensions.contains_key(TASKS_EXTENSION) {
            return None;
        }
        let found = self.0.iter().find(|(known, _)| *known == method);
        found.map(|(_, chain)| chain)
    }
}
