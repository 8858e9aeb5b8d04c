//! The parts of a reply in the store: one record that says whose they are, and chunks of parts.
//!
//! A chunk is its parts as a line of JSON, and then their text. So a read parses little, and its
//! cost does not grow with the reply.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::part::{CutReply, Part};
use crate::auth::{Principal, owner_of};
use crate::error::Error;
use crate::runtime::Runtime;
use crate::store::{Format, Table, Write};
use crate::util::{clock, digest, hex};

const PREFIX: &str = "reply:";
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const CHUNK_BYTES: usize = 256 << 10;
/// A replay, or a task that is read again, uses the stored parts while they have this long left.
const LEAST_LEFT: Duration = Duration::from_secs(5 * 60);
/// Readings of one result within this time write to the same keys, so a race stores one copy.
const RACE_MS: u64 = 10_000;

/// What it takes to read a reply's parts.
#[derive(Serialize, Deserialize)]
pub(super) struct Permission {
    pub(super) tool: String,
    /// The scopes that the handler has required.
    pub(super) scopes: Vec<String>,
    /// The call's arguments, sealed, if the tool has layers.
    pub(super) arguments: Option<String>,
    /// A digest of what else tells the caller from others.
    pub(super) context: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredReply {
    format: Format<1>,
    pub(super) permission: Permission,
    /// The bytes that a part may take.
    pub(super) room: usize,
    pub(super) count: usize,
    per_chunk: usize,
    /// The start of its chunks' keys.
    chunks: String,
    length: usize,
    stored_at: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_preview: bool,
}

/// A digest, so that reading the store gives away no usable handle.
fn id(who: Option<&Principal>, handle: &str) -> String {
    hex::encode(digest::of(&[owner_of(who), handle.as_bytes()]))
}

fn table(runtime: &Runtime) -> Table<'_, StoredReply> {
    Table::new(&*runtime.store, PREFIX)
}

impl StoredReply {
    pub(super) fn new(
        permission: Permission,
        handle: &str,
        cut: &CutReply,
        room: usize,
        is_preview: bool,
    ) -> Self {
        let stored_at = clock::now_ms();
        let chunks = digest::of(&[
            b"chunks",
            handle.as_bytes(),
            &(stored_at / RACE_MS).to_be_bytes(),
        ]);
        Self {
            format: Format,
            permission,
            room,
            count: cut.parts.len(),
            per_chunk: (CHUNK_BYTES / room).clamp(1, 32),
            chunks: hex::encode(chunks)[..32].to_owned(),
            length: cut.text.len(),
            stored_at,
            is_preview,
        }
    }

    pub(super) async fn find(
        runtime: &Runtime,
        who: Option<&Principal>,
        handle: &str,
    ) -> Result<Option<Self>, Error> {
        Ok(table(runtime)
            .get(&id(who, handle))
            .await?
            .map(|row| row.value))
    }

    fn chunk_key(&self, number: usize) -> String {
        format!("{PREFIX}{}:{number}", self.chunks)
    }

    /// Says whether the parts can now be read. `may_exist` is for a handle that is not random.
    pub(super) async fn store(
        &self,
        runtime: &Runtime,
        who: Option<&Principal>,
        (handle, may_exist): (&str, bool),
        cut: &CutReply,
    ) -> Result<bool, Error> {
        let (table, id) = (table(runtime), id(who, handle));
        let earlier = if may_exist {
            table.get(&id).await?
        } else {
            None
        };
        let age = earlier
            .as_ref()
            .map(|row| self.stored_at.saturating_sub(row.value.stored_at));
        if age.is_some_and(|age| age < clock::millis(LIFETIME - LEAST_LEFT)) {
            return Ok(true);
        }
        let (mut writes, mut rest) = (Vec::new(), &*cut.text);
        for (number, parts) in cut.parts.chunks(self.per_chunk).enumerate() {
            let text;
            (text, rest) = rest.split_at(parts.iter().map(|part| part.length).sum());
            let line = serde_json::to_string(parts).map_err(Error::internal)?;
            let chunk = [&line, "\n", text].concat().into_bytes();
            writes.push(Write::put(self.chunk_key(number), None, chunk, LIFETIME));
        }
        // If this loses a race, the winner has stored the same result.
        writes.push(table.put(&id, earlier.map(|row| row.version), self, LIFETIME)?);
        let has_room = runtime
            .usage
            .write_if_room(runtime.usage.account_of(who), writes)
            .await?;
        Ok(has_room || age.is_some())
    }

    /// The parts from the one at `index` to the end of its chunk, and no more than `most`.
    pub(super) async fn read(
        &self,
        runtime: &Runtime,
        index: usize,
        most: usize,
    ) -> Result<Option<CutReply>, Error> {
        let key = self.chunk_key(index / self.per_chunk.max(1));
        let Some(chunk) = runtime.store.get(&key).await? else {
            return Ok(None);
        };
        let decode = || {
            let (line, text) = chunk
                .value
                .split_at(memchr::memchr(b'\n', &chunk.value)? + 1);
            let mut parts = serde_json::from_slice::<Vec<Part>>(line).ok()?.into_iter();
            let start: usize = parts
                .by_ref()
                .take(index % self.per_chunk.max(1))
                .map(|part| part.length)
                .sum();
            let parts: Vec<_> = parts.take(most).collect();
            let length: usize = parts.iter().map(|part| part.length).sum();
            let text = str::from_utf8(text.get(start..start + length)?)
                .ok()?
                .to_owned();
            (!parts.is_empty()).then_some(CutReply { text, parts })
        };
        decode()
            .map(Some)
            .ok_or_else(|| Error::internal("a stored part of a reply is unreadable"))
    }
}
