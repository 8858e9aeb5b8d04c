//! The events of an open subscription.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use mcp_axum_protocol::meta::SUBSCRIPTION_ID;
use serde::Serialize;
use serde_json::json;

use super::filter::Filter;
use crate::call::{Call, Chunk};
use crate::config::Kind;
use crate::dispatch::reply::{Source, Ticket};
use crate::runtime::{Audience, Runtime, Topic, Watch};
use crate::task;
use crate::task::record::Snapshot;
use crate::telemetry::Ending;
use crate::wire::frame;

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
    acknowledgement: Option<Vec<u8>>,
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
        ticket: Arc<Ticket>,
    ) -> Self {
        let id = call.envelope.id().unwrap_or("null");
        let acknowledgement = event(
            id,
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
                let topics = std::iter::once(Topic::list(kind)).chain(own);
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
            acknowledgement: Some(acknowledgement),
            watch: call.runtime.hub.watch(topics).await,
            notices: notices.into(),
            tasks: granted.task_ids.filter(|ids| !ids.is_empty()).map(|ids| {
                task::follow(call.runtime.clone(), call.principal.clone(), ids)
                    .fuse()
                    .boxed()
            }),
        }
    }

    fn announce(&self, notice: &Notice) -> Vec<u8> {
        match notice {
            Notice::List(method) => event(&self.id, method, &json!({})),
            Notice::Resource(uri) => event(
                &self.id,
                "notifications/resources/updated",
                &json!({"uri": uri}),
            ),
        }
    }
}

impl Drop for Subscription {
    /// Closing the stream is how a client ends a subscription. An earlier error stands.
    fn drop(&mut self) {
        self.ticket.observation.end(Ending::OK);
    }
}

pub(super) fn event(id: &str, method: &str, params: &impl Serialize) -> Vec<u8> {
    frame::notification(
        method,
        &[r#""_meta":{""#, SUBSCRIPTION_ID, r#"":"#, id, "}"],
        params,
    )
}

impl Source for Subscription {
    const KIND: &'static str = "subscription";

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Chunk> {
        if let Some(acknowledgement) = self.acknowledgement.take() {
            return Poll::Ready(Chunk::Events(acknowledgement));
        }
        let mut events = Vec::new();
        if let Poll::Ready(places) = self.watch.poll_changed(cx) {
            events.extend(
                places
                    .into_iter()
                    .filter_map(|place| self.notices.get(place))
                    .flat_map(|notice| self.announce(notice)),
            );
        }
        // With nothing granted, nothing will ever come.
        if self.watch.is_closed() || (self.notices.is_empty() && self.tasks.is_none()) {
            events.extend(frame::event(&frame::end_of_subscription(
                &self.id,
                &self.runtime.server_info,
            )));
            return Poll::Ready(Chunk::Last(events));
        }
        if let Some(Poll::Ready(Some(task))) =
            self.tasks.as_mut().map(|tasks| tasks.poll_next_unpin(cx))
        {
            events.extend(event(&self.id, "notifications/tasks", &task));
        }
        if events.is_empty() {
            Poll::Pending
        } else {
            Poll::Ready(Chunk::Events(events))
        }
    }
}
