//! Logging in at a provider, which the test plays.

use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use mcp_axum_signin::{Account, Upstream, User};
use serde_json::{Value, json};

use crate::own_pages::with_console;
use crate::support::*;

const UPSTREAM_TOKEN: &str = "the-providers-access-token";

struct Scene {
    app: App,
    host: Host,
    store: Watched,
}

impl Scene {
    async fn openid() -> Self {
        let host = Host::start().await;
        let metadata = json!({"issuer": host.origin, "authorization_endpoint": host.url("/auth"),
            "token_endpoint": host.url("/token"), "userinfo_endpoint": host.url("/me"),
            "authorization_response_iss_parameter_supported": true});
        host.reply("/.well-known/openid-configuration", 200, &[], metadata);
        host.reply(
            "/me",
            200,
            &[],
            json!({"sub": "u1", "email": "alice@acme.example"}),
        );
        Self::with(Upstream::openid(&host.origin), host).await
    }

    async fn with(provider: Upstream, host: Host) -> Self {
        let (provider, store) = (
            provider.client("app", "s:t").name("Acme ID"),
            Watched::default(),
        );
        let settings = base().upstream(provider, async |account: Account| {
            assert_eq!(account.access_token(), UPSTREAM_TOKEN);
            Some(User::new(account.subject()).with_name(account.claim("email").as_str()?))
        });
        Self {
            app: App::on(store.clone(), settings).await,
            host,
            store,
        }
    }

    /// The redirect to the provider, which is then ready with an ID token that has these changes.
    async fn leave(&self, changes: Value) -> Reply {
        let page = self.app.authorize("", &[]).await.ok();
        assert!(
            page.body.contains("Continue with Acme ID") && page.body.contains("client.example")
        );
        self.expect(self.app.answer(&page, "allow", &[]).await, &changes)
    }

    fn expect(&self, away: Reply, changes: &Value) -> Reply {
        let mut claims = json!({"iss": self.host.origin, "aud": "app", "sub": "u1",
            "exp": UNIX_EPOCH.elapsed().unwrap().as_secs() + 600, "nonce": query(away.header("location")).get("nonce")});
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let parts = [json!({"alg": "RS256"}), claims].map(|part| BASE64.encode(part.to_string()));
        let tokens = json!({"access_token": UPSTREAM_TOKEN, "id_token": parts.join(".") + ".AA"});
        self.host.reply("/token", 200, &[], tokens);
        away
    }

    /// `browser` is the reply whose cookie the browser has.
    async fn come_back(&self, browser: &Reply, changes: Pairs<'_>) -> Reply {
        let cookie = browser.header("set-cookie").split(';').next().unwrap();
        let reply = [
            ("code", "c"),
            ("state", &*browser.sent("state")),
            ("iss", &self.host.origin),
        ];
        let uri = format!("/oauth/callback?{}", encode(&reply, changes));
        self.app.get(&uri, &format!("a=b; {cookie}")).await
    }

    async fn subject(&self, page: &Reply) -> String {
        let code = self.app.answer(page, "allow", &[]).await.sent("code");
        let tokens = self.app.redeem(&code, &[]).await;
        let who = self.app.verify(&tokens).await.unwrap();
        let seen = [
            &page.body,
            &tokens.body,
            &who.claims::<Value>().unwrap().to_string(),
        ];
        assert!(seen.iter().all(|text| !text.contains(UPSTREAM_TOKEN)));
        who.subject().to_owned()
    }
}

#[tokio::test]
async fn a_user_consents_before_and_after_the_provider_every_time() {
    let scene = Scene::openid().await;
    for round in 0..2 {
        let writes = scene.store.writes.lock().unwrap().len();
        let away = scene.leave(json!({})).await;
        assert_eq!(scene.store.writes.lock().unwrap().len(), writes);
        assert_eq!(away.sent("scope"), "openid email profile");
        let cookie = away.header("set-cookie");
        assert!(
            cookie.starts_with("__Host-") && cookie.ends_with("HttpOnly; SameSite=Lax; Secure")
        );

        let page = scene.come_back(&away, &[]).await.ok();
        assert!(page.body.contains("alice@acme.example") && page.body.contains("Fixed"));
        assert!(
            page.cookies()
                .ends_with(&cookie[..=cookie.find('=').unwrap()])
        );
        assert_eq!(scene.subject(&page).await, "u1");

        let (headers, form) = scene.host.requests("/token").remove(round);
        assert_eq!(headers["authorization"], "Basic YXBwOnMlM0F0");
        let verifier = &query(&format!("?{form}"))["code_verifier"];
        assert_eq!(
            BASE64.encode(digest(&SHA256, verifier.as_bytes())),
            away.sent("code_challenge")
        );
    }
}

#[tokio::test]
async fn a_login_cannot_be_begun_by_another_site_or_ended_in_another_browser() {
    let scene = Scene::openid().await;
    let page = scene.app.authorize("", &[]).await;
    let forged = scene
        .app
        .answer(&page, "allow", &[("sec-fetch-site", "cross-site")])
        .await;
    forged.assert_stops("another site");
    assert_eq!(
        scene.app.answer(&page, "deny", &[]).await.sent("error"),
        "access_denied"
    );

    let (mallorys, alices) = (scene.leave(json!({})).await, scene.leave(json!({})).await);
    for state in [&*mallorys.sent("state"), ""] {
        scene
            .come_back(&alices, &[("state", state)])
            .await
            .assert_stops("another browser");
    }
    assert!(scene.host.requests("/token").is_empty());
}

#[tokio::test]
async fn a_reply_that_is_not_the_providers_own_is_refused() {
    let scene = Scene::openid().await;
    let away = scene.leave(json!({})).await;
    for issuer in ["https://evil.example", ""] {
        scene
            .come_back(&away, &[("iss", issuer)])
            .await
            .assert_stops("not from the login provider");
    }
    let cancelled = scene
        .come_back(&away, &[("code", ""), ("error", "access_denied")])
        .await;
    assert_eq!(
        query(&cancelled.attribute("href"))["error"],
        "access_denied"
    );
    assert!(scene.host.requests("/token").is_empty());

    for wrong in [
        json!({"iss": "https://evil.example"}),
        json!({"aud": "another"}),
        json!({"aud": ["app", "another"]}),
        json!({"exp": 1}),
        json!({"nonce": "another"}),
        json!({"nonce": null}),
        json!({"sub": null, "id": "u1"}),
    ] {
        let away = scene.leave(wrong).await;
        scene
            .come_back(&away, &[])
            .await
            .assert_stops("could not be completed");
    }
    // The user info is about someone else, so the app sees no email and refuses.
    let away = scene.leave(json!({"sub": "u2"})).await;
    scene
        .come_back(&away, &[])
        .await
        .assert_stops("has no access");
}

#[tokio::test]
async fn a_plain_oauth_provider_is_asked_who_the_user_is() {
    let host = Host::start().await;
    host.reply(
        "/user",
        200,
        &[],
        json!({"id": 583231, "email": "octo@example.com"}),
    );
    let provider = Upstream::oauth(host.url("/auth"), host.url("/token"), host.url("/user"));
    let scene = Scene::with(provider.parameter("allow_signup", "false"), host).await;
    let away = scene.leave(json!({})).await;
    assert_eq!(away.sent("allow_signup"), "false");
    assert_eq!(
        scene
            .subject(&scene.come_back(&away, &[("iss", "")]).await)
            .await,
        "583231"
    );
    assert!(
        scene.host.requests("/token")[0]
            .1
            .ends_with("client_id=app&client_secret=s%3At")
    );
    assert_eq!(
        scene.host.requests("/user")[0].0["authorization"],
        format!("Bearer {UPSTREAM_TOKEN}")
    );

    scene.host.reply(
        "/token",
        200,
        &[],
        json!({"error": "bad_verification_code"}),
    );
    scene
        .come_back(&away, &[])
        .await
        .assert_stops("could not be completed");
}

#[tokio::test]
async fn cancelling_before_the_login_does_not_lead_to_a_strangers_site() {
    let Scene { app, .. } = Scene::openid().await;
    let client = app.register(json!({"redirect_uris": [CALLBACK]})).await;
    let page = app
        .authorize("", &[("client_id", &client.text("client_id"))])
        .await;
    let reply = app.answer(&page, "deny", &[]).await;
    reply.assert_stops("Go back to client.example");
    assert_eq!(query(&reply.attribute("href"))["error"], "access_denied");
}

#[tokio::test]
async fn the_provider_can_answer_with_a_form() {
    let scene = Scene::openid().await;
    for has_cookie in [true, false] {
        let away = scene.leave(json!({})).await;
        let cookie = away.header("set-cookie").split(';').next().unwrap();
        let form = [
            ("code", "c d"),
            ("state", &*away.sent("state")),
            ("iss", &scene.host.origin),
            ("user", "private"),
        ];
        let headers = [("cookie", if has_cookie { cookie } else { "" })];
        let post = (scene.app).send("POST", "/oauth/callback", &headers, encode(&form, &[]));
        let mut page = post.await;
        if !has_cookie {
            assert_eq!(page.sent("code"), "c d");
            let next = page.header("location");
            assert!(next.starts_with("/oauth/callback?") && !next.contains("private"));
            scene
                .app
                .get(next, "")
                .await
                .assert_stops("another browser");
            page = scene.app.get(next, cookie).await;
        }
        assert_eq!(scene.subject(&page.ok()).await, "u1");
    }
}

#[tokio::test]
async fn the_confirming_page_can_be_reloaded_in_its_own_browser() {
    let scene = Scene::openid().await;
    let away = scene.leave(json!({})).await;
    let page = scene.come_back(&away, &[]).await.ok();
    let url = format!("/oauth/callback?code=c&state={}", away.sent("state"));
    assert_eq!(scene.app.get(&url, &page.cookies()).await.body, page.body);
    scene
        .app
        .get(&url, "")
        .await
        .assert_stops("another browser");
    assert_eq!(scene.subject(&page).await, "u1");
    scene
        .app
        .get(&url, &page.cookies())
        .await
        .assert_says("is connected");
    assert_eq!(scene.host.requests("/token").len(), 1);

    let again = scene.app.get(&page.attribute("href"), "").await;
    assert_eq!(
        scene.app.answer(&again, "allow", &[]).await.sent("prompt"),
        "login"
    );
}

#[tokio::test]
async fn the_connected_apps_are_behind_the_providers_login() {
    let scene = Scene::openid().await;
    let page = scene.come_back(&scene.leave(json!({})).await, &[]).await;
    scene.subject(&page).await;
    let away = scene.expect(scene.app.get("/oauth/apps", "").await, &json!({}));
    let back = scene.come_back(&away, &[]).await;
    let url = back.header("location");
    // The link is of no use to someone whom the user sends it to, even before it has been opened.
    scene.app.get(url, "").await.assert_stops("another browser");
    let page = scene.app.get(url, &back.cookies()).await;
    page.assert_says("alice@acme.example");
    page.assert_says("Fixed");
}

#[tokio::test]
async fn the_apps_own_pages_are_behind_the_providers_login() {
    let mut scene = Scene::openid().await;
    scene.app = with_console(scene.app);
    let (app, wanted) = (&scene.app, "/console?page=log&tool=a%26b");
    let ours = app.get(wanted, "").await;
    let start = async |claims| scene.expect(app.get(ours.header("location"), "").await, &claims);

    // The app refuses this account, and the link lets the user choose another.
    let away = start(json!({"sub": "u2"})).await;
    let refused = scene.come_back(&away, &[]).await;
    refused.assert_stops("has no access");
    let again = app.get(&refused.attribute("href"), "").await;
    assert_eq!(again.sent("prompt"), "login");

    let back = scene.come_back(&start(json!({})).await, &[]).await;
    let first = back.cookies();
    let last = app.get(back.header("location"), &first).await;
    assert_eq!(last.header("location"), format!("{ORIGIN}{wanted}"));
    let cookies = format!("{first}; {}", last.cookies());
    assert_eq!(app.get(wanted, &cookies).await.ok().body, "u1");

    app.sign_in.disconnect_all(&User::new("u1")).await.unwrap();
    assert_eq!(app.get(wanted, &cookies).await.sent("to"), wanted);
}

#[tokio::test]
async fn the_page_before_the_provider_gives_no_second_answer() {
    let scene = Scene::openid().await;
    let app = &scene.app;
    for (answer, words) in [("allow", "already allowed"), ("deny", "You cancelled")] {
        let first = app.authorize("", &[]).await;
        let away = scene.expect(app.answer(&first, "allow", &[]).await, &json!({}));
        let confirming = scene.come_back(&away, &[]).await;
        let cookies = confirming.cookies();
        assert_eq!(app.answer(&confirming, answer, &[]).await.status, 303);
        for again in ["allow", "deny"] {
            app.answer(&first, again, &[("cookie", &cookies)])
                .await
                .assert_says(words);
        }
    }

    let request = [("nonce", "cancelled at once")];
    let first = app.authorize("", &request).await;
    let cookies = app.answer(&first, "deny", &[]).await.cookies();
    let double_click = app.answer(&first, "deny", &[("cookie", &cookies)]).await;
    assert_eq!(double_click.sent("error"), "access_denied");
    app.authorize(&cookies, &request)
        .await
        .assert_says("You cancelled");
    app.answer(&first, "allow", &[("cookie", &cookies)])
        .await
        .assert_says("You cancelled");
}
