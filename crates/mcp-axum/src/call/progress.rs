//! What a handler can tell its client before the result.

use std::sync::Arc;

use mcp_axum_protocol::LogLevel;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::coop::consume_budget;

use super::Call;
use crate::error::Error;
use crate::wire::Notification;

/// Reports how far a call has come. It is an extractor, and can move into spawned work.
///
/// A report is dropped if the client sent no progress token, or if it is no further than the last
/// one. For a slow reader only the newest report is kept, so reporting never waits on the client.
/// In a task, the message becomes the task's status message.
#[derive(Debug, Clone)]
pub struct Progress(pub(crate) Arc<Call>);

#[derive(Serialize)]
struct Report<'a> {
    progress: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

/// Writes a whole number with no fraction, for clients that read it as an integer.
fn number(value: f64) -> Value {
    let whole = value as i64;
    if whole as f64 == value {
        whole.into()
    } else {
        value.into()
    }
}

impl Call {
    /// Sends a report to the client, if it asked for any.
    pub(crate) fn show_progress(
        &self,
        done: f64,
        total: Option<f64>,
        message: Option<&str>,
    ) -> Result<(), Error> {
        let Some(token) = self.envelope.progress_token().filter(|_| done.is_finite()) else {
            return Ok(());
        };
        let report = Report {
            progress: number(done),
            total: total.filter(|total| total.is_finite()).map(number),
            message,
        };
        let report = Notification::of_progress(token, done, &report);
        self.outbox.progress(report, &self.limits)
    }
}

impl Progress {
    /// Reports that `done` of `total` is done.
    pub async fn report(&self, done: f64, total: Option<f64>) {
        self.send(done, total, None).await;
    }

    /// Reports progress with a message for the user.
    pub async fn report_with(&self, done: f64, total: Option<f64>, message: &str) {
        self.send(done, total, Some(message)).await;
    }

    async fn send(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let call = &self.0;
        if let Some(task) = &call.task {
            task.report(done, total, message);
        }
        // A limit of the stream does not end a task, which outlives the stream.
        if let Err(error) = call.show_progress(done, total, message)
            && !call.is_task()
        {
            call.halt.set(Err(error));
        }
        // Without this, a tight loop of reports would never let the runtime do anything else.
        consume_budget().await;
    }
}

/// Sends log messages to the client, if its request asked for their level. It is an extractor.
///
/// No message is dropped for a slow reader: sending waits until there is room.
#[derive(Debug, Clone)]
pub struct Log(pub(crate) Arc<Call>);

impl Log {
    /// Whether the client asked for messages of this level.
    pub fn is_enabled(&self, level: LogLevel) -> bool {
        self.0
            .envelope
            .log_level()
            .is_some_and(|lowest| level >= lowest)
    }

    /// Sends text, or any other JSON.
    pub async fn send(&self, level: LogLevel, data: impl Into<Value>) {
        let call = &self.0;
        if self.is_enabled(level) {
            let params = json!({"level": level, "data": data.into()});
            let message = Notification::new("notifications/message", &params);
            if let Err(error) = call.outbox.send(message, &call.limits).await
                && !call.is_task()
            {
                call.halt.set(Err(error));
            }
        }
        consume_budget().await;
    }
}
