use mcp_axum::{Mcp, McpRouter};
use mcp_axum_legacy::{Legacy, Revision, SessionLimits};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::support::*;

#[test]
fn a_mistake_names_its_setting_and_its_fix() {
    for (legacy, words) in [
        (Legacy::new([]), "Legacy::v2025()"),
        (Legacy::new([Revision::V2024_11_05]), ".http_sse()"),
        (
            Legacy::new([Revision::V2026_07_28]),
            "not an older revision",
        ),
        (Legacy::v2025().path("/{team}"), "plain path"),
        (
            Legacy::v2025().http_sse_at("/mcp", "/message"),
            "two routes",
        ),
        (
            Legacy::v2025().limits(SessionLimits::default().batch_size(0)),
            "`batch_size`",
        ),
        (
            Legacy::v2025().sunset("soon", "2027-06-30"),
            "`soon` must be a date",
        ),
        (
            Legacy::v2025().sunset("1969-01-01", "2027-06-30"),
            "must be a date",
        ),
        (
            Legacy::v2025().sunset("2027-06-30", "2027-01-01"),
            "before the deprecation",
        ),
    ] {
        let error = Mcp::builder("a", "1")
            .legacy(legacy)
            .build(McpRouter::new())
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_sunset_is_announced_to_older_clients_only() {
    let legacy = Legacy::v2025()
        .http_sse()
        .sunset("2027-01-01", "2027-06-30T14:00:00+02:00");
    let session = Server::of(legacy).session(JUNE).await;
    for reply in [
        session.post(greeting(JUNE)).await,
        session.get().await,
        session.at("/sse").get().await,
        session.at("/message").post(cancel(1)).await,
    ] {
        assert_eq!(reply.header("deprecation"), Some("@1798761600"));
        assert_eq!(
            reply.header("sunset"),
            Some("Wed, 30 Jun 2027 12:00:00 GMT")
        );
    }
    assert_eq!(session.modern("tools/list").await.header("sunset"), None);
    assert_eq!(
        Server::new()
            .client()
            .post(greeting(JUNE))
            .await
            .header("sunset"),
        None
    );
}

#[tokio::test(start_paused = true)]
async fn use_is_counted_by_revision() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let server = Server::new();
    let session = server.session(JUNE).await;
    session.ping().await;
    session.call("caller").await;
    session.modern("tools/list").await;
    server.client().connect_as(OLDEST).await;

    let page = recorder.handle().render();
    for (metric, revision, count) in [
        ("requests", JUNE, 3),
        ("requests", OLDEST, 2),
        ("requests", "2026-07-28", 1),
        ("sessions", JUNE, 1),
    ] {
        let line = format!("{{mcp_protocol_version=\"{revision}\"}} {count}");
        let name = format!("mcp_server_{metric}");
        assert!(
            page.lines()
                .any(|one| one.starts_with(&name) && one.ends_with(&line)),
            "{line} in {page}"
        );
    }
}
