//! A token does no more than its scopes said.

use axum::Json;
use mcp_axum::search::Search;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::toolset::Resolver;
use mcp_axum::{BuildError, Mcp, McpBuilder, McpExtension, McpRouter, Principal, Prompt, Tool};
use mcp_axum_oauth::OAuth;
use mcp_axum_signin::{SignIn, SignInBuilder};
use serde_json::json;

use crate::support::{ISSUER, RESOURCE, alice, bearer, call, client, get, protected, send};

const FIX: &str = "`.any_signed_in_caller()`";

fn tool(name: &str) -> Tool {
    Tool::new(name, "A tool.", async || "done")
}

fn router(tools: impl IntoIterator<Item = Tool>) -> McpRouter {
    tools.into_iter().fold(McpRouter::new(), McpRouter::tool)
}

fn extension() -> McpExtension {
    McpExtension::new("com.example/x").method("x/wipe", async || Json(json!({})))
}

fn advertising() -> McpBuilder {
    let oauth = OAuth::builder(RESOURCE).issuer(ISSUER.issuer());
    Mcp::builder("auth", "1").auth(oauth.scopes(["read"]).build_lazy().unwrap())
}

async fn signing_in(declare: impl FnOnce(SignInBuilder) -> SignInBuilder) -> McpBuilder {
    let sign_in = SignIn::builder("https://api.example.com")
        .user(async || None::<String>)
        .login_page("/login")
        .on_refresh(async |user| user)
        .store(MemoryStore::new());
    Mcp::builder("auth", "1").auth(declare(sign_in).build().await.unwrap().verifier())
}

#[track_caller]
fn assert_refused<T>(built: Result<T, BuildError>, entry: &str, fix: &str) {
    match built.map(drop) {
        Err(BuildError::Entry { name, problem, .. }) => {
            assert!(name == entry && problem.contains(fix), "{name}: {problem}");
        }
        other => panic!("{entry}: {other:?}"),
    }
}

#[tokio::test]
async fn where_scopes_are_offered_whatever_may_write_needs_one() {
    for write in [
        tool("wipe"),
        tool("wipe").destructive(false).idempotent_hint(),
        tool("wipe").visible_if(|_| true),
    ] {
        assert_refused(advertising().build(router([write])), "wipe", FIX);
    }
    let method = McpRouter::new().extension(extension());
    assert_refused(advertising().build(method), "x/wipe", FIX);

    let only_by_step_up = signing_in(|it| it.step_up_scope("admin", "Administer")).await;
    assert_refused(only_by_step_up.build(router([tool("wipe")])), "wipe", FIX);
}

#[test]
fn a_scope_on_any_entry_is_offered_by_its_challenge() {
    let list = || tool("list").read_only().scope("read");
    for tools in [[list(), tool("wipe")], [tool("wipe"), list()]] {
        assert_refused(protected().build(router(tools)), "wipe", FIX);
    }
    let prompt = Prompt::new("p", "A prompt.", async || "text").scope("read");
    let built = protected().build(router([tool("wipe")]).prompt(prompt));
    assert_refused(built, "wipe", FIX);
}

#[tokio::test]
async fn tools_that_are_added_later_meet_the_same_rule() {
    let mcp = advertising().build(McpRouter::new()).unwrap();
    assert_refused(mcp.catalogue().add(router([tool("wipe")])), "wipe", FIX);
    let reply = client(&mcp, alice()).call("wipe", json!({})).await;
    assert_eq!(reply.error()["code"], -32602);

    let catalogue = protected()
        .build(router([tool("wipe")]))
        .unwrap()
        .catalogue();
    let list = || router([tool("list").read_only().scope("read")]);
    assert_refused(catalogue.add(list()), "wipe", FIX);
    assert!(catalogue.remove_tool("wipe"));
    catalogue.add(list()).unwrap();
    assert_refused(catalogue.add(router([tool("wipe")])), "wipe", FIX);
    assert!(catalogue.remove_tool("list"));
    catalogue.add(router([tool("wipe")])).unwrap();
}

#[tokio::test]
async fn a_tenants_tool_with_no_scope_is_left_out() {
    let list = || tool("list").read_only().scope("read");
    for (builder, shared, has_own_list) in [
        (advertising(), McpRouter::new(), false),
        (protected(), router([list()]), false),
        (protected(), McpRouter::new(), true),
    ] {
        let own = move || {
            let tools = [tool("wipe"), tool("look").read_only()];
            router(tools.into_iter().chain(has_own_list.then(list)))
        };
        let resolver = Resolver::new(move |_| async move { Ok(own()) });
        let mcp = builder.toolsets(resolver).build(shared).unwrap();
        assert_refused(mcp.toolsets().check(own()), "wipe", FIX);

        let reader = client(&mcp, alice().scopes(["read"]));
        assert_eq!(reader.call("look", json!({})).await.text(), "done");
        let refused = reader.call("wipe", json!({})).await;
        assert!(refused.error()["message"].to_string().contains(FIX));
    }
}

#[tokio::test]
async fn a_scope_that_nobody_can_grant_does_not_build() {
    let declared = || {
        signing_in(|it| {
            it.scope("read", "Read")
                .step_up_scope("write", "Write")
                .implies("write", ["comment"])
        })
    };
    let misspelt = || router([tool("wipe").scope("write").scope("wirte")]);
    assert_refused(declared().await.build(misspelt()), "wipe", "`wirte`");
    let with_none = signing_in(|it| it).await;
    assert_refused(with_none.build(misspelt()), "wipe", "`write`");
    let prompt = McpRouter::new().prompt(Prompt::new("p", "", async || "text").scope("raed"));
    assert_refused(declared().await.build(prompt), "p", "`raed`");
    let method = McpRouter::new().extension(extension().scope("Write"));
    assert_refused(declared().await.build(method), "x/wipe", "`Write`");

    let granted = ["read", "write", "comment"].map(|scope| tool(scope).scope(scope));
    let mcp = declared().await.build(router(granted)).unwrap();
    assert_refused(mcp.catalogue().add(misspelt()), "wipe", "`wirte`");

    // An outside issuer and the app's own login can give scopes that the endpoint never hears of.
    advertising().build(misspelt()).unwrap();
    let with_login = declared().await.login(async || None::<Principal>);
    with_login.build(misspelt()).unwrap();
}

#[tokio::test]
async fn what_only_reads_and_the_librarys_own_tools_need_no_scope() {
    let tools = router([
        tool("look").read_only(),
        tool("wipe").scope("write"),
        tool("hello").public(),
        Tool::idempotency_status("status"),
        Tool::task_status("task_status"),
        Tool::task_cancel("task_cancel"),
    ]);
    let builder = advertising().anonymous().search(Search::new());
    let reader = client(&builder.build(tools).unwrap(), alice().scopes(["read"]));
    let by_name = reader.call("call_write_tool", json!({"name": "wipe"}));
    assert_eq!(by_name.await.status(), 403);

    // With no tokens, a scope is one of the app's own roles and limits nothing else.
    let login = Mcp::builder("auth", "1").login(async || None::<Principal>);
    let tools = router([tool("admin").scope("admin"), tool("wipe")]);
    login.build(tools).unwrap();
}

#[tokio::test]
async fn the_app_can_say_that_any_signed_in_caller_may_write() {
    let all = router([tool("b"), tool("admin").scope("admin")]).any_signed_in_caller();
    let tools = all.tool(tool("a").any_signed_in_caller());
    let tools = tools.extension(extension().any_signed_in_caller());
    let mcp = advertising().anonymous().build(tools).unwrap();
    let (reader, stranger) = (client(&mcp, alice()), TestClient::new(&mcp));
    for name in ["a", "b"] {
        assert_eq!(reader.call(name, json!({})).await.text(), "done");
        assert_eq!(stranger.call(name, json!({})).await.status(), 401);
    }
    assert_eq!(reader.request("x/wipe", json!({})).await.status(), 200);
    assert_eq!(reader.call("admin", json!({})).await.status(), 403);

    let later = router([tool("a")]).any_signed_in_caller().tool(tool("b"));
    assert_refused(advertising().build(later), "b", FIX);
}

#[tokio::test]
async fn a_tenants_document_offers_scopes_too() {
    let list = tool("list")
        .read_only()
        .default_scopes(vec![vec!["read".into()]]);
    let resolver = Resolver::new(async |_| Ok(McpRouter::new()));
    let mcp = protected()
        .toolsets(resolver)
        .build(McpRouter::new())
        .unwrap();
    assert_refused(
        mcp.toolsets().check(router([list, tool("wipe")])),
        "wipe",
        FIX,
    );
}

#[tokio::test]
async fn a_token_writes_to_a_rest_route_only_by_a_scope() {
    let (offering, plain) = (advertising(), protected());
    let offering = offering.build(McpRouter::new()).unwrap();
    let plain = plain.build(McpRouter::new()).unwrap();
    for (layer, written) in [
        (offering.bearer_layer(), 403),
        (offering.bearer_layer().scope("read"), 200),
        (offering.bearer_layer().any_signed_in_caller(), 200),
        (plain.bearer_layer(), 200),
    ] {
        let app = axum::Router::new().route("/notes", axum::routing::any("done").layer(layer));
        let request = || get("/notes").header("authorization", bearer(alice().scopes(["read"])));
        assert_eq!(send(&app, request()).await.status(), 200);
        let reply = send(&app, request().method("DELETE")).await;
        assert_eq!(reply.status(), written);
        assert_eq!(reply.body().contains(FIX), written == 403);
    }
}

#[tokio::test]
async fn a_rest_route_notices_a_first_scope_that_is_added_later() {
    let mcp = protected().build(McpRouter::new()).unwrap();
    let app = axum::Router::new().route(
        "/notes",
        axum::routing::post("done").layer(mcp.bearer_layer()),
    );
    let write = || {
        get("/notes")
            .method("POST")
            .header("authorization", bearer(alice().scopes(["read"])))
    };
    assert_eq!(send(&app, write()).await.status(), 200);
    mcp.catalogue()
        .add(router([tool("look").scope("read")]))
        .unwrap();
    assert_eq!(send(&app, write()).await.status(), 403);
}

#[tokio::test]
async fn an_endpoint_that_is_stacked_by_hand_needs_no_scope_on_its_layer() {
    let mcp = advertising()
        .build(router([tool("look").read_only()]))
        .unwrap();
    let stack = tower::ServiceBuilder::new()
        .layer(mcp.bearer_layer())
        .layer(mcp.version_layer());
    let app = axum::Router::new().route_service("/mcp", stack.service(mcp.service()));
    let request = get("/mcp").header("authorization", bearer(alice()));
    assert!(call(&app, request, "look").await.body().contains("done"));
}
