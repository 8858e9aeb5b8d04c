//! Keeps the log from filling a store of a fixed size, where that would stop all writes.

use std::collections::VecDeque;

use crate::store::{Write, weight};

/// The records that this instance has written, the oldest first.
pub(super) struct Written {
    /// The write that deletes each, and its weight.
    records: VecDeque<(Write, u64)>,
    bytes: u64,
    most_bytes: u64,
}

impl Written {
    pub(super) fn up_to(most_bytes: u64) -> Self {
        Self {
            records: VecDeque::new(),
            bytes: 0,
            most_bytes,
        }
    }

    /// Gives the deletes that make up for `writes`. Some may be of records that are gone already.
    pub(super) fn add(&mut self, writes: &[Write]) -> Vec<Write> {
        for (write, version) in writes.iter().filter_map(|it| Some((it, it.version()?))) {
            let bytes = weight(&write.key, write.value()) as u64;
            self.records
                .push_back((Write::delete(&write.key, version), bytes));
            self.bytes += bytes;
        }
        let mut deletes = Vec::new();
        while let Some((delete, bytes)) =
            self.records.pop_front_if(|_| self.bytes > self.most_bytes)
        {
            self.bytes -= bytes;
            deletes.push(delete);
        }
        deletes
    }
}
