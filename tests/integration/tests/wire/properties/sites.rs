//! Only the allowed hosts and origins pass.

use axum::Router;
use axum::routing::post;
use http::Method;
use mcp_axum::layer::OriginLayer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::checks::send;
use super::checks::sites::{app, check_host, check_origin};
use super::{Reach, for_all};
use crate::support::Ask;

/// Allowed names with text around them that has fooled other parsers.
fn authority() -> impl Strategy<Value = String> {
    let names = [
        "api.example",
        "app.example",
        "APP.Example",
        "localhost",
        "127.0.0.1",
        "[::1]",
    ];
    let noise = [
        "evil.example",
        "x",
        ".",
        ":",
        ":443",
        ":8080",
        ":+443",
        "@",
        "/",
        "\\",
        "#",
        "?",
        "%2e",
        "%00",
        " ",
        ",",
        "[",
        "]",
        "-",
        "0",
        "é",
        "。",
    ];
    let noise = || vec(select(noise.to_vec()), 0..3);
    (
        prop_oneof![Just(Vec::new()), noise()],
        select(names.to_vec()),
        noise(),
    )
        .prop_map(|(before, name, after)| {
            [before.concat(), name.to_owned(), after.concat()].concat()
        })
}

#[test]
fn a_host_that_passes_is_one_that_was_allowed() {
    let (app, reach) = (app(), Reach::default());
    for_all(vec(authority(), 8), async |hosts| {
        for host in hosts {
            reach.note(check_host(&app, &host).await);
        }
    });
    reach.assert_both_ways();
}

#[test]
fn an_origin_that_passes_is_the_allowed_one_or_the_servers_own() {
    let (app, reach) = (app(), Reach::default());
    let schemes = select(
        &[
            "https://", "http://", "HTTPS://", "ftp://", "https:", "//", "",
        ][..],
    );
    let schemes = prop_oneof![2 => Just("https://"), 1 => schemes];
    let hosts = prop_oneof![1 => Just("app.example".to_owned()), 9 => authority()];
    for_all(vec((schemes, hosts), 8), async |origins| {
        for (scheme, authority) in origins {
            reach.note(check_origin(&app, &format!("{scheme}{authority}")).await);
        }
    });
    reach.assert_both_ways();
}

#[test]
fn any_allowed_host_passes_in_any_case_and_on_any_port() {
    for_all(
        ("[a-z][a-z0-9-]{0,8}(\\.[a-z]{1,5}){1,3}", any::<u16>()),
        async |(host, port)| {
            let layer = OriginLayer::new().allow_host(&host).unwrap();
            let app = Router::new().route("/", post(async || ()).layer(layer));
            let sent = format!("{}:{port}", host.to_uppercase());
            assert_eq!(
                send(&app, &Ask::new(Method::POST, "/").header("host", &sent))
                    .await
                    .status,
                200
            );
        },
    );
}
