//! The connections of `serve`: their timeouts, and what the app can do with them.

use std::io::IoSlice;
use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::routing::get;
use http::StatusCode;
use hyper_util::rt::TokioIo;
use mcp_axum::Limits;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

use crate::support::socket::{VERSIONS, Version, in_time, read_to_close, until, wire};
use crate::support::*;

#[tokio::test]
async fn a_connection_that_does_not_finish_its_first_headers_is_closed() {
    let listening = Server::new()
        .serve(|serve| serve.header_timeout(millis(300)))
        .await;
    for sent in ["", "POST /mcp HTTP/1.1\r\nHost: loc", "PRI * HTTP/2.0\r\n"] {
        let (start, mut stream) = (Instant::now(), listening.connect().await);
        stream.write_all(sent.as_bytes()).await.unwrap();

        assert_eq!(read_to_close(&mut stream).await, "");
        assert!(start.elapsed() >= millis(300));
    }
}

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const EMPTY_SETTINGS: &[u8] = &[0, 0, 0, 4, 0, 0, 0, 0, 0];
const SETTINGS_ACKNOWLEDGED: &[u8] = &[0, 0, 0, 4, 1, 0, 0, 0, 0];

#[tokio::test]
async fn http2_begins_however_its_first_bytes_are_split() {
    let listening = Server::new().serve(|serve| serve).await;
    let opening = [HTTP2_PREFACE, EMPTY_SETTINGS].concat();
    for at in 0..opening.len() {
        let mut stream = listening.connect().await;
        stream.write_all(&opening[..at]).await.unwrap();
        tokio::time::sleep(millis(5)).await;
        stream.write_all(&opening[at..]).await.unwrap();

        let mut received = Vec::new();
        while !received.windows(9).any(|it| it == SETTINGS_ACKNOWLEDGED) {
            let read = in_time(stream.read_buf(&mut received)).await.unwrap();
            assert!(read > 0, "split at {at}: {received:?}");
        }
    }
}

#[tokio::test]
async fn an_http1_request_that_begins_like_http2_loses_no_byte() {
    let listening = Server::new().serve(|serve| serve).await;
    let (request, mut stream) = (wire(&echo("a")), listening.connect().await);
    stream.write_all(&request.as_bytes()[..1]).await.unwrap();
    tokio::time::sleep(millis(20)).await;
    stream.write_all(&request.as_bytes()[1..]).await.unwrap();

    let mut status = [0; 12];
    in_time(stream.read_exact(&mut status)).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
}

#[tokio::test]
async fn a_reply_arrives_whole_whether_or_not_it_is_gathered() {
    let listening = Server::new().serve(|serve| serve).await;
    let mut stream = listening.connect().await;
    for size in (1500..2100).chain([1 << 20]) {
        let text = format!("<{}>", "x".repeat(size));
        let request = wire(&echo(&text));
        stream.write_all(request.as_bytes()).await.unwrap();

        let mut received = Vec::new();
        let reply: serde_json::Value = loop {
            assert!(in_time(stream.read_buf(&mut received)).await.unwrap() > 0);
            let parts = str::from_utf8(&received).unwrap().split_once("\r\n\r\n");
            if let Some(Ok(reply)) = parts.map(|(_, body)| serde_json::from_str(body)) {
                break reply;
            }
        };
        assert!(received.starts_with(b"HTTP/1.1 200"), "{size}");
        assert!(reply["result"]["content"][0]["text"] == text, "{size}");
    }
}

#[tokio::test]
async fn a_connection_that_has_had_a_request_cannot_become_http2() {
    let listening = Server::new().serve(|serve| serve).await;
    let mut stream = listening.connect().await;
    let sent = [wire(&echo("a")).as_bytes(), HTTP2_PREFACE, EMPTY_SETTINGS].concat();
    stream.write_all(&sent).await.unwrap();

    let received = read_to_close(&mut stream).await;
    assert!(received.starts_with("HTTP/1.1 200") && !received.contains('\0'));
}

#[tokio::test]
async fn headers_that_trickle_on_a_kept_connection_meet_the_header_timeout() {
    let listening = Server::new()
        .serve(|serve| serve.header_timeout(secs(1)))
        .await;
    let mut stream = listening.start(echo("a")).await;
    assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);

    // Being idle for longer than the header timeout is no fault.
    tokio::time::sleep(secs(2)).await;
    stream.write_all(wire(&echo("a")).as_bytes()).await.unwrap();
    assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);

    stream.write_all(b"GET /").await.unwrap();
    in_time(async {
        while stream.write_all(b"a").await.is_ok() {
            tokio::time::sleep(millis(100)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn only_a_connection_with_no_request_meets_the_idle_timeout() {
    let listening = Server::new()
        .serve(|serve| {
            serve
                .idle_timeout(millis(300))
                .stall_timeout(millis(300))
                .header_timeout(secs(1))
        })
        .await;
    for version in VERSIONS {
        for call in [sleep(millis(1200)), report_then_sleep(millis(1200))] {
            let mut client = listening.client(version).await;

            client.ask(call).await.assert_result();
            in_time(&mut client.closed).await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn a_disconnect_stops_the_handler_before_and_after_the_headers() {
    let server = Server::with(builder().stream_after(secs(200)).keep_alive(secs(200)));
    let listening = server.serve(|serve| serve).await;
    for version in VERSIONS {
        for call in [sleep(secs(200)), report_then_sleep(secs(200))] {
            let mut client = listening.client(version).await;
            let asking = tokio::spawn(async move { client.ask(call).await });
            until(|| server.running.count() == 1).await;

            asking.abort();
            until(|| server.running.count() == 0).await;
        }
    }
}

#[tokio::test]
async fn all_connections_share_the_quotas() {
    let listening = Server::limited(Limits::default().calls(1))
        .serve(|serve| serve)
        .await;
    let mut holder = listening.client(VERSIONS[0]).await;
    let _open = holder.send(report_then_sleep(secs(200)).request()).await;
    for version in VERSIONS {
        listening
            .client(version)
            .await
            .ask(echo("a"))
            .await
            .assert_limit(503, "calls");
    }
}

#[tokio::test]
async fn headers_may_take_128_kib() {
    let listening = Server::new().serve(|serve| serve).await;
    let padded = |length| echo("a").header("cookie", &"a".repeat(length));
    for version in VERSIONS {
        listening
            .client(version)
            .await
            .ask(padded(60 * KIB))
            .await
            .assert_result();
    }

    let reply = read_to_close(&mut listening.start(padded(300 * KIB)).await).await;
    assert!(reply.starts_with("HTTP/1.1 431"), "{reply}");
}

#[tokio::test]
async fn the_app_gets_the_peers_address() {
    let mut server = Server::new();
    let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.ip().to_string();
    server.app = server.app.route("/peer", get(peer));
    let listening = server.serve(|serve| serve).await;
    for version in VERSIONS {
        let request = Request::get("/peer").body(Body::empty()).unwrap();
        let mut client = listening.client(version).await;

        assert_eq!(client.send(request).await.next().await, Some("127.0.0.1"));
    }
}

#[tokio::test]
async fn an_upgraded_connection_has_no_timeouts_and_does_not_hold_the_shutdown() {
    async fn upgrade(request: Request) -> StatusCode {
        tokio::spawn(async {
            let upgraded = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            let (mut input, mut output) = tokio::io::split(upgraded);
            tokio::io::copy(&mut input, &mut output).await
        });
        StatusCode::SWITCHING_PROTOCOLS
    }
    let mut server = Server::new();
    server.app = server.app.route("/echo", get(upgrade));
    let listening = server
        .serve(|serve| serve.idle_timeout(millis(50)).shutdown_timeout(secs(200)))
        .await;
    let mut stream = listening.connect().await;
    let request =
        b"GET /echo HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n";
    stream.write_all(request).await.unwrap();
    assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);

    tokio::time::sleep(secs(1)).await;
    listening.signal.cancel();
    listening.stopped().await;

    stream.write_u8(42).await.unwrap();
    assert_eq!(in_time(stream.read_u8()).await.unwrap(), 42);
}

#[tokio::test]
async fn a_websocket_over_http2_keeps_its_connection_from_being_idle() {
    async fn websocket(request: Request) {
        let protocol = request.extensions().get::<hyper::ext::Protocol>();
        assert_eq!(protocol.unwrap().as_str(), "websocket");
        tokio::spawn(async {
            let upgraded = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            let (mut input, mut output) = tokio::io::split(upgraded);
            tokio::io::copy(&mut input, &mut output).await
        });
    }
    let mut server = Server::new();
    server.app = server.app.route("/echo", axum::routing::any(websocket));
    let listening = server
        .serve(|serve| serve.idle_timeout(millis(300)).stall_timeout(millis(300)))
        .await;
    let mut client = listening.client(Version::Http2).await;
    let mut socket = client.websocket("/echo").await;

    tokio::time::sleep(millis(1500)).await;
    socket.write_u8(42).await.unwrap();
    assert_eq!(in_time(socket.read_u8()).await.unwrap(), 42);
    client.ask(echo("a")).await.assert_result();

    drop(socket);
    in_time(&mut client.closed).await.unwrap().unwrap();
}

#[tokio::test]
async fn an_upgraded_connection_writes_more_slices_than_the_kernel_takes_at_once() {
    async fn upgrade(request: Request) -> StatusCode {
        tokio::spawn(async {
            let mut upgraded = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            let mut parts = &mut [IoSlice::new(b"ab"); 3000][..];
            while !parts.is_empty() {
                let written = upgraded.write_vectored(parts).await.unwrap();
                IoSlice::advance_slices(&mut parts, written);
            }
        });
        StatusCode::SWITCHING_PROTOCOLS
    }
    let mut server = Server::new();
    server.app = server.app.route("/many", get(upgrade));
    let listening = server.serve(|serve| serve).await;
    let mut stream = listening.connect().await;
    let request =
        b"GET /many HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\nupgrade: many\r\n\r\n";
    stream.write_all(request).await.unwrap();

    let received = read_to_close(&mut stream).await;
    let (_, sent) = received.split_once("\r\n\r\n").unwrap();
    assert_eq!(sent, "ab".repeat(3000));
}

#[tokio::test]
async fn a_timeout_of_zero_is_an_error_and_the_largest_is_never() {
    let server = Server::new();
    let refused = server.serve(|serve| serve.stall_timeout(secs(0))).await;
    assert!(
        refused
            .task
            .await
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("stall_timeout")
    );

    let never = std::time::Duration::MAX;
    let listening = server
        .serve(|serve| {
            serve
                .header_timeout(never)
                .idle_timeout(never)
                .stall_timeout(never)
                .shutdown_timeout(never)
        })
        .await;
    for version in VERSIONS {
        listening
            .client(version)
            .await
            .ask(echo(&"a".repeat(MIB)))
            .await
            .assert_result();
    }
    listening.signal.cancel();
    listening.stopped().await;
}
