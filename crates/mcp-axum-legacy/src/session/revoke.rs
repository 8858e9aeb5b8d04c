//! Ends the sessions of a principal that has been revoked.

use std::sync::Arc;

use mcp_axum::{Error, Principal};

use super::record::prefix_of;
use super::{Name, Session, State};
use crate::Revision;
use crate::server::Server;

const PAGE: usize = 256;

pub(crate) async fn end_all_of(server: Arc<Server>, who: Principal) -> Result<(), Error> {
    let any = Session::named(&server, Some(&who), Name::default(), Revision::V2026_07_28);
    let (prefix, mut after) = (prefix_of(&any.owner()), String::new());
    loop {
        let names = server.table::<State>(&prefix).ids(&after, PAGE).await?;
        for session in names.iter().filter_map(|name| any.sibling(name)) {
            session.end().await?;
        }
        match names.into_iter().nth(PAGE - 1) {
            Some(last) => after = last,
            None => return Ok(()),
        }
    }
}

impl Session {
    /// The same owner's session of this name, with none of its state.
    pub(super) fn sibling(&self, name: &str) -> Option<Self> {
        let digest = crate::name::parse(name)?;
        Some(Self::named(
            &self.server,
            self.who(),
            digest,
            self.revision(),
        ))
    }
}
