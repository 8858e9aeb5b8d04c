//! Connections, with a stand-in resolver that gives only the address of the test's own server.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};

use crate::reach::NOT_PUBLIC;
use crate::{Client, Error, Reach};

const PATIENT: Duration = Duration::from_secs(60);

struct Scene {
    client: Client,
    port: u16,
    lookups: Arc<AtomicUsize>,
    connections: Arc<AtomicUsize>,
}

impl Scene {
    async fn new(reach: Reach, timeout: Duration) -> Self {
        let piece = || Ok::<_, Infallible>("0123456789");
        let endless = async move || Body::from_stream(stream::repeat_with(piece));
        let stalled =
            async move || Body::from_stream(stream::iter([piece()]).chain(stream::pending()));
        let app = Router::new()
            .route("/full", get(async || "x".repeat(100)))
            .route("/moved", get(async || Redirect::temporary("/full")))
            .route("/endless", get(endless))
            .route("/stalled", get(stalled))
            .route(
                "/echo",
                post(async |headers: HeaderMap, body: String| {
                    format!("{:?} {body}", headers["x-note"])
                }),
            );
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (lookups, connections) = <(Arc<AtomicUsize>, Arc<AtomicUsize>)>::default();
        let (looked_up, accepted) = (lookups.clone(), connections.clone());
        let listener = listener.tap_io(move |_| _ = accepted.fetch_add(1, SeqCst));
        tokio::spawn(axum::serve(listener, app).into_future());

        let mut client = Client::new(reach, timeout, 100);
        client.lookup = Arc::new(move |_| {
            looked_up.fetch_add(1, SeqCst);
            Box::pin(async move { Ok(vec![SocketAddr::new(address.ip(), 0)]) })
        });
        Self {
            client,
            port: address.port(),
            lookups,
            connections,
        }
    }

    async fn get(&self, site: &str, path: &str) -> Result<http::Response<Vec<u8>>, Error> {
        let url = format!("{site}:{}{path}", self.port);
        self.client.get(&url, HeaderMap::new()).await
    }
}

#[tokio::test]
async fn a_name_that_resolves_to_loopback_gets_no_connection() {
    let scene = Scene::new(Reach::Public, PATIENT).await;
    for site in [
        "https://client.test",
        "https://localhost",
        "https://127.0.0.1",
    ] {
        assert_eq!(scene.get(site, "/full").await.unwrap_err(), NOT_PUBLIC);
    }
    assert_eq!(scene.lookups.load(SeqCst), 2);
    assert_eq!(scene.connections.load(SeqCst), 0);
}

#[tokio::test]
async fn each_connection_has_exactly_one_lookup() {
    let scene = Scene::new(Reach::PublicAndLoopback, PATIENT).await;
    for count in 1..=3 {
        let reply = scene.get("http://localhost", "/full").await.unwrap();
        assert_eq!(reply.body().len(), 100);
        assert_eq!(scene.lookups.load(SeqCst), count);
        assert_eq!(scene.connections.load(SeqCst), count);
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let scene = Scene::new(Reach::PublicAndLoopback, PATIENT).await;
    let reply = scene.get("http://localhost", "/moved").await.unwrap();
    assert_eq!(reply.status(), StatusCode::TEMPORARY_REDIRECT);
    assert_eq!(scene.connections.load(SeqCst), 1);
}

#[tokio::test]
async fn size_and_time_are_bounded() {
    let scene = Scene::new(Reach::PublicAndLoopback, PATIENT).await;
    let endless = scene.get("http://localhost", "/endless").await;
    assert_eq!(endless.unwrap_err(), Error::TooLarge(100));

    let scene = Scene::new(Reach::PublicAndLoopback, Duration::from_millis(200)).await;
    let stalled = scene.get("http://localhost", "/stalled").await;
    assert_eq!(stalled.unwrap_err(), Error::TimedOut);
}

#[tokio::test]
async fn a_post_carries_its_headers_and_body() {
    let scene = Scene::new(Reach::PublicAndLoopback, PATIENT).await;
    let headers = HeaderMap::from_iter([("x-note".parse().unwrap(), "a".parse().unwrap())]);
    let url = format!("http://127.0.0.1:{}/echo", scene.port);
    let reply = scene.client.post(&url, headers, b"b".into()).await.unwrap();
    assert_eq!(reply.body(), br#""a" b"#);
}
