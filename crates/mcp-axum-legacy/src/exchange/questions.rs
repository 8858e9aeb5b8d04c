//! Puts a handler's questions to the client, as requests from the server.
//!
//! Each open question has a record, which is empty until some instance gets the answer.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::store::record::Format;
use mcp_axum::store::{Change, Table};
use mcp_axum_protocol::code;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Output, Sink};
use crate::codec;
use crate::json::{self, Object};
use crate::name::{self, random};
use crate::session::{Session, Signal};

/// How often the store is read when no signal comes.
const POLL: Duration = Duration::from_secs(10);
const ID_BYTES: usize = 12;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    format: Format<1>,
    response: Option<Object>,
}

pub(super) struct Questions<'a> {
    session: &'a Session,
    sink: &'a Sink,
    /// The ids of those whose answers have not been taken.
    open: Vec<String>,
}

fn records(session: &Session) -> Table<'_, Record> {
    session.server.table("question:")
}

fn key(session: &Session, id: &str) -> String {
    format!("{}:{id}", session.name())
}

impl<'a> Questions<'a> {
    pub(super) fn new(session: &'a Session, sink: &'a Sink) -> Self {
        let open = Vec::new();
        Self {
            session,
            sink,
            open,
        }
    }

    /// Turns `inputRequests` into `inputResponses`.
    pub(super) async fn ask(&mut self, requests: Object) -> Result<Object, Error> {
        let (session, host) = (self.session, &self.session.server.host);
        // No handler runs now, but the call still takes up memory.
        let _permit = host.admit_call(session.who()).await?;
        let limit = host.input_time();
        tokio::select! {
            biased;
            // The next round would be refused, so there is nothing to wait for.
            () = host.closing().cancelled() => Err(Error::shutting_down()),
            error = session.access_ended() => Err(error),
            () = tokio::time::sleep(limit) => {
                Err(Error::over_limit(StatusCode::REQUEST_TIMEOUT, "input_time", format_args!("{limit:?}")))
            }
            answers = self.exchange(requests) => answers,
        }
    }

    async fn exchange(&mut self, requests: Object) -> Result<Object, Error> {
        let mut asked = Vec::new();
        for name in requests.keys() {
            let id = self.send(requests.get(&name).unwrap_or_default()).await?;
            asked.push((name, id));
        }
        let mut answers = Object::default();
        for (name, id) in asked {
            answers.set(&name, self.answer(&id).await?);
        }
        Ok(answers)
    }

    async fn send(&mut self, mut request: Object) -> Result<String, Error> {
        let (session, id) = (self.session, random::<ID_BYTES>());
        codec::question(&mut request, &id, session.revision())?;
        let (key, lifetime) = (key(session, &id), session.server.host.input_time());
        records(session)
            .insert(&key, &Record::default(), lifetime)
            .await?;
        self.open.push(id.clone());
        request.extend(json::message().with("id", &id));
        if self.sink.streams()
            && self
                .sink
                .send(Output::Messages(vec![json::text(&request)]))
                .await
        {
            return Ok(id);
        }
        Err(no_stream())
    }

    async fn answer(&mut self, id: &str) -> Result<Box<RawValue>, Error> {
        let (session, key) = (self.session, key(self.session, id));
        let mut answered = session.watch(Signal::Answered(id));
        let mut response = loop {
            let response = match records(session).get(&key).await {
                // A person may think for longer than the store is away.
                Err(error) if error.retry_after().is_some() => None,
                found => found?.and_then(|row| row.value.response),
            };
            if let Some(response) = response {
                break response;
            }
            answered.stale(POLL).await;
        };
        self.open.retain(|open| open != id);
        self.forget(id).await;
        let result = response.remove("result");
        result
            .filter(|result| result.get() != "null")
            .ok_or_else(|| {
                let cause = response.get::<Object>("error");
                let cause: Option<String> = cause.and_then(|error| error.get("message"));
                let cause = cause.as_deref().unwrap_or("it gave no reason");
                let message =
                    format!("the client did not give the input that the call needs: {cause}");
                Error::rpc(code::INTERNAL_ERROR, message)
            })
    }

    /// Tells the client that the open questions need no answer.
    pub(super) async fn withdraw(mut self) {
        for id in std::mem::take(&mut self.open) {
            self.forget(&id).await;
            let notice = json::notification("notifications/cancelled", json!({"requestId": id}));
            if self.sink.streams() {
                self.sink.send(Output::Messages(vec![notice])).await;
            }
        }
    }

    async fn forget(&self, id: &str) {
        // If this fails, the record expires.
        let _ = records(self.session).remove(&key(self.session, id)).await;
    }
}

pub(super) fn no_stream() -> Error {
    let message = "the call needs input from the client, which has no stream to be asked on";
    Error::rpc(code::MISSING_CAPABILITY, message)
}

/// Stores the first answer to an open question. Any other is ignored: it may only be late.
pub(super) async fn deliver(session: &Session, response: &Object) -> Result<(), Error> {
    let is_ours = |id: &String| name::parse::<ID_BYTES>(id).is_some();
    let Some(id) = response.get("id").filter(is_ours) else {
        return Ok(());
    };
    let answer = |found: Option<Record>| {
        Ok(match found {
            Some(mut record) if record.response.is_none() => {
                record.response = Some(response.clone());
                (Change::Put(record, session.server.host.input_time()), true)
            }
            _ => (Change::Keep, false),
        })
    };
    if records(session).update(&key(session, &id), answer).await? {
        session.hint(Signal::Answered(&id)).await;
    }
    Ok(())
}
