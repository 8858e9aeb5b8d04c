//! An entry as its list shows it, written once for each revision.

use std::sync::OnceLock;

use mcp_axum_protocol::Revision;

use crate::wire::Codec;

pub(crate) struct Listed {
    pub(crate) current: String,
    /// Where an older revision's form differs. Most endpoints serve none.
    older: OnceLock<Box<[OnceLock<Option<String>>; 4]>>,
}

impl Listed {
    pub(super) fn new(json: String) -> Self {
        Self {
            current: json,
            older: OnceLock::new(),
        }
    }

    /// Its JSON text, in the list that `method` gives.
    pub(crate) fn json(&self, codec: &dyn Codec, method: &str) -> &str {
        let place = match codec.revision() {
            Revision::V2024_11_05 => 0,
            Revision::V2025_03_26 => 1,
            Revision::V2025_06_18 => 2,
            Revision::V2025_11_25 => 3,
            _ => return &self.current,
        };
        let older = self.older.get_or_init(Box::default)[place]
            .get_or_init(|| codec.list_entry(method, &self.current));
        older.as_ref().unwrap_or(&self.current)
    }
}
