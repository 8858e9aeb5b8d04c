//! An extension method that is a subscription: its handler gives a stream of notifications.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use serde_json::Map;
use tracing::Instrument;

use super::filter::check_id;
use super::listen::require_stream;
use crate::call::{Call, Unsent};
use crate::dispatch::reply::{self, Reply, ReplyStream, Source, Ticket};
use crate::error::Error;
use crate::layers::Accepted;
use crate::operation::Operation;
use crate::telemetry::Ending;
use crate::wire::{Frame, Notification, Outcome, SERVED};

/// The request extension to which the handler of a
/// [`subscription`](crate::McpExtension::subscription) method gives its notifications.
#[derive(Clone, Default)]
pub struct SubscriptionSlot(Arc<Mutex<Option<Notifications>>>);

struct Notifications {
    batches: BoxStream<'static, Vec<Notification>>,
    on_revocation: Notification,
}

impl SubscriptionSlot {
    /// `on_revocation` is sent if the caller's access ends. The subscription's id is added to each.
    ///
    /// No batch may be empty, and one must come at least as often as the endpoint's keep-alive.
    pub fn fill(
        &self,
        batches: BoxStream<'static, Vec<Notification>>,
        on_revocation: Notification,
    ) {
        *self.0.lock() = Some(Notifications {
            batches,
            on_revocation,
        });
    }
}

impl fmt::Debug for SubscriptionSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubscriptionSlot").finish_non_exhaustive()
    }
}

pub(in crate::dispatch) async fn open_extension(
    mut operation: Operation,
    ticket: Arc<Ticket>,
    accepted: Accepted,
) -> Reply {
    let (call, slot) = (operation.call.clone(), SubscriptionSlot::default());
    operation.parts.extensions.insert(slot.clone());
    let opening = async {
        require_stream(accepted)?;
        check_id(&call.envelope)?;
        reply::supervise(operation).await?;
        let notifications = slot.0.lock().take();
        notifications
            .ok_or_else(|| Error::internal("a layer answered a method that must open a stream"))
    };
    let opened = opening.instrument(ticket.observation.span().clone()).await;
    match opened {
        Ok(notifications) => {
            let source = OpenSubscription {
                notifications,
                end: Some(last_response(&call)),
                ticket: ticket.clone(),
            };
            ReplyStream::open(source, &call, ticket)
        }
        Err(error) => reply::refuse(&call.runtime, &call.envelope, error, ticket),
    }
}

fn last_response(call: &Call) -> Result<Frame, Error> {
    let (request, server_info) = (&call.envelope, &call.runtime.server_info);
    match request.revision() < SERVED {
        true => Frame::result(
            request,
            Outcome::from_members(Map::new())?,
            server_info,
            usize::MAX,
        ),
        false => Ok(Frame::end_of_subscription(
            request.id().unwrap_or("null"),
            server_info,
        )),
    }
}

struct OpenSubscription {
    notifications: Notifications,
    end: Option<Result<Frame, Error>>,
    ticket: Arc<Ticket>,
}

impl Source for OpenSubscription {
    fn has_heartbeat(&self) -> bool {
        true
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Unsent> {
        Poll::Ready(
            match ready!(self.notifications.batches.poll_next_unpin(cx)) {
                Some(batch) => batch.into(),
                None => Unsent {
                    notifications: Vec::new(),
                    response: self.end.take(),
                },
            },
        )
    }

    fn on_revocation(&self) -> Vec<Notification> {
        vec![self.notifications.on_revocation.clone()]
    }
}

impl Drop for OpenSubscription {
    /// Closing the stream is how a client ends a subscription. An earlier error stands.
    fn drop(&mut self) {
        self.ticket.end(Ending::OK);
    }
}
