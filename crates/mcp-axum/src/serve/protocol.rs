//! HTTP/1, until a connection turns out to begin as HTTP/2.
//!
//! hyper-util's `auto` builder does this too, but it refuses an HTTP/2 preface that arrives in
//! pieces, and makes every connection as large as an HTTP/2 one.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper_util::rt::TokioIo;

use super::activity::Phase;
use super::http2::StreamExecutor;
use super::preface::PrefaceReader;
use super::service::AppService;
use super::socket::Socket;

/// The most bytes of a request's headers. It also bounds an HTTP/1 connection's buffers.
const HEAD_SIZE: u32 = 128 * 1024;

pub(super) struct Protocols {
    one: http1::Builder,
    two: http2::Builder<StreamExecutor>,
}

impl Protocols {
    pub(super) fn new(stall_timeout: Duration) -> Self {
        let mut one = http1::Builder::new();
        // hyper's header timeout would run between requests too, with a new timer for each.
        one.header_read_timeout(None)
            .max_buf_size(HEAD_SIZE as usize);
        let mut two = http2::Builder::new(StreamExecutor(stall_timeout));
        // WebSockets over HTTP/2 open with an extended CONNECT.
        two.max_header_list_size(HEAD_SIZE)
            .enable_connect_protocol();
        Self { one, two }
    }

    pub(super) fn serve(&self, socket: Socket, service: AppService) -> Http {
        let connection = self.one.serve_connection(TokioIo::new(socket), service);
        Http::One(connection.with_upgrades())
    }
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Http {
    One(http1::UpgradeableConnection<TokioIo<Socket>, AppService>),
    Two(Box<http2::Connection<TokioIo<Socket>, AppService, StreamExecutor>>),
    Ended,
}

impl Http {
    #[inline]
    pub(super) fn poll(
        &mut self,
        protocols: &Protocols,
        cx: &mut Context<'_>,
    ) -> Poll<hyper::Result<()>> {
        loop {
            let ended = match self {
                Self::One(connection) => ready!(Pin::new(connection).poll(cx)),
                Self::Two(connection) => ready!(Pin::new(connection).poll(cx)),
                Self::Ended => Ok(()),
            };
            match ended {
                Err(error) if error.is_parse_version_h2() => {
                    *self = mem::replace(self, Self::Ended)
                        .two(protocols)
                        .ok_or(error)?;
                }
                ended => return Poll::Ready(ended),
            }
        }
    }

    /// The same connection as HTTP/2, unless it has had a request.
    #[cold]
    fn two(self, protocols: &Protocols) -> Option<Self> {
        let Self::One(connection) = self else {
            return None;
        };
        let mut parts = connection.into_parts()?;
        if parts.service.activity.phase() != Phase::Head(0) {
            return None;
        }
        parts.io.inner_mut().preface = PrefaceReader::Again(parts.read_buf);
        let connection = protocols.two.serve_connection(parts.io, parts.service);
        Some(Self::Two(Box::new(connection)))
    }

    pub(super) fn graceful_shutdown(&mut self) {
        match self {
            Self::One(connection) => Pin::new(connection).graceful_shutdown(),
            Self::Two(connection) => Pin::new(&mut **connection).graceful_shutdown(),
            Self::Ended => {}
        }
    }
}
