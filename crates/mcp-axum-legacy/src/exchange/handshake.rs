//! `initialize`, which the core sees as `server/discover`.

use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::{self, Message};
use mcp_axum_protocol::TASKS_EXTENSION;

use super::Reply;
use crate::json::Object;
use crate::session::{Client, Session};
use crate::{Revision, codec, incoming, refusal};

pub(crate) fn requested_revision(params: &Object) -> Result<String, Error> {
    let date = params.get("protocolVersion");
    date.ok_or_else(|| refusal::bad_params("`params.protocolVersion` must be a string"))
}

/// Names the client of a session that its stream has already started.
pub(super) async fn initialize_late(
    session: &Session,
    head: Box<Parts>,
    request: &Message,
) -> Result<Reply, Error> {
    let mut session = session.clone();
    let (reply, accepted) = initialize(&mut session, head, request).await?;
    if accepted {
        let named = session.update(|state| {
            state.client = session.state().client.clone();
            Ok(())
        });
        named.await?;
        session.invalidate_caches().await;
    }
    Ok(reply)
}

/// Answers the handshake, and says whether the endpoint accepted it.
pub(crate) async fn initialize(
    session: &mut Session,
    head: Box<Parts>,
    request: &Message,
) -> Result<(Reply, bool), Error> {
    let (mut params, id) = (incoming::params(request), request.id().unwrap_or("null"));
    session.set_client(client(&params, session.revision())?);
    params.retain(|key| key == "_meta");
    let mut response = match session
        .send_own(head, id, "server/discover", params, false)
        .await
    {
        host::Reply::Whole(Ok(response)) => response,
        host::Reply::Whole(Err(error)) => return Ok((Reply::of_endpoint(id, &error), false)),
        host::Reply::Stream(_) => return Err(Error::internal("a handshake became a stream")),
    };
    let discovery = Object::parse(&response.take_text()).and_then(|it| it.get("result"));
    let server_info = session.server.host.server_info();
    let mut result = codec::initialize_result(
        discovery.unwrap_or_default(),
        server_info,
        session.revision(),
    );
    if !session.is_stored() {
        result.edit("capabilities", without_updates);
    }
    Ok((Reply::result(request, result), true))
}

/// With no session there is no stream for them to arrive on.
fn without_updates(capabilities: &mut Object) {
    for kind in ["tools", "prompts", "resources"] {
        capabilities.edit(kind, |features| {
            features.retain(|name| !matches!(name, "listChanged" | "subscribe"));
        });
    }
}

fn client(params: &Object, revision: Revision) -> Result<Client, Error> {
    let declared = params.get::<Option<Object>>("capabilities");
    if declared.is_none() && params.has("capabilities") {
        return Err(refusal::bad_params(
            "`params.capabilities` must be an object",
        ));
    }
    let mut capabilities = declared.flatten().unwrap_or_default();
    // The revision that the client asked for tells what it knows, even if it is given an older.
    if *requested_revision(params)? < *Revision::V2025_06_18.as_str() {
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
    let mut info = params.get::<Object>("clientInfo");
    // Icons can be inline, and large.
    info.iter_mut().for_each(|info| drop(info.remove("icons")));
    Ok(Client { capabilities, info })
}
