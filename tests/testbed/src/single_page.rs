//! A single-page app, whose token is `app-NAME`. The browser keeps it in local storage.

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::response::Html;
use axum::routing::get;
use mcp_axum_signin::SignInBuilder;

const PAGE: &str = r##"<!doctype html><title>Log in</title>
<script type="module">
  if (location.hash === "#/logout") localStorage.clear();
  async function goOn() {
    const reply = await fetch("/oauth/session", {
      method: "POST",
      headers: { Authorization: `Bearer ${localStorage.token}` },
      body: new URLSearchParams(location.search),
    });
    if (reply.ok) return location.replace((await reply.json()).location);
    document.body.innerHTML = "<form><label>Name <input name=user></label> <button>Log in</button></form>";
    document.forms[0].onsubmit = (event) => {
      event.preventDefault();
      localStorage.token = `app-${event.target.user.value}`;
      goOn();
    };
  }
  goOn();
</script>"##;

pub(crate) fn login(builder: SignInBuilder) -> SignInBuilder {
    let user = async |headers: HeaderMap| {
        let header = headers.get(AUTHORIZATION)?.to_str().ok()?;
        Some(header.strip_prefix("Bearer app-")?.to_owned())
    };
    builder
        .user(user)
        .login_page("/app#/login")
        .logout_page("/app#/logout")
        .single_page_app()
}

pub(crate) fn routes() -> Router {
    Router::new().route("/app", get(Html(PAGE)))
}
