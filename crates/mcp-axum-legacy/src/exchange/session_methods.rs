//! The requests that are about the session itself, or that an older revision does not have.

use http::request::Parts;
use mcp_axum::host::Message;
use mcp_axum::{Error, LogLevel};
use mcp_axum_protocol::code;

use super::{Reply, handshake, subscribe};
use crate::json::Object;
use crate::session::Session;
use crate::{Revision, incoming, refusal};

/// Whether `serve` answers this method. Any other is for the endpoint's router.
pub(super) fn handles(session: &Session, method: &str) -> bool {
    matches!(
        method,
        "ping" | "initialize" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
            // The router would take these for those of 2026-07-28.
            | "server/discover" | "subscriptions/listen"
    ) || method.starts_with("tasks/")
        || session.state().client.is_none()
}

pub(super) async fn serve(
    session: &Session,
    head: Box<Parts>,
    request: Message,
) -> Result<Reply, Error> {
    let admit = || session.server.host.admit_call(session.who());
    let permit = match request.method() {
        "ping" => admit().await?,
        "initialize" if session.revision() == Revision::V2024_11_05 => {
            return handshake::initialize_late(session, head, &request).await;
        }
        "initialize" => return Err(refusal::invalid("`initialize` cannot be part of a batch")),
        _ if session.state().client.is_none() => {
            return Err(refusal::invalid("send `initialize` first"));
        }
        "logging/setLevel" => {
            let permit = admit().await?;
            set_level(session, &incoming::params(&request)).await?;
            permit
        }
        "resources/subscribe" | "resources/unsubscribe" if !session.is_stored() => {
            let message = "this endpoint has no sessions, and so no subscriptions";
            return Err(Error::rpc(code::METHOD_NOT_FOUND, message));
        }
        "resources/subscribe" => return subscribe::subscribe(session, head, &request).await,
        "resources/unsubscribe" => {
            let permit = admit().await?;
            subscribe::unsubscribe(session, &request).await?;
            permit
        }
        method => {
            let message = format!(
                "unknown method in revision {}: {method}",
                session.revision()
            );
            return Err(Error::rpc(code::METHOD_NOT_FOUND, message));
        }
    };
    Ok(Reply::result(&request, Object::default()).holding(permit))
}

async fn set_level(session: &Session, params: &Object) -> Result<(), Error> {
    let level: LogLevel = params.get("level").ok_or_else(|| {
        refusal::bad_params(
            "`params.level` must be one of debug, info, notice, warning, error, critical, alert and emergency",
        )
    })?;
    if session.is_stored() {
        let set = session.update(|state| {
            state.log_level = level;
            Ok(())
        });
        set.await?;
        session.invalidate_caches().await;
    }
    Ok(())
}
