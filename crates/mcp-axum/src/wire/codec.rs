//! How a revision of the protocol writes results.

use mcp_axum_protocol::Revision;

use super::{Outcome, ResultWriter, SERVED};
use crate::error::Error;

/// Writes results in the form that one revision allows.
pub trait Codec: Send + Sync + 'static {
    /// The revision that it writes.
    fn revision(&self) -> Revision;

    /// Writes the result of a request. It must call [`ResultWriter::outcome`] once, and first.
    fn write_result(&self, outcome: Outcome, result: &mut ResultWriter<'_>) -> Result<(), Error>;

    /// An entry of the list that `method` gives, if this revision needs another form than `entry`,
    /// which is that of 2026-07-28. It is asked once for each entry and revision.
    fn list_entry(&self, method: &str, entry: &str) -> Option<String> {
        let _ = (method, entry);
        None
    }
}

/// Revision 2026-07-28.
pub(super) struct Current;

impl Codec for Current {
    fn revision(&self) -> Revision {
        SERVED
    }

    fn write_result(&self, outcome: Outcome, result: &mut ResultWriter<'_>) -> Result<(), Error> {
        let (result_type, cache) = (outcome.result_type(), outcome.cache_hint());
        result.outcome(outcome)?;
        if let Some(cache) = cache {
            result.member("ttlMs", &[itoa::Buffer::new().format(cache.ttl_ms)]);
            result.member("cacheScope", &["\"", cache.cache_scope, "\""]);
        }
        result.member("resultType", &["\"", result_type, "\""]);
        result.name_server();
        Ok(())
    }
}
