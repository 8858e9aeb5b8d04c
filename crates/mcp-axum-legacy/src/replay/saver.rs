//! Puts a stream's log in the store.

use std::sync::Arc;

use mcp_axum::host::Lease;
use mcp_axum::store::StoreError;
use tokio::time::Instant;

use super::budget::Kept;
use super::{id, logs};
use crate::session::{Session, Signal};

/// What a record costs besides its value.
const OVERHEAD: usize = 512;

pub(super) struct Saver {
    session: Session,
    stream: String,
    lease: Option<Arc<Lease>>,
    version: Option<i64>,
}

impl Saver {
    pub(super) fn new(session: &Session, stream: &str) -> Self {
        Self {
            session: session.clone(),
            stream: stream.to_owned(),
            lease: None,
            version: None,
        }
    }

    /// Saves the log of a running stream, and says whether it could. A failure costs only the
    /// chance to resume. `log` gives its record under a lease, and whether it has a reader.
    pub(super) async fn save(&mut self, log: impl FnOnce(&str) -> (Vec<u8>, bool)) -> bool {
        let saving = async {
            let lease = match self.lease.take() {
                Some(lease) => lease,
                None => self.session.server.host.lease().await?,
            };
            let (log, has_reader) = log(&self.lease.insert(lease).id);
            self.write(log).await?;
            if has_reader {
                self.session.hint(Signal::Logged(&self.stream)).await;
            }
            Ok(())
        };
        saving.await.inspect_err(warn).is_ok()
    }

    pub(super) async fn finish(mut self, log: Vec<u8>, was_delivered: bool) {
        let (Ok(bytes), Some(version)) = (self.write(log).await.inspect_err(warn), self.version)
        else {
            // A reader must not wait for an end that the log will never show.
            self.lease.iter().for_each(|lease| lease.retire());
            return;
        };
        // Only a log that was saved while it ran can have a reader, whose signal may not have arrived.
        if self.lease.is_some() {
            self.session.hint(Signal::Logged(&self.stream)).await;
        }
        let server = &self.session.server;
        let log = Kept {
            id: id(&self.session, &self.stream),
            version,
            bytes: bytes + OVERHEAD,
            expiry: Instant::now() + server.limits.replay_time,
        };
        for old in server
            .replays
            .keep(log, was_delivered, server.limits.replay_budget)
        {
            // If this fails, the record expires.
            let delete = logs(server).delete(&old.id, old.version);
            let _ = server.store().write(&delete).await;
        }
    }

    async fn write(&mut self, value: Vec<u8>) -> Result<usize, StoreError> {
        let (server, id) = (&self.session.server, id(&self.session, &self.stream));
        let bytes = value.len();
        // The record may have expired, or a write that seemed to fail may have happened.
        let writing = logs(server).overwrite(&id, self.version, value, server.limits.replay_time);
        self.version = Some(writing.await?);
        Ok(bytes)
    }
}

fn warn(error: &StoreError) {
    mcp_axum::host::warn_repeated("a stream's log could not be stored", error);
}
