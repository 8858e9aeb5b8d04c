//! Runs one connection under its timeouts.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Poll, ready};

use axum::Router;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Timeouts;
use super::activity::ConnectionActivity;
use super::protocol::Protocols;
use super::service::AppService;
use super::socket::Socket;
use super::timeouts::{ConnectionTimer, TimerAction};
use crate::util::clock;

/// What all connections share.
pub(super) struct ConnectionContext {
    protocols: Protocols,
    app: Router,
    timeouts: Timeouts,
    closing: AtomicBool,
    wake: Notify,
}

impl ConnectionContext {
    pub(super) fn new(app: Router, timeouts: Timeouts) -> Self {
        Self {
            protocols: Protocols::new(timeouts.stall),
            // Builds the routes now, which axum would otherwise do for each request.
            app: app.with_state(()),
            timeouts,
            closing: AtomicBool::new(false),
            wake: Notify::new(),
        }
    }

    pub(super) fn close(&self) {
        self.closing.store(true, SeqCst);
        self.wake.notify_waiters();
    }

    pub(super) fn connection(
        self: &Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        activity: Arc<ConnectionActivity>,
    ) -> impl Future<Output = ()> + Send + use<> {
        let server = self.clone();
        async move {
            let mut http = server.protocols.serve(
                Socket::new(stream, activity.clone()),
                AppService {
                    app: server.app.clone().into(),
                    peer,
                    activity: activity.clone(),
                },
            );
            // Polled once, to leave the waker: each poll takes a lock that all connections share.
            let mut wake = pin!(server.wake.notified());
            poll_fn(|cx| {
                activity.task.register(cx.waker());
                Poll::Ready(wake.as_mut().poll(cx).is_ready())
            })
            .await;
            let timer = pin!(sleep(clock::bounded(server.timeouts.header)));
            let mut watch = ConnectionTimer::new(&server.timeouts, &activity, timer);
            poll_fn(|cx| {
                if server.closing.load(SeqCst) {
                    watch.begin_closing();
                }
                loop {
                    if let Poll::Ready(ended) = http.poll(&server.protocols, cx) {
                        if let Err(error) = ended {
                            tracing::debug!(%peer, %error, "connection failed");
                        }
                        return Poll::Ready(());
                    }
                    match ready!(watch.poll(cx)) {
                        TimerAction::Retry => activity.retry.store(true, Relaxed),
                        TimerAction::Close => http.graceful_shutdown(),
                        TimerAction::Drop => return Poll::Ready(()),
                    }
                }
            })
            .await;
        }
    }
}
