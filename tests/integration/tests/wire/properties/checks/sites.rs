//! Hosts and origins, judged against the URL parser that follows browsers.

use axum::Router;
use axum::routing::post;
use http::Method;
use mcp_axum::layer::OriginLayer;
use url::Url;

use super::send;
use crate::support::Ask;

pub(crate) fn app() -> Router {
    let layer = OriginLayer::new().allow_host("api.example").unwrap();
    Router::new().route(
        "/",
        post(async || ()).layer(layer.allow_origin("https://app.example").unwrap()),
    )
}

fn host_of(url: &Url) -> &str {
    let host = url.host_str().unwrap();
    host.strip_suffix('.').unwrap_or(host)
}

/// A host that passes is one that was allowed. Says whether it passed.
pub(crate) async fn check_host(app: &Router, host: &str) -> bool {
    let status = send(app, &Ask::new(Method::POST, "/").header("host", host))
        .await
        .status;
    if status != 403 {
        let url = Url::parse(&format!("http://{}", host.trim())).unwrap();
        let is_loopback = host_of(&url)
            .parse()
            .is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback());
        assert!(
            is_loopback || ["api.example", "localhost", "[::1]"].contains(&host_of(&url)),
            "{host}"
        );
    }
    status != 403
}

/// An origin that passes is the allowed one or the server's own, and only the first gets CORS.
/// Says whether it passed.
pub(crate) async fn check_origin(app: &Router, origin: &str) -> bool {
    let ask = Ask::new(Method::POST, "/")
        .header("host", "api.example")
        .header("origin", origin);
    let reply = send(app, &ask).await;
    let shared = reply.headers.contains_key("access-control-allow-origin");
    if reply.status == 403 {
        assert!(!shared, "{origin}");
        return false;
    }
    let url = Url::parse(origin.trim()).unwrap();
    let allowed = url.scheme() == "https" && host_of(&url) == "app.example";
    assert!(
        url.port().is_none() && (allowed || host_of(&url) == "api.example"),
        "{origin}"
    );
    assert_eq!(shared, allowed, "{origin}");
    true
}
