use std::sync::{Arc, Weak};

use bytes::Bytes;
use http::request::Parts;
use tokio_util::sync::CancellationToken;

use super::{Accepted, Host, Malformed, Message, Reply, RequiredAccess};
use crate::auth::Principal;
use crate::dispatch::{Server, dispatch};
use crate::error::Error;
use crate::layers::{Cancellation, Target, check_mirrored_target};
use crate::telemetry::Caller;
use crate::util::effort::effort_of;
use crate::wire::Envelope;

/// Messages.
impl Host {
    /// Reads one JSON-RPC request or notification, within the endpoint's limits.
    pub fn read(&self, json: &Bytes) -> Result<Message, Malformed> {
        let effort = effort_of(json);
        let read = || Message::read(json, effort, self.runtime.settings.limits.json());
        self.runtime.quotas.reading(effort, None, read)
    }

    /// Holds JSON that is not one message, such as a batch, to `json_memory` and `json_depth`.
    pub fn check_json(&self, json: &[u8]) -> Result<(), Error> {
        let limits = self.runtime.settings.limits.json();
        limits
            .check_memory(json)
            .and_then(|()| limits.check_depth(json))
    }

    /// Serves a request as the endpoint serves its own: with its scopes, quotas, argument checks,
    /// layers and audit event.
    ///
    /// The caller is the principal among the extensions of `head`, and handlers' extractors read
    /// `head`. Dropping the future cancels the request.
    pub fn send(
        &self,
        mut head: Box<Parts>,
        message: Message,
        accepted: Accepted,
    ) -> impl Future<Output = Reply> + Send + use<> {
        let started = self.server().and_then(|server| {
            let envelope = Envelope::new(message).map_err(|it| it.error)?;
            check_mirrored_target(Target::of(&head.headers), &envelope)?;
            let token = CancellationToken::new();
            head.extensions.insert(Cancellation(token.clone()));
            head.extensions.insert(envelope.clone());
            if let Some(who) = head.extensions.get_mut::<Principal>() {
                who.record_required_scopes();
            }
            Ok((token, server, envelope))
        });
        let started = started.map_err(|error| {
            if error.reason().is_some() {
                // The transport words the reply. This counts the refusal and audits it.
                Caller::of(&head.extensions).refuse(&error, None);
            }
            Reply::Whole(Err(error))
        });
        async move {
            let (token, server, envelope) = match started {
                Ok(started) => started,
                Err(refusal) => return refusal,
            };
            // Boxed, so that the futures around it stay small enough to move cheaply.
            let mut replying = Box::pin(dispatch(server, head, envelope, accepted));
            // Made last, so that it fires before the handler is dropped.
            let guard = token.drop_guard();
            let mut reply = (&mut replying).await;
            match &mut reply {
                Reply::Whole(_) => drop(guard.disarm()),
                Reply::Stream(stream) => stream.cancel_on_drop = Some(guard),
            }
            reply
        }
    }

    /// Refuses the caller of `head` if it could not now make the request that took `access`.
    pub async fn authorize(&self, head: &Parts, access: &RequiredAccess) -> Result<(), Error> {
        access.check(&*self.server()?, head).await
    }

    fn server(&self) -> Result<Arc<Server>, Error> {
        let server = self.server.get().and_then(Weak::upgrade);
        server.ok_or_else(Error::shutting_down)
    }
}
