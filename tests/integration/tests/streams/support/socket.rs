//! A server on a loopback port, and clients that show what happens to their connection.

use std::fmt::Write;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use http::Request;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_axum::Serve;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Call, Reply, Server, millis, secs};

/// Far longer than anything here takes on a busy machine.
const PATIENCE: Duration = secs(60);

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .expect("it ends in time")
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    in_time(async {
        while !condition() {
            tokio::time::sleep(millis(10)).await;
        }
    })
    .await;
}

pub(crate) struct Listening {
    pub(crate) address: SocketAddr,
    pub(crate) signal: CancellationToken,
    pub(crate) task: JoinHandle<io::Result<()>>,
}

impl Server {
    pub(crate) async fn serve(&self, configure: impl FnOnce(Serve) -> Serve) -> Listening {
        let (listener, address, signal) = bind().await;
        let serve = mcp_axum::serve(listener, self.app.clone(), &self.mcp)
            .with_graceful_shutdown(signal.clone().cancelled_owned());
        Listening {
            address,
            signal,
            task: tokio::spawn(configure(serve).into_future()),
        }
    }

    pub(crate) async fn serve_with_axum(&self) -> Listening {
        let (listener, address, signal) = bind().await;
        let (mcp, signalled) = (self.mcp.clone(), signal.clone());
        let serve = axum::serve(listener, self.app.clone()).with_graceful_shutdown(async move {
            signalled.cancelled().await;
            mcp.shutdown().await;
        });
        Listening {
            address,
            signal,
            task: tokio::spawn(serve.into_future()),
        }
    }
}

async fn bind() -> (TcpListener, SocketAddr, CancellationToken) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address, CancellationToken::new())
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Version {
    Http1,
    Http2,
}

pub(crate) const VERSIONS: [Version; 2] = [Version::Http1, Version::Http2];

impl Listening {
    /// With a small receive buffer, so that a client that does not read soon holds the server up.
    pub(crate) async fn connect(&self) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(64 * 1024).unwrap();
        socket.connect(self.address).await.unwrap()
    }

    pub(crate) async fn start(&self, call: Call) -> TcpStream {
        let mut stream = self.connect().await;
        stream.write_all(wire(&call).as_bytes()).await.unwrap();
        stream
    }

    pub(crate) async fn client(&self, version: Version) -> Client {
        let io = TokioIo::new(self.connect().await);
        match version {
            Version::Http1 => {
                let (sender, connection) = http1::handshake(io).await.unwrap();
                Client {
                    sender: Sender::Http1(sender),
                    closed: tokio::spawn(connection),
                }
            }
            Version::Http2 => {
                let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                    .initial_stream_window_size(64 * 1024)
                    .handshake(io)
                    .await
                    .unwrap();
                Client {
                    sender: Sender::Http2(sender),
                    closed: tokio::spawn(connection),
                }
            }
        }
    }

    pub(crate) async fn stopped(self) {
        in_time(self.task).await.unwrap().unwrap();
    }
}

pub(crate) struct Client {
    sender: Sender,
    pub(crate) closed: JoinHandle<hyper::Result<()>>,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Client {
    /// Opens a WebSocket on an HTTP/2 connection, as RFC 8441 has it.
    pub(crate) async fn websocket(&mut self, path: &str) -> TokioIo<hyper::upgrade::Upgraded> {
        let Sender::Http2(sender) = &mut self.sender else {
            panic!("this needs HTTP/2")
        };
        let request = Request::connect(format!("http://localhost{path}"))
            .extension(hyper::ext::Protocol::from_static("websocket"))
            .header("sec-websocket-version", "13");
        let sending = sender.send_request(request.body(Body::empty()).unwrap());
        let response = in_time(sending).await.unwrap();
        assert_eq!(response.status(), 200);
        TokioIo::new(hyper::upgrade::on(response).await.unwrap())
    }

    pub(crate) async fn send(&mut self, mut request: Request<Body>) -> Reply {
        let sent = Instant::now();
        let response = match &mut self.sender {
            Sender::Http1(sender) => {
                sender.ready().await.unwrap();
                in_time(sender.send_request(request)).await
            }
            Sender::Http2(sender) => {
                *request.uri_mut() = format!("http://localhost{}", request.uri())
                    .parse()
                    .unwrap();
                in_time(sender.send_request(request)).await
            }
        };
        Reply::new(response.unwrap().map(Body::new), sent)
    }

    pub(crate) async fn ask(&mut self, call: Call) -> Reply {
        in_time(self.send(call.request()).await.finish()).await
    }
}

/// The call as an HTTP/1.1 request.
pub(crate) fn wire(call: &Call) -> String {
    let (mut text, body) = ("POST /mcp HTTP/1.1\r\n".to_owned(), call.text());
    for (name, value) in &call.headers {
        write!(text, "{name}: {}\r\n", value.to_str().unwrap()).unwrap();
    }
    format!("{text}content-length: {}\r\n\r\n{body}", body.len())
}

pub(crate) async fn read_to_close(stream: &mut TcpStream) -> String {
    let mut text = String::new();
    in_time(stream.read_to_string(&mut text)).await.unwrap();
    text
}
