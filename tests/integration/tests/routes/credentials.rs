//! Credentials in a route's reply do not reach the model.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use mcp_axum::route::{App, Parameter, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Error, Mcp, McpRouter};
use serde_json::{Value, json};

use crate::support::*;

const MARK: &str = "[credential withheld]";
const SIGNATURE: &str = "c2lnbmF0dXJlLW9m_dGhlLXRva2Vu-w";

fn jwt_with(header: &str) -> String {
    let [header, claims] = [header, r#"{"sub":"ada"}"#].map(|part| URL_SAFE_NO_PAD.encode(part));
    format!("{header}.{claims}.{SIGNATURE}")
}

fn jwt() -> String {
    jwt_with(r#"{"typ":"JWT","alg":"HS256"}"#)
}

fn answering(response: impl IntoResponse + Clone + Send + Sync + 'static) -> App {
    App::new(Router::new().fallback(async move || response))
}

fn typed(media_type: &'static str, text: impl Into<String>) -> App {
    answering(([("content-type", media_type)], text.into()))
}

fn json_app(text: impl ToString) -> App {
    typed("application/json", text.to_string())
}

async fn get(app: App) -> TestReply {
    client(app, Route::get("/")).call("t", json!({})).await
}

#[tokio::test]
async fn a_jwt_is_withheld_wherever_it_is_in_json() {
    let encrypted =
        URL_SAFE_NO_PAD.encode(r#"{"alg":"dir","enc":"A128GCM"}"#) + "..aXY.Y2lwaGVy.dGFn";
    for token in [
        jwt(),
        jwt_with("{\n  \"alg\": \"RS256\"\n}"),
        jwt_with("{ \"alg\" : \"none\" }").replace(SIGNATURE, ""),
        encrypted,
    ] {
        let reply = |token: &str| {
            json!({"user": {"token": token}, "list": [[format!("Use\n{token}, not x_{token}")]],
                token: 1.5, "inner": json!({"a": token}).to_string(), "next": format!("/a?key={token}&b=1")})
        };
        let got = get(json_app(reply(&token))).await;
        assert_eq!(got.structured(), &reply(MARK));
        assert_eq!(
            serde_json::from_str::<Value>(&got.text()).unwrap(),
            reply(MARK)
        );
    }
}

#[tokio::test]
async fn escapes_do_not_hide_a_jwt() {
    let escaped = |format: fn(u8) -> String| jwt().bytes().map(format).collect::<String>();
    for written in [
        escaped(|byte| format!("\\u{byte:04X}")),
        escaped(|byte| format!("\\\\u{byte:04x}")),
        escaped(|byte| format!("%{byte:02X}")),
        jwt().replace('.', "\\u002e"),
        jwt().replace('.', "%252E"),
        jwt().replace('.', "&#x2e;"),
    ] {
        let got = get(json_app(format!(
            r#"{{"a":"\u00e9\ud83d\ude00 {written}\n"}}"#
        )))
        .await;
        assert_eq!(got.structured()["a"], format!("é😀 {MARK}\n"), "{written}");
    }
}

#[tokio::test]
async fn a_jwt_is_withheld_from_every_other_kind_of_reply() {
    let (token, sentence) = (jwt(), format!("It is {}.", jwt()));
    let link = format!("/welcome#id_token={token}");
    for app in [
        typed("text/html", &sentence),
        typed("application/json", format!("{{oops {token}")),
        typed("application/x-ndjson", format!("{{}}\n\"{token}\"\n")),
        answering((StatusCode::CONFLICT, sentence.clone())),
        answering((StatusCode::UNAUTHORIZED, sentence.clone())),
        answering((StatusCode::TOO_MANY_REQUESTS, sentence.clone())),
        answering((StatusCode::BAD_REQUEST, "x".repeat(8100) + &token)),
        answering(Error::invalid(&sentence)),
        answering(Error::rpc(1, "No.").with_data(json!({"token": token}))),
        answering((StatusCode::CREATED, [("location", link.clone())])),
        answering(Redirect::to(&link)),
    ] {
        let message = get(app).await.message().to_string();
        assert!(
            message.contains(MARK) && !message.contains("eyJ"),
            "{message}"
        );
    }
    let blob = get(typed("application/jwt", token)).await;
    assert_eq!(
        blob.result()["content"][0]["resource"]["blob"],
        STANDARD.encode(MARK)
    );
}

#[tokio::test]
async fn paging_tokens_and_ids_stay() {
    let cursor = URL_SAFE_NO_PAD.encode(r#"{"id":10,"created":"2027-01-02"}"#);
    let page = json!({
        "after": cursor, "signed": format!("{cursor}.{SIGNATURE}"), "timed": format!("{cursor}.Zm9v.{SIGNATURE}"),
        "nextPageToken": jwt(), "next_cursor": jwt(), "link": format!("/a?b=1&page_token={}", jwt()),
        "id": "0198c5a2-7c1e-7d3a-9f00-3b1f2c4d5e6f", "token": "abcdef0123456789", "host": "keyJar.example.com",
    });
    assert_eq!(get(json_app(&page)).await.text(), page.to_string());
}

#[tokio::test]
async fn what_the_route_was_given_as_a_credential_is_withheld() {
    let basic = format!("Basic {}", STANDARD.encode("ada:correct horse"));
    for (name, value, echoed) in [
        ("x-api-key", "k3y/with+signs=", r"k3y\/with\u002Bsigns%3D"),
        ("x-shop-key", "letters-only", "letters-only"),
        ("x-acme", "9f8e7d6c5b4a39281706", "9f8e7d6c5b4a39281706"),
        ("authorization", "Token  opaque-token", "opaque-token"),
        ("authorization", &basic, "correct horse"),
        ("cookie", "theme=dark; id=\"AbCdEfGhIjKl\"", "AbCdEfGhIjKl"),
        ("cookie", "sid=s%3Aabcdefgh", "s:abcdefgh"),
    ] {
        let app = json_app(format!(r#"{{"a":"It is {echoed}!","theme":"dark"}}"#));
        let passing = client(app.clone().pass_header(name), Route::get("/")).header(name, value);
        let value = value.to_owned();
        let acting = app.act_as(move |_, mut head| {
            head.headers.insert(name, value.parse().unwrap());
            async { Ok(head) }
        });
        let acting = client(acting, Route::get("/")).principal(member_of("red"));
        for client in [passing, acting] {
            let expected = json!({"a": format!("It is {MARK}!"), "theme": "dark"});
            assert_eq!(sent(&client, json!({})).await, expected, "{name}");
        }
    }
}

#[tokio::test]
async fn a_fixed_credential_is_withheld_too() {
    let text = || json!({"type": "string"});
    let route = Route::get("/")
        .parameter(Parameter::query("api_key", text()))
        .parameter(Parameter::header("desk", text()).hidden())
        .fix("api_key", |_| Some("a secret/key".into()))
        .fix("desk", |_| Some("open sesame".into()));
    let seen = sent(&client(mirror(), route), json!({})).await;
    assert_eq!(seen["uri"], format!("/?api_key={MARK}"));
    assert_eq!(seen["headers"]["desk"], MARK);
}

#[tokio::test]
async fn a_short_or_numeric_credential_spoils_nothing_else() {
    let reply =
        json!({"key": "root", "root": "the root cause", "pin": 12345678, "id": 9123456780_u64});
    let app = json_app(reply)
        .pass_header("x-api-key")
        .pass_header("x-auth");
    let client = client(app, Route::get("/")).header("x-api-key", "root");
    assert_eq!(
        sent(&client.header("x-auth", "12345678"), json!({})).await,
        json!({"key": MARK, "root": "the root cause", "pin": MARK, "id": 9123456780_u64})
    );
}

#[tokio::test]
async fn a_passed_header_that_is_no_credential_stays() {
    let id = "0198c5a2-7c1e-7d3a-9f00-3b1f2c4d5e6f";
    for name in [
        "x-request-id",
        "x-tenant",
        "x-page-token",
        "idempotency-key",
    ] {
        let client = client(App::new(mirror()).pass_header(name), Route::get("/"));
        assert_eq!(
            sent(&client.header(name, id), json!({})).await["headers"][name],
            id
        );
    }
}

#[tokio::test]
async fn a_replay_and_a_task_hold_no_credential() {
    let api = Router::new().fallback(async |headers: HeaderMap| {
        format!("{} {}", headers["x-api-key"].to_str().unwrap(), jwt())
    });
    let app = App::new(api).pass_header("x-api-key");
    let plain = || tool(app.clone(), Route::post("/")).idempotent();
    for tool in [plain(), plain().task(mcp_axum::TaskSupport::WithFallback)] {
        let mcp = Mcp::builder("tests", "1").store(MemoryStore::new());
        let client = TestClient::new(&mcp.build(McpRouter::new().tool(tool)).unwrap());
        let client = client.principal(member_of("red"));
        for key in ["the-first-key", "a-rotated-key"] {
            let client = client.clone().header("x-api-key", key);
            let reply = client.call("t", json!({"idempotency_key": "k"})).await;
            assert_eq!(reply.text(), format!("{MARK} {MARK}"));
        }
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[allow(dead_code)]
struct Account {
    name: String,
    #[serde(skip_serializing)]
    password: String,
    #[serde(skip_serializing)]
    team_id: String,
}

#[tokio::test]
async fn a_field_that_the_request_marks_is_withheld_when_it_comes_back() {
    let account = json!({"name": "ada", "password": "hunter2", "team_id": "t1"});
    let echo = json!({"errors": [{"input": account}]});
    for status in [StatusCode::OK, StatusCode::UNPROCESSABLE_ENTITY] {
        let app = answering((status, axum::Json(echo.clone())));
        let reply = client(app, Route::post("/").json::<Account>());
        let reply = reply.call("t", account.clone()).await;
        let expected = echo.to_string().replace("hunter2", MARK);
        assert_eq!(reply.result()["content"][0]["text"], expected);
    }
}

#[tokio::test]
async fn a_result_with_marks_fits_the_schema_that_the_client_is_given() {
    let schema = json!({"type": "object", "required": ["pin", "token"], "properties": {
        "pin": {"type": "integer", "format": "password"},
        "token": {"type": "string", "pattern": "^ey", "minLength": 40},
        "count": {"type": "integer"},
    }});
    let app = json_app(json!({"pin": 1234, "token": jwt(), "count": 1}));
    let client = TestClient::new(&endpoint(
        tool(app, Route::get("/"))
            .output_schema(schema)
            .without_reply_budget(),
    ));
    let result = sent(&client, json!({})).await;
    assert_eq!(result, json!({"pin": MARK, "token": MARK, "count": 1}));
    let schema = &listed(&client).await["outputSchema"];
    assert!(jsonschema::is_valid(schema, &result));
    assert!(!jsonschema::is_valid(
        schema,
        &json!({"pin": 1, "token": "short"})
    ));
}

#[tokio::test]
async fn the_mark_is_not_written_back_over_the_real_value() {
    let client = client(mirror(), Route::put("/").json::<Account>());
    let account = json!({"name": "ada", "password": MARK, "team_id": "t1"});
    let error = client.call("t", account).await.tool_error();
    assert!(
        error.contains("`password`") && error.contains(MARK),
        "{error}"
    );
}

#[tokio::test]
async fn a_reply_that_is_made_to_be_slow_to_search_is_not() {
    let started = std::time::Instant::now();
    let get = async |app| {
        let tool = tool(app, Route::get("/")).without_reply_budget();
        TestClient::new(&endpoint(tool)).call("t", json!({})).await
    };
    let runs = "eyJ".repeat(100_000) + ".a.b";
    assert_eq!(get(typed("text/plain", &runs)).await.text(), runs);
    let deep = format!("{}\"{}\"{}", "[".repeat(20_000), jwt(), "]".repeat(20_000));
    let text = get(json_app(deep)).await.text();
    assert!(text.contains(MARK) && !text.contains(SIGNATURE));
    assert!(started.elapsed().as_secs() < 20);
}

#[tokio::test]
async fn revealing_and_withholding_are_asked_for_by_name() {
    let reply =
        json!({"upload": {"token": jwt()}, "login": jwt(), "list": [{"key": 7}], "password": "p"});
    let call = async |route: Route| sent(&client(json_app(&reply), route), json!({})).await;
    assert_eq!(
        call(
            Route::get("/")
                .reveal("token")
                .withhold("key")
                .returns::<Account>()
        )
        .await,
        json!({"upload": {"token": jwt()}, "login": MARK, "list": [{"key": MARK}], "password": MARK})
    );
    assert_eq!(
        call(Route::get("/").returns::<Account>().reveal_all()).await,
        reply
    );
}

#[tokio::test]
async fn a_marked_field_is_found_behind_escapes_repeats_and_broken_json() {
    for text in [
        r#"{"p\u0061ssword":"hunter2"}"#,
        r#"{"password":"hunter2","password":null}"#,
        r#"{"a":NaN,"password":"hunter2"}"#,
        "\u{feff}{\"password\" : \"hunter2\"}\n{\"password\":[\"hunter2\"]}",
    ] {
        let client = client(json_app(text), Route::get("/").returns::<Account>());
        let got = client.call("t", json!({})).await.text();
        assert!(got.contains(MARK) && !got.contains("hunter2"), "{got}");
    }
}

#[tokio::test]
async fn a_fixed_credential_is_withheld_wherever_it_went_and_an_id_is_not() {
    let text = || json!({"type": "string"});
    let route = Route::get("/{api_key}/{project_key}")
        .parameter(Parameter::query("token", text()))
        .fix("api_key", |_| Some("first-secret".into()))
        .fix("token", |_| Some("second-secret".into()))
        .fix("project_key", |_| Some("the-project".into()));
    let seen = sent(&client(mirror(), route), json!({})).await;
    assert_eq!(seen["uri"], format!("/{MARK}/the-project?token={MARK}"));
}

#[tokio::test]
async fn a_proxys_token_is_withheld_and_its_name_for_the_user_is_not() {
    let (token, user) = ("x-forwarded-access-token", "x-forwarded-user");
    let app = App::new(mirror()).pass_header(token).pass_header(user);
    let client = client(app, Route::get("/"))
        .header(token, "opaque-value")
        .header(user, "ann-smith");
    let seen = sent(&client, json!({})).await;
    assert_eq!(seen["headers"][token], MARK);
    assert_eq!(seen["headers"][user], "ann-smith");
}

#[tokio::test]
async fn a_minted_token_reaches_the_route_and_not_the_model() {
    let echo = async |headers: HeaderMap| {
        let token = headers["authorization"].to_str().unwrap().to_owned();
        axum::Json(json!({"is_reds": token == "Bearer token-of-red", "token": token}))
    };
    let app = App::new(Router::new().fallback(echo)).bearer_token(|who| {
        Ok(format!(
            "token-of-{}",
            who.tenant()
                .filter(|it| *it != "gone")
                .ok_or("no account")?
        ))
    });
    let client = client(app, Route::get("/"));
    let seen = sent(&client.clone().principal(member_of("red")), json!({})).await;
    assert_eq!(seen["is_reds"], true);
    assert!(!seen.to_string().contains("token-of-red"), "{seen}");
    let failed = client
        .principal(member_of("gone"))
        .call("t", json!({}))
        .await;
    assert_eq!(failed.error()["code"], -32603);
}

#[tokio::test]
async fn a_second_act_as_runs_after_the_first() {
    let adding = |app: App, step: &'static str| {
        app.act_as(move |_, mut head| async move {
            let before = head
                .headers
                .get("steps")
                .map_or("", |it| it.to_str().unwrap());
            let steps = format!("{before}{step}").parse().unwrap();
            head.headers.insert("steps", steps);
            Ok(head)
        })
    };
    let client = client(
        adding(adding(App::new(mirror()), "a"), "b"),
        Route::get("/"),
    );
    let seen = sent(&client.principal(member_of("acme")), json!({})).await;
    assert_eq!(seen["headers"]["steps"], "ab");
}
