//! What a ranker of the user's own is given.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::error::Error;
use crate::routing::Entry;

pub(super) type Ranker =
    Arc<dyn Fn(Query) -> BoxFuture<'static, Result<Vec<usize>, Error>> + Send + Sync>;

/// One search, for a [`ranker`](super::Search::ranker).
#[derive(Debug)]
pub struct Query {
    pub(super) text: String,
    pub(super) limit: usize,
    pub(super) tools: Arc<[Candidate]>,
}

impl Query {
    /// What the model asked for.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The most tools that it will be shown.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The tools that this caller sees, its toolset's too, in the order of their names.
    pub fn tools(&self) -> &[Candidate] {
        &self.tools
    }
}

/// A tool that a search can find. Two tenants' tools can have one name, so key anything that you
/// keep about it by its text.
#[derive(Clone)]
pub struct Candidate(pub(super) Arc<Entry>);

impl Candidate {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// Its description.
    pub fn description(&self) -> &str {
        self.0.spec.listing["description"]
            .as_str()
            .unwrap_or_default()
    }

    /// Its input schema, as it is advertised.
    pub fn input_schema(&self) -> &Value {
        &self.0.input_schema
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Candidate").field(&self.name()).finish()
    }
}
