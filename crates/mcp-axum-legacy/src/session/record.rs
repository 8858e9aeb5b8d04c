//! Reads, changes and deletes a session's record.

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::host::warn_repeated;
use mcp_axum::store::{Change, Row, Table};

use super::{Session, Signal, State};
use crate::server::Server;
use crate::{json, name, refusal};

const PREFIX: &str = "session:";

impl Server {
    /// By `OWNER:NAME`.
    pub(super) fn sessions(&self) -> Table<'_, State> {
        self.table(PREFIX)
    }
}

/// The prefix under which an owner's sessions go by their names.
pub(super) fn prefix_of(owner: &str) -> String {
    [PREFIX, owner, ":"].concat()
}

impl Session {
    /// Reads the session, and starts its idle time again.
    pub(crate) async fn renew(&self) -> Result<State, Error> {
        let found = self.server.sessions().get(&self.key()).await?;
        let Row {
            value: state,
            version,
        } = found.ok_or_else(refusal::no_session)?;
        if self.server.renewals.add(self.name()) == 1 {
            // A request should not wait for the store's one writer, which may be its own call.
            let (session, state) = (self.clone(), state.clone());
            tokio::spawn(async move {
                // A write that gets in first renews it too.
                let writing = session.write(Some(version), &state);
                let background = session.server.host.background();
                match background.run(writing).await {
                    Ok(true) => {
                        let noting = session.edit_roster(|all, name| all.note_use(name));
                        background.run_check(noting).await;
                    }
                    Ok(false) => {}
                    Err(error) => warn_repeated("a session could not be renewed", &error),
                }
            });
        }
        Ok(state)
    }

    /// Changes the session, and gives it as it then is.
    pub(crate) async fn update(
        &self,
        mut change: impl FnMut(&mut State) -> Result<(), Error>,
    ) -> Result<State, Error> {
        let change = |found: Option<State>| {
            let mut state = found.ok_or_else(refusal::no_session)?;
            change(&mut state)?;
            self.check_size(&state)?;
            Ok((
                Change::Put(state.clone(), self.server.session_lifetime()),
                state,
            ))
        };
        self.server.sessions().update(&self.key(), change).await
    }

    /// Deletes the session, cancels its calls and closes its streams.
    pub(crate) async fn end(&self) -> Result<(), Error> {
        self.server.sessions().remove(&self.key()).await?;
        self.hint(Signal::Ended).await;
        self.edit_roster(|all, name| all.remove(name)).await;
        Ok(())
    }

    pub(super) async fn write(&self, expected: Option<i64>, state: &State) -> Result<bool, Error> {
        let (sessions, lifetime) = (self.server.sessions(), self.server.session_lifetime());
        let write = sessions.put(&self.key(), expected, state, lifetime)?;
        Ok(self.server.store().write(&write).await?)
    }

    pub(super) fn check_size(&self, state: &State) -> Result<(), Error> {
        let (value, limit) = (json::text(state), self.server.limits.session_size);
        // A full session must still be able to open its stream.
        if value.len() - json::text(&state.listener).len() > limit {
            let limit = format_args!("{limit} bytes");
            return Err(Error::over_limit(
                StatusCode::BAD_REQUEST,
                "session_size",
                limit,
            ));
        }
        Ok(())
    }

    pub(super) fn owner(&self) -> String {
        name::owner(self.who())
    }

    /// Its id among the [`sessions`](Server::sessions).
    pub(super) fn key(&self) -> String {
        [&self.owner(), ":", self.name()].concat()
    }
}
