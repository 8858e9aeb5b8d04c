//! Hands a connection's requests to the app, and counts each until its reply has ended.

use std::cell::RefCell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::ConnectInfo;
use axum::routing::future::RouteFuture;
use bytes::Bytes;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body::{Frame, SizeHint};
use hyper::body::Incoming;
use pin_project_lite::pin_project;
use tower::Service;

use super::activity::{ConnectionActivity, InFlight};
use super::http2;
use crate::util::extensions::ROOM_FOR_14;

pub(super) struct AppService {
    /// hyper lends the service by `&self`, and a clone for each request would touch a count
    /// that all connections share.
    pub(super) app: RefCell<Router>,
    pub(super) peer: SocketAddr,
    pub(super) activity: Arc<ConnectionActivity>,
}

impl hyper::service::Service<Request<Incoming>> for AppService {
    type Response = Response<CountedBody>;
    type Error = Infallible;
    type Future = AppFuture;

    fn call(&self, mut request: Request<Incoming>) -> AppFuture {
        let extensions = request.extensions_mut();
        if extensions.is_empty() {
            *extensions = ROOM_FOR_14.clone();
        }
        extensions.insert(ConnectInfo(self.peer));
        AppFuture {
            in_flight: Some(self.activity.begin(request.version() == Version::HTTP_2)),
            is_connect: request.method() == Method::CONNECT,
            response: self.app.borrow_mut().call(request),
        }
    }
}

pin_project! {
    pub(super) struct AppFuture {
        #[pin]
        response: RouteFuture<Infallible>,
        in_flight: Option<InFlight>,
        is_connect: bool,
    }
}

impl Future for AppFuture {
    type Output = Result<Response<CountedBody>, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.response.poll(cx))?;
        let in_flight = this.in_flight.take().expect("not polled after its end");
        let (activity, status) = (&in_flight.0, response.status());
        activity.replied_ok.store(status.as_u16() < 400, Relaxed);
        if activity.closing.load(Relaxed)
            && !activity.is_http2()
            && status != StatusCode::SWITCHING_PROTOCOLS
        {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(CONNECTION, close);
        }
        if *this.is_connect && activity.is_http2() && status.is_success() {
            http2::count_tunnel(in_flight.clone());
        }
        Poll::Ready(Ok(response.map(|body| CountedBody {
            body,
            rest: Bytes::new(),
            in_flight,
        })))
    }
}

pub(super) struct CountedBody {
    body: Body,
    /// In HTTP/2, what is left of a frame that goes out in pieces.
    rest: Bytes,
    in_flight: InFlight,
}

impl HttpBody for CountedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let this = &mut *self;
        if this.in_flight.0.is_http2() {
            http2::poll_piece(&mut this.body, &mut this.rest, cx)
        } else {
            Pin::new(&mut this.body).poll_frame(cx)
        }
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint() + SizeHint::with_exact(self.rest.len() as u64)
    }
}
