//! The console's settings, and who gets in.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::body::Body;
use axum::extract::{OriginalUri, Request, State};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::request::Parts;
use mcp_axum::Mcp;
use mcp_axum::auth::Extracting;
use mcp_axum::host::warn_repeated;
use mcp_axum_pages::{Guard, Layout, LoginPage, protect};

use crate::operator::{Answer, IntoOperator, Operator, Sealed};
use crate::pages;
use crate::params::Params;
use crate::turns::Turns;
use crate::visit::Visit;

const STYLE: &str = include_str!("../templates/style.css");

/// The console of one endpoint.
#[derive(Debug)]
#[must_use]
pub struct Console {
    mcp: Mcp,
    layout: Layout,
    login_page: Option<LoginPage>,
}

struct Mounted {
    console: Console,
    wide: Layout,
    guard: Guard,
    turns: Turns,
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct Refusal<'a> {
    text: &'a str,
    login: Option<String>,
}

impl Console {
    /// A console with the endpoint's name.
    pub fn new(mcp: &Mcp) -> Self {
        Self {
            layout: Layout::new(mcp.operations().server_name(), None),
            mcp: mcp.clone(),
            login_page: None,
        }
    }

    /// Gives the pages another name, or the app's own stylesheet.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// Sets where to send a person whose check ends in a 401. The page must go on to the address in
    /// `?next=`: a path, or a URL if the page is on another host than the request names.
    pub fn login_page(mut self, page: impl Into<String>) -> Self {
        self.login_page = Some(LoginPage::new(page));
        self
    }

    /// The routes. `nest` them at any path, inside the app's session layer.
    ///
    /// `check` is an async function over any extractors, which runs for every request. `None` is a
    /// 403, and an error or a rejection is the reply.
    ///
    /// A tool's call into the app's routes, and any `Authorization` but `Basic`, are refused before
    /// it runs. If agents can hold another of the app's credentials, such as an API key, `check` must
    /// refuse that.
    pub fn router<F, T: 'static, S>(self, check: F) -> Router<S>
    where
        F: Extracting<T, S, Output: IntoOperator>,
        S: Clone + Send + Sync + 'static,
    {
        let operations = self.mcp.operations();
        let mounted = Arc::new(Mounted {
            guard: Guard::for_any_host(operations.resource().unwrap_or_default()).refusing_tokens(),
            wide: self.layout.clone().wide(STYLE),
            turns: Turns::default(),
            console: self,
        });
        let serve = move |State(state): State<S>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            if let Err(text) = mounted.guard.check(&parts) {
                return mounted.refuse(StatusCode::FORBIDDEN, text, None);
            }
            let answer = check.call(&mut parts, &state).await.answer();
            mounted.serve(answer, parts, body).await
        };
        // With one route, every link is only a query, and holds at any path that a proxy gives it.
        Router::new()
            .route("/", get(serve.clone()).post(serve))
            .route_layer(map_response(protect))
    }
}

impl Mounted {
    async fn serve(&self, answer: Answer, request: Parts, body: Body) -> Response {
        let original = request.extensions.get::<OriginalUri>();
        let uri = original.map_or(&request.uri, |original| &original.0);
        match (answer, &self.console.login_page) {
            (Answer::Operator(operator), _) => self.admit(operator, &request, body).await,
            (Answer::Nobody, login) => {
                let text = "Log in with an account that may use it.";
                self.refuse(
                    StatusCode::FORBIDDEN,
                    text,
                    login.as_ref().map(|it| it.link(uri, &request.headers)),
                )
            }
            (Answer::Failed(reply), Some(login)) if reply.status() == StatusCode::UNAUTHORIZED => {
                login.redirect(&self.console.layout, uri, &request.headers)
            }
            (Answer::Failed(reply), _) => reply,
        }
    }

    async fn admit(&self, operator: Operator, request: &Parts, body: Body) -> Response {
        let operations = match operator.operations(&self.console.mcp) {
            Ok(operations) => operations,
            Err(error) => {
                warn_repeated("the console cannot be limited to a tenant", &error);
                let text = "It cannot be limited to your tenant. The server's log says why.";
                return self.refuse(StatusCode::INTERNAL_SERVER_ERROR, text, None);
            }
        };
        let visit = Visit {
            operations,
            handles: operator.handles(&self.console.mcp),
            turns: self.turns.of(&operator.tenant),
            params: Params::parse(request.uri.query().unwrap_or_default().as_bytes()),
            operator,
        };
        let form = (!request.method.is_safe()).then_some(body);
        pages::serve(&self.wide, visit, form).await
    }

    fn refuse(&self, status: StatusCode, text: &str, login: Option<String>) -> Response {
        let page = self.console.layout.page("Console", Refusal { text, login });
        (status, page).into_response()
    }
}
