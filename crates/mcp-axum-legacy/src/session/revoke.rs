//! Ends the sessions of a principal that has been revoked.

use std::sync::Arc;

use mcp_axum::{Error, Principal};

use super::{Name, Session};
use crate::Revision;
use crate::server::Server;

const PAGE: usize = 256;

pub(crate) async fn end_all_of(server: Arc<Server>, who: Principal) -> Result<(), Error> {
    let any = Session::named(&server, Some(&who), Name::default(), Revision::V2026_07_28);
    let (prefix, mut after) = (any.owner_prefix(), String::new());
    loop {
        let keys = server.store().keys(&prefix, &after, PAGE).await?;
        for session in keys
            .iter()
            .filter_map(|key| any.sibling(&key[prefix.len()..]))
        {
            session.end().await?;
        }
        match keys.into_iter().nth(PAGE - 1) {
            Some(last) => after = last,
            None => return Ok(()),
        }
    }
}

impl Session {
    /// The same owner's session of this name, with none of its state.
    pub(super) fn sibling(&self, name: &str) -> Option<Self> {
        let digest = hex::FromHex::from_hex(name).ok()?;
        Some(Self::named(
            &self.server,
            self.who(),
            digest,
            self.revision(),
        ))
    }
}
