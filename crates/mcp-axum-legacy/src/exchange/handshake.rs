//! `initialize`, which the core sees as `server/discover`.

use std::sync::Arc;

use mcp_axum::Error;
use mcp_axum_protocol::TASKS_EXTENSION;

use super::{Reply, call};
use crate::incoming::Request;
use crate::json::Object;
use crate::session::{Client, Session};
use crate::upstream::Translation;
use crate::{Revision, refusal, reshape};

pub(crate) fn requested_revision(request: &Request) -> Result<String, Error> {
    let date = request.params.get("protocolVersion");
    date.ok_or_else(|| refusal::bad_params("`params.protocolVersion` must be a string"))
}

/// Starts a drafted session, and says whether it did.
pub(crate) async fn initialize(
    session: &mut Session,
    request: &Request,
) -> Result<(Reply, bool), Error> {
    let (reply, accepted) = greet(session, request).await?;
    if accepted {
        session.start().await?;
    }
    Ok((reply, accepted))
}

/// Names the client of a session that its stream has already started.
pub(super) async fn initialize_late(session: &Session, request: &Request) -> Result<Reply, Error> {
    let mut session = session.clone();
    let (reply, accepted) = greet(&mut session, request).await?;
    if accepted {
        let named = session.update(|state| {
            state.client = session.state.client.clone();
            Ok(())
        });
        named.await?;
    }
    Ok(reply)
}

/// Answers the handshake, and says whether the core accepted it.
pub(crate) async fn greet(
    session: &mut Session,
    request: &Request,
) -> Result<(Reply, bool), Error> {
    let client = client(request, session.revision())?;
    Arc::make_mut(&mut session.state).client = Some(client);
    let mut params = request.params.clone();
    params.retain(|key| key == "_meta");
    let translation = Translation {
        id: &request.id,
        method: "server/discover",
        params,
        streams: false,
        verbatim: false,
    };
    let mut upstream = translation.send(session).await;
    let response = upstream.next().await.unwrap_or_default();
    Ok(match response.get("result") {
        Some(discovery) => {
            let mut result = reshape::greeting(discovery, session.revision());
            if session.is_unstored {
                result.edit("capabilities", without_updates);
            }
            (Reply::result(&request.id, result), true)
        }
        None => (call::conclude(session, request, response, upstream), false),
    })
}

/// With no session there is no stream for them to arrive on.
fn without_updates(capabilities: &mut Object) {
    for kind in ["tools", "prompts", "resources"] {
        capabilities.edit(kind, |features| {
            features.retain(|name| !matches!(name, "listChanged" | "subscribe"));
        });
    }
}

fn client(request: &Request, revision: Revision) -> Result<Client, Error> {
    let declared = request.params.get::<Option<Object>>("capabilities");
    if declared.is_none() && request.params.has("capabilities") {
        return Err(refusal::bad_params(
            "`params.capabilities` must be an object",
        ));
    }
    let mut capabilities = declared.flatten().unwrap_or_default();
    // The revision that the client asked for tells what it knows, even if it is given an older.
    if *requested_revision(request)? < *Revision::V2025_06_18.as_str() {
        capabilities.remove("elicitation");
    }
    if revision < Revision::V2025_11_25 {
        capabilities.edit("elicitation", |modes| drop(modes.remove("url")));
        capabilities.edit("sampling", |features| drop(features.remove("tools")));
    }
    // The tasks of 2025-11-25 are a different protocol.
    capabilities.remove("tasks");
    capabilities.edit("extensions", |extensions| {
        drop(extensions.remove(TASKS_EXTENSION))
    });
    let mut info = request.params.get::<Object>("clientInfo");
    // Icons can be inline, and large.
    info.iter_mut().for_each(|info| drop(info.remove("icons")));
    Ok(Client { capabilities, info })
}
