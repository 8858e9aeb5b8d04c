//! Takes a request through the endpoint, once for each round of its handler's questions.

use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use mcp_axum::host::{self, Accepted, Message, ReplyStream, Response};
use mcp_axum::{Error, ReplyMode};
use mcp_axum_protocol::code;

use super::{Output, Questions, Reply, Sink, Started};
use crate::codec;
use crate::json::{self, Object};
use crate::session::Session;

/// A request that has more to send than its response.
pub(crate) struct Call {
    reply: host::Reply,
    /// What a later round is made from, if the client can be asked.
    request: Option<(Box<Parts>, Bytes)>,
    reads_resource: bool,
}

impl Call {
    pub(super) async fn start(
        session: &Session,
        id: &str,
        head: Box<Parts>,
        message: Message,
        streams: bool,
    ) -> Started {
        let reads_resource = message.method() == "resources/read";
        let request =
            (streams && session.can_be_asked()).then(|| (head.clone(), message.bytes().clone()));
        let must_stream = streams && session.server.host.reply_mode() == ReplyMode::Stream;
        match session.send(head, message, streams).await {
            host::Reply::Whole(Err(error)) => {
                Started::Ended(failure(session, id, error, reads_resource))
            }
            host::Reply::Whole(Ok(response)) if !response.is_input_required() && !must_stream => {
                Started::Ended(response.into())
            }
            reply => Started::Running(Box::new(Self {
                reply,
                request,
                reads_resource,
            })),
        }
    }

    pub(super) async fn finish(
        self: Box<Self>,
        session: &Session,
        id: &str,
        sink: &Sink,
        questions: &mut Questions<'_>,
    ) -> Result<Reply, Error> {
        let Self {
            mut reply,
            request,
            reads_resource,
        } = *self;
        let (rounds, mut progress) = (session.server.limits.input_rounds, None);
        for round in 0..=rounds {
            let ended = match reply {
                host::Reply::Whole(ended) => ended,
                host::Reply::Stream(stream) => relay(session, stream, &mut progress, sink).await,
            };
            let mut response = match ended {
                Ok(response) => response,
                Err(error) => return Ok(failure(session, id, error, reads_resource)),
            };
            sink.send(Output::Streaming(response.required_access()))
                .await;
            if !response.is_input_required() {
                return Ok(response.into());
            }
            let result = Object::parse(&response.take_text()).and_then(|it| it.get("result"));
            let result: Object = result.unwrap_or_default();
            drop(response);
            if round == rounds {
                break;
            }
            let (head, body) = request.as_ref().ok_or_else(super::questions::no_stream)?;
            let answers = questions
                .ask(result.get("inputRequests").unwrap_or_default())
                .await?;
            let mut message = session.server.host.read(body).map_err(|it| it.error)?;
            message.set_answers(
                json::text(&answers),
                result.raw("requestState").map(Into::into),
            );
            reply = session.send(head.clone(), message, true).await;
        }
        Err(Error::over_limit(
            StatusCode::BAD_REQUEST,
            "input_rounds",
            rounds,
        ))
    }
}

/// Passes notifications on, and gives the response. `progress` is the furthest report so far.
async fn relay(
    session: &Session,
    mut stream: Box<ReplyStream>,
    progress: &mut Option<f64>,
    sink: &Sink,
) -> Result<Response, Error> {
    let mut told = None;
    while let Some(chunk) = stream.next().await {
        let access = stream.required_access();
        if told.as_ref() != Some(&access) {
            told = Some(access.clone());
            sink.send(Output::Streaming(access)).await;
        }
        let mut messages = Vec::with_capacity(chunk.notifications.len());
        for notification in chunk.notifications {
            // A handler that runs again reports from its start, and progress may only grow.
            match notification.progress() {
                done @ Some(_) if done <= *progress => continue,
                done => *progress = done.or(*progress),
            }
            messages.push(codec::notification(&notification, session.revision()));
        }
        if !messages.is_empty() {
            sink.send(Output::Messages(messages)).await;
        }
        if let Some(response) = chunk.response {
            return response;
        }
    }
    Err(Error::internal("a reply ended with no response"))
}

fn failure(session: &Session, id: &str, mut error: Error, reads_resource: bool) -> Reply {
    if reads_resource {
        error = codec::read_error(error);
    }
    // The client may well have declared it, in a handshake that was not kept.
    if error.code() == code::MISSING_CAPABILITY && !session.is_stored() {
        let why = "this endpoint is `sessionless`, so it keeps no capabilities of an older client";
        let explained = Error::rpc(error.code(), format!("{error}; {why}"));
        error = explained.with_data(error.data().cloned().unwrap_or_default());
    }
    Reply::of_endpoint(id, &error)
}

impl Session {
    /// Has the endpoint serve a message of this session's client.
    pub(crate) fn send(
        &self,
        head: Box<Parts>,
        mut message: Message,
        streams: bool,
    ) -> impl Future<Output = host::Reply> + use<> {
        message.set_client(self.client(streams));
        let accepted = Accepted {
            json: true,
            stream: streams,
        };
        self.server.host.send(head, message, accepted)
    }

    /// Has the endpoint serve a request that this crate makes for the client.
    pub(crate) async fn send_own(
        &self,
        mut head: Box<Parts>,
        id: &str,
        method: &str,
        params: Object,
        streams: bool,
    ) -> host::Reply {
        head.method = http::Method::POST;
        // They mirror the client's request, and not this one.
        head.headers.remove(mcp_axum_protocol::header::METHOD);
        head.headers.remove(mcp_axum_protocol::header::NAME);
        let params = json::text(&params);
        let text =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#);
        match self.server.host.read(&text.into()) {
            Ok(message) => self.send(head, message, streams).await,
            Err(malformed) => host::Reply::Whole(Err(malformed.error)),
        }
    }
}
