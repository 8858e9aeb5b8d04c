//! Mistakes in the settings.

use std::time::Duration;

use axum::extract::State;
use mcp_axum::store::MemoryStore;
use mcp_axum_signin::{Client, SignIn, Upstream};

use crate::support::*;

#[tokio::test]
async fn a_mistake_names_its_setting_and_the_fix() {
    let at = |origin| {
        SignIn::builder(origin)
            .user(async || "alice")
            .login_page("/login")
    };
    let upstream = |provider| base().upstream(provider, async |_| "alice");
    let plain = || {
        Upstream::oauth(
            "https://id.example/a",
            "http://id.example/t",
            "https://id.example/u",
        )
    };
    for (settings, words) in [
        (
            settings().store(MemoryStore::new()),
            "`store`: it is given twice",
        ),
        (at("http://app.example"), "`origin`: the URL must use https"),
        (
            at("https://app.example/mcp"),
            "give only https://app.example, and",
        ),
        (base(), "either `user` and `login_page`, or `upstream`"),
        (base().user(async || "alice"), "`login_page`"),
        (with_login(unchecked()), "`on_refresh`: it is required"),
        (
            unchecked().upstream(plain(), async |_| "alice"),
            "`on_refresh`: it is required",
        ),
        (
            upstream(plain()).upstream(plain(), async |_| "bob"),
            "`upstream`: it is given twice",
        ),
        (upstream(plain().id("a/b")), "`Upstream::id`"),
        (settings().company_sign_in(), "with `companies`"),
        (settings().user(async || "bob"), "`user`: it is given twice"),
        (
            settings().on_refresh(async |user| user),
            "`on_refresh`: it is given twice",
        ),
        (
            (settings().resource("https://app.example/a")).resource("https://app.example/b"),
            "`resource`: it is given twice",
        ),
        (
            (settings().document_hosts(["a.example"])).document_hosts(["b.example"]),
            "`document_hosts`: it is given twice",
        ),
        (
            settings().client(
                Client::new("a", "A", [CALLBACK])
                    .secret("old")
                    .secret("new"),
            ),
            "`secret` is given twice",
        ),
        (
            upstream(plain().client("id", "secret").scopes(["a"]).scopes(["b"])),
            "`Upstream::scopes`: it is given twice",
        ),
        (
            upstream(plain().client("id", "secret").client("id2", "secret")),
            "`Upstream::client`: it is given twice",
        ),
        (settings().login_page("login"), "`login_page`"),
        (
            settings().resource("https://app.example/mcp?a"),
            "`resource`",
        ),
        (settings().path("/{a}"), "`path`"),
        (settings().logout_page("logout"), "`logout_page`"),
        (
            upstream(plain()).logout_page("/logout"),
            "for the app's own login",
        ),
        (
            upstream(plain()).single_page_app(),
            "for the app's own login",
        ),
        (
            settings().stylesheet("https://cdn.example/a.css"),
            "a path on this site",
        ),
        (settings().rate_limit(0, 1), "`without_rate_limit`"),
        (settings().trust_proxy("proxy"), "`trust_proxy`"),
        (
            settings().scope("mcp-axum:write", "Write"),
            "the library's own",
        ),
        (settings().scope("read", "Again"), "read is declared twice"),
        (settings().scope("a b", "Two"), "is not one scope"),
        (settings().scope("a", " "), "describe a"),
        (settings().implies("root", ["read"]), "declare root"),
        (
            settings().client(Client::new("fixed", "Again", [CALLBACK])),
            "given twice",
        ),
        (
            settings().client(Client::new("a", "A", ["http://a.example"])),
            "must use https",
        ),
        (
            settings().client(Client::new("a", "A", [CALLBACK]).secret("")),
            "secret is empty",
        ),
        (
            settings().document_hosts(["https://a.example"]),
            "bare hosts",
        ),
        (settings().token_lifetime(Duration::MAX), "`token_lifetime`"),
        (
            settings().grant_idle_time(Duration::ZERO),
            "`grant_idle_time`",
        ),
        (upstream(plain()), "`Upstream::client`"),
        (upstream(plain().client("id", "secret")), "must use https"),
    ] {
        let built = settings.store(MemoryStore::new()).build().await;
        let error = built.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = at(ORIGIN).build().await.unwrap_err().to_string();
    assert!(error.contains("`store`: give one"), "{error}");
}

#[tokio::test]
async fn the_login_can_use_the_apps_state_and_times_can_be_endless() {
    let settings = base()
        .user_with_state("carol", async |State(name): State<&'static str>| name)
        .login_page("/login")
        .grant_lifetime(Duration::MAX)
        .grant_idle_time(Duration::MAX)
        .key_lifetime(Duration::MAX);
    let app = App::with(settings).await;
    assert_eq!(
        app.verify(&app.connect("", &[]).await)
            .await
            .unwrap()
            .subject(),
        "carol"
    );
}
