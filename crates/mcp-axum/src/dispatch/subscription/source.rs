//! The events of an open subscription.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde_json::json;

use super::filter::Filter;
use crate::call::{Call, Unsent};
use crate::config::Kind;
use crate::dispatch::reply::{Source, Ticket};
use crate::runtime::{Audience, Runtime, Topic, Watch};
use crate::task::record::Snapshot;
use crate::telemetry::Ending;
use crate::wire::{Frame, Notification};

enum Notice {
    List(&'static str),
    Resource(String),
}

/// It holds nothing of the request but its id, since it can stay open for days.
pub(super) struct Subscription {
    runtime: Arc<Runtime>,
    ticket: Arc<Ticket>,
    /// The request's id, as JSON text.
    id: Box<str>,
    acknowledgement: Option<Box<Notification>>,
    watch: Watch,
    /// In the order of the watch's topics.
    notices: Box<[Notice]>,
    tasks: Option<BoxStream<'static, Snapshot>>,
}

impl Subscription {
    /// `toolset` is the topic of the caller's own entries.
    pub(super) async fn open(
        call: &Call,
        granted: Filter,
        toolset: Option<Topic>,
        tasks: Option<BoxStream<'static, Snapshot>>,
        ticket: Arc<Ticket>,
    ) -> Self {
        let id = call.envelope.id().unwrap_or("null");
        let acknowledgement = Notification::new(
            "notifications/subscriptions/acknowledged",
            &json!({"notifications": granted}),
        );
        let audience = Audience::of(call.principal.as_ref());
        (call.runtime.tenant_names).note_subscriber(call.principal.as_ref());
        let lists = [
            (
                granted.tools_list_changed,
                Kind::Tool,
                "notifications/tools/list_changed",
            ),
            (
                granted.prompts_list_changed,
                Kind::Prompt,
                "notifications/prompts/list_changed",
            ),
            (
                granted.resources_list_changed,
                Kind::Resource,
                "notifications/resources/list_changed",
            ),
        ];
        let lists = lists
            .into_iter()
            .filter(|(wanted, ..)| *wanted == Some(true))
            .flat_map(|(_, kind, method)| {
                let own = toolset.map(|topic| topic.listed_as(kind));
                let topics = std::iter::once(Topic::list(kind).of(audience)).chain(own);
                topics.map(move |topic| (topic, Notice::List(method)))
            });
        let resources = granted
            .resource_subscriptions
            .into_iter()
            .flatten()
            .map(|uri| (Topic::resource(&uri, audience), Notice::Resource(uri)));
        let (mut topics, notices): (Vec<_>, Vec<_>) = lists.chain(resources).unzip();
        if topics.is_empty() {
            topics.push(Topic::CLOSING);
        }
        Self {
            runtime: call.runtime.clone(),
            ticket,
            id: id.into(),
            acknowledgement: Some(Box::new(acknowledgement)),
            watch: call.runtime.hub.watch(topics).await,
            notices: notices.into(),
            tasks,
        }
    }

    fn announce(notice: &Notice) -> Notification {
        match notice {
            Notice::List(method) => Notification::new(method, &json!({})),
            Notice::Resource(uri) => {
                Notification::new("notifications/resources/updated", &json!({"uri": uri}))
            }
        }
    }
}

impl Drop for Subscription {
    /// Closing the stream is how a client ends a subscription. An earlier error stands.
    fn drop(&mut self) {
        self.ticket.end(Ending::OK);
    }
}

impl Source for Subscription {
    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Unsent> {
        if let Some(acknowledgement) = self.acknowledgement.take() {
            return Poll::Ready(vec![*acknowledgement].into());
        }
        // A caller who is off hears only that its lists have changed.
        let switched = self
            .runtime
            .check_switches(self.ticket.observation.principal(), None);
        let mut events = Vec::new();
        if let Poll::Ready(places) = self.watch.poll_changed(cx) {
            events.extend(
                places
                    .into_iter()
                    .filter_map(|place| self.notices.get(place))
                    .filter(|notice| switched.is_ok() || matches!(notice, Notice::List(_)))
                    .map(Self::announce),
            );
        }
        // With nothing granted, nothing will ever come.
        if self.watch.is_closed() || (self.notices.is_empty() && self.tasks.is_none()) {
            let end = Frame::end_of_subscription(&self.id, &self.runtime.server_info);
            return Poll::Ready(Unsent {
                notifications: events,
                response: Some(Ok(end)),
            });
        }
        if let Some(Poll::Ready(Some(task))) =
            self.tasks.as_mut().map(|tasks| tasks.poll_next_unpin(cx))
        {
            if let Err(off) = switched {
                return Poll::Ready(Unsent {
                    notifications: events,
                    response: Some(Err(off)),
                });
            }
            events.push(Notification::new("notifications/tasks", &task));
        }
        if events.is_empty() {
            Poll::Pending
        } else {
            Poll::Ready(events.into())
        }
    }
}
