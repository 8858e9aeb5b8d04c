//! An HTTP server with the timeouts that no layer can give, because they belong to a connection.

mod accept;
mod activity;
mod connection;
mod http2;
mod idle_connections;
mod preface;
mod protocol;
mod service;
mod socket;
mod timeouts;

use std::future::IntoFuture;
use std::time::Duration;
use std::{fmt, io};

use axum::Router;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;

use self::idle_connections::OpenConnections;
use crate::endpoint::Mcp;

/// Serves `app` in place of `axum::serve`, until SIGINT or SIGTERM, and then shuts `mcp` down.
///
/// It speaks HTTP/1.1 and cleartext HTTP/2, sets `TCP_NODELAY`, and gives each request
/// `ConnectInfo<SocketAddr>`. It drops clients that stop sending or reading, and never limits
/// how long a reply lasts while its client reads it.
///
/// ```no_run
/// # async fn run(mcp: mcp_axum::Mcp) -> std::io::Result<()> {
/// let app = axum::Router::new().merge(mcp.router());
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
/// mcp_axum::serve(listener, app, &mcp).await
/// # }
/// ```
///
/// # Errors
///
/// If a timeout other than `shutdown_timeout` is zero, or the signal handlers cannot be installed.
pub fn serve(listener: TcpListener, app: Router, mcp: &Mcp) -> Serve {
    Serve {
        listener,
        app,
        mcp: mcp.clone(),
        timeouts: Timeouts {
            header: Duration::from_secs(5),
            idle: Duration::from_secs(620),
            stall: Duration::from_secs(30),
            shutdown: Duration::from_secs(10),
        },
        connections: None,
        signal: None,
    }
}

/// The server that [`serve`] returns. It runs when awaited, and dropping that future closes
/// every connection.
///
/// It refuses headers over 128 KiB, and takes 200 requests at once on one HTTP/2 connection. After
/// refusing an upload it reads on for up to 5 s, so that the client sees the refusal and not a reset.
///
/// An upgraded HTTP/1.1 connection, such as a WebSocket, has none of the timeouts, and shutdown does
/// not wait for it. A WebSocket over HTTP/2 keeps its connection open, and counts as a request.
///
/// During a shutdown a new MCP request on an open connection gets a 503 with `Retry-After`, and idle
/// connections close within 1 s. Any that outlast both `shutdown_timeout` and the drain plus 3 s are closed.
#[must_use = "the server runs only when awaited"]
pub struct Serve {
    listener: TcpListener,
    app: Router,
    mcp: Mcp,
    timeouts: Timeouts,
    connections: Option<usize>,
    signal: Option<BoxFuture<'static, ()>>,
}

#[derive(Debug, Clone, Copy)]
struct Timeouts {
    header: Duration,
    idle: Duration,
    stall: Duration,
    shutdown: Duration,
}

impl Serve {
    /// The time for a new connection to send a request's headers, and for a later HTTP/1 request
    /// to finish them once begun. 5 s.
    pub fn header_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.header = timeout;
        self
    }

    /// How long a connection is kept with no request. 620 s, which is above the pool times of
    /// common proxies: one that reuses a connection as it closes answers 502.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.idle = timeout;
        self
    }

    /// How long a client may take nothing of a reply that is waiting for it. 30 s.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.stall = timeout;
        self
    }

    /// How long a shutdown waits for the app's own requests. 10 s. MCP calls have the
    /// [`drain_time`](crate::Limits::drain_time) in any case.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.shutdown = timeout;
        self
    }

    /// The open connections past which the longest idle one is closed for each new one. Three
    /// quarters of the process's limit on open files, or all but 1,024, and at most 100,000.
    ///
    /// A connection that is serving a request is never closed for this, and none is refused.
    pub fn connections(mut self, cap: usize) -> Self {
        self.connections = Some(cap);
        self
    }

    /// Shuts down when `signal` completes, in place of SIGINT and SIGTERM.
    pub fn with_graceful_shutdown(
        mut self,
        signal: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        self.signal = Some(Box::pin(signal));
        self
    }
}

impl Timeouts {
    fn check(&self) -> io::Result<()> {
        let named = [
            ("header_timeout", self.header),
            ("idle_timeout", self.idle),
            ("stall_timeout", self.stall),
        ];
        match named.iter().find(|(_, timeout)| timeout.is_zero()) {
            Some((name, _)) => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("a `{name}` of zero would drop healthy clients; `Duration::MAX` is never"),
            )),
            None => Ok(()),
        }
    }
}

impl IntoFuture for Serve {
    type Output = io::Result<()>;
    type IntoFuture = BoxFuture<'static, io::Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            self.timeouts.check()?;
            let signal = self.signal.map_or_else(termination, Ok)?;
            let open = OpenConnections::new(self.connections);
            accept::run(
                self.listener,
                self.app,
                self.mcp,
                self.timeouts,
                open,
                signal,
            )
            .await;
            Ok(())
        })
    }
}

#[cfg(unix)]
fn termination() -> io::Result<BoxFuture<'static, ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(Box::pin(async move {
        crate::util::race::first(interrupt.recv(), terminate.recv()).await;
    }))
}

#[cfg(windows)]
fn termination() -> io::Result<BoxFuture<'static, ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_shutdown};

    let (mut interrupt, mut terminate) = (ctrl_c()?, ctrl_shutdown()?);
    Ok(Box::pin(async move {
        crate::util::race::first(interrupt.recv(), terminate.recv()).await;
    }))
}

impl fmt::Debug for Serve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve")
            .field("listener", &self.listener)
            .field("timeouts", &self.timeouts)
            .finish_non_exhaustive()
    }
}
