//! The same for the older revisions, whose requests are parsed and written again on their way.

use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};

use super::dispatch::{Seen, Watched, from_body, is_read_as, mirrors};
use super::send;
use crate::support::{Ask, rpc};

/// A session of 2025-03-26, which has batches.
pub(crate) struct Session {
    watched: Watched,
    id: String,
}

impl Session {
    pub(crate) async fn start() -> Self {
        let seen = Seen::default();
        let (builder, router) = Watched::parts(&seen);
        let app = builder
            .legacy(Legacy::v2025())
            .build(router)
            .unwrap()
            .router();
        let client = json!({"name": "old", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client});
        let ask = rpc("initialize", json!({})).edit(|message| message["params"] = params);
        let reply = send(&app, &ask.without("mcp-protocol-version")).await;
        assert_eq!(reply.result()["protocolVersion"], "2025-03-26");
        Self {
            watched: Watched { app, seen },
            id: reply.header("mcp-session-id").to_owned(),
        }
    }

    /// Gives the number of handlers that ran.
    pub(crate) async fn check(&self, ask: Ask) -> usize {
        let ask = ask.header("mcp-session-id", &self.id);
        let views = self.watched.views(&ask).await;
        let of = |party| {
            let views = views.iter().filter(|(by, _)| *by == party);
            views.map(|(_, view)| view.clone()).collect::<Vec<_>>()
        };
        let asked: Result<Vec<_>, _> = serde_json::from_slice(&ask.body).map(|body| match body {
            Value::Array(entries) => entries.iter().map(from_body).collect(),
            message => vec![from_body(&message)],
        });
        let handled = of("handler");
        for view in &handled {
            let times = |views: &[Value]| views.iter().filter(|other| *other == view).count();
            assert_eq!(times(&of("operation")), times(&handled), "{views:?}");
            if let Ok(asked) = &asked {
                let fitting = asked.iter().filter(|sent| is_read_as(sent, view));
                assert!(fitting.count() >= times(&handled), "{asked:?} {views:?}");
            }
            // These revisions need no mirrored headers, but a gateway may believe any that it sees.
            for (sent, part) in mirrors(&ask, view) {
                assert!(sent.iter().all(|sent| sent == part), "{sent:?} {view}");
            }
        }
        handled.len()
    }
}
