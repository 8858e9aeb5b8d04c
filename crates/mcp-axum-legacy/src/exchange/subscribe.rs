//! `resources/subscribe` and `resources/unsubscribe`.

use std::collections::BTreeSet;
use std::time::Duration;

use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::Message;
use serde_json::json;

use super::Reply;
use crate::json::Object;
use crate::session::{Session, Signal};
use crate::{incoming, listener, refusal};

/// How long a reply waits for the session's stream, whose instance may have died.
const APPLY_TIME: Duration = Duration::from_secs(2);

fn uri(request: &Message) -> Result<String, Error> {
    let uri = incoming::params(request).get("uri");
    uri.ok_or_else(|| refusal::bad_params("`params.uri` must be a string"))
}

pub(super) async fn subscribe(
    session: &Session,
    head: Box<Parts>,
    request: &Message,
) -> Result<Reply, Error> {
    let uri = uri(request)?;
    // The core decides who may subscribe to what.
    let (id, uris) = (
        request.id().unwrap_or("null"),
        BTreeSet::from([uri.clone()]),
    );
    let granted = match listener::listen(session, head, id, &uris).await {
        Ok((_trial, granted)) => granted,
        Err(error) => return Ok(Reply::of_endpoint(id, &error)),
    };
    if !granted.0.contains(&uri) {
        let error = Error::rpc(refusal::RESOURCE_NOT_FOUND, "resource not found");
        return Err(error.with_data(json!({"uri": uri})));
    }
    change(session, &uri, |uris| uris.insert(uri.clone())).await?;
    Ok(Reply::result(request, Object::default()))
}

pub(super) async fn unsubscribe(session: &Session, request: &Message) -> Result<(), Error> {
    let uri = uri(request)?;
    change(session, &uri, |uris| uris.remove(&uri)).await
}

/// Returns once the stream follows the change, so that an update right after the reply counts.
async fn change(
    session: &Session,
    uri: &str,
    edit: impl Fn(&mut BTreeSet<String>) -> bool,
) -> Result<(), Error> {
    let mut applied = session.watch(Signal::Applied(uri));
    let mut changed = false;
    let state = session.update(|state| {
        changed = edit(&mut state.uris);
        if state.uris.contains(uri) {
            session.server.host.check_subscription(&state.uris)?;
        }
        Ok(())
    });
    if state.await?.listener.is_some() && changed {
        session.hint(Signal::Changed).await;
        let _ = tokio::time::timeout(APPLY_TIME, applied.signalled()).await;
    }
    Ok(())
}
