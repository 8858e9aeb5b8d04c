//! Ends the sessions of a principal that has been revoked.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use mcp_axum::internal::Sessions;
use mcp_axum::{Error, Principal};

use super::{Session, State};
use crate::Revision;
use crate::server::Server;

const PAGE: usize = 256;

pub(crate) struct AllSessions(pub(crate) Arc<Server>);

impl Sessions for AllSessions {
    fn end_all_of<'a>(&'a self, who: &'a Principal) -> BoxFuture<'a, Result<(), Error>> {
        let (mut head, ()) = http::Request::default().into_parts();
        head.extensions.insert(who.clone());
        let mut session = Session {
            server: self.0.clone(),
            head: Arc::new(head),
            name: Arc::default(),
            state: Arc::new(State::new(Revision::V2026_07_28)),
            is_unstored: false,
        };
        Box::pin(async move {
            let prefix = session.owner_prefix();
            loop {
                let keys = self.0.store().keys(&prefix, &session.key(), PAGE).await?;
                for key in &keys {
                    session.name = key[prefix.len()..].into();
                    session.end().await?;
                }
                if keys.len() < PAGE {
                    return Ok(());
                }
            }
        })
    }
}
