//! What requests have shown of a route that is declared `transactional`.
//!
//! Believing a wrong declaration would leave its key unclaimed, and every retry would write again.
//! So until this process has seen the route take its transaction, the key is also claimed outside
//! one. The store remembers what earlier processes saw, which tells a retry that a crash at that
//! point has left nothing done. That holds only for the same build, since the next may do otherwise.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::Unit;
use crate::error::Error;
use crate::runtime::Runtime;
use crate::store::{Change, Table};
use crate::util::repeats::warn_repeated;
use crate::util::{digest, hex};

/// By route, the build in which it took its transaction.
fn proofs(runtime: &Runtime) -> Table<'_, String> {
    Table::new(&*runtime.store, "transactional:")
}

/// Tells this program from other builds of it, by its file's size and time.
fn build() -> &'static str {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(std::fs::metadata).ok();
        let stamp = file.and_then(|file| Some((file.len(), file.modified().ok()?)));
        let stamp = stamp.map_or_else(
            || hex::encode(digest::random::<16>()),
            |it| format!("{it:?}"),
        );
        id(&stamp)
    });
    &BUILD
}

pub(super) async fn was_proven(runtime: &Runtime, route: &str) -> Result<bool, Error> {
    let proof = proofs(runtime).get(route).await?;
    Ok(proof.is_some_and(|row| row.value == build()))
}

fn id(route: &str) -> String {
    hex::encode(digest::of(&[route.as_bytes()]))
}

/// Each method's `route` gives a name that is the same after a restart, if the route has one.
#[derive(Debug, Default)]
pub(crate) struct Transactional {
    has_taken: AtomicBool,
    has_done_without: AtomicBool,
}

impl Transactional {
    pub(crate) fn is_proven(&self) -> bool {
        self.has_taken.load(Ordering::Relaxed) && !self.is_disproven()
    }

    fn is_disproven(&self) -> bool {
        self.has_done_without.load(Ordering::Relaxed)
    }

    /// Comes before the unit claims its key outside a transaction.
    pub(crate) fn declare(&self, unit: &Unit, route: impl FnOnce() -> Option<String>) {
        if unit.key().is_some() && !self.is_disproven() {
            unit.state.lock().declared_route = route().as_deref().map(id);
        }
    }

    pub(crate) fn learn_from(
        &self,
        unit: &Unit,
        succeeded: bool,
        route: impl FnOnce() -> Option<String>,
    ) {
        if unit.has_transacted() {
            if !self.has_taken.swap(true, Ordering::Relaxed) && !self.is_disproven() {
                remember(unit.runtime(), route(), true);
            }
        } else if succeeded && !self.has_done_without.swap(true, Ordering::Relaxed) {
            let route = route();
            tracing::warn!(
                route,
                "a route that is declared `transactional` did not take the transaction"
            );
            remember(unit.runtime(), route, false);
        }
    }
}

/// It does not wait, since on SQLite the request's own transaction may still hold the lock.
fn remember(runtime: &Arc<Runtime>, route: Option<String>, is_proven: bool) {
    let Some(id) = route.as_deref().map(id) else {
        return;
    };
    let runtime = runtime.clone();
    tokio::spawn(async move {
        let writing = proofs(&runtime).update(&id, |_| match is_proven {
            true => Ok((Change::Put(build().to_owned(), Duration::MAX), ())),
            false => Ok((Change::Delete, ())),
        });
        if let Err(error) = runtime.background.run(writing).await {
            warn_repeated(
                "whether a route takes its transaction could not be stored",
                &error,
            );
        }
    });
}
