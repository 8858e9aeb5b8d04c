//! What a person sees. The templates escape every value.

mod approvals;
mod apps;
mod consent;

pub(crate) use approvals::approval_page;
pub use apps::{ConnectedApps, ListedApp};
use askama::Template;
use axum::response::{IntoResponse, Response};
pub use consent::Consent;
use http::StatusCode;
use mcp_axum_pages::{Guard, Layout};

use crate::oauth_error::OAuthError;
use crate::state::{Stage, Ticket};

type OwnPage<T> = Option<Box<dyn Fn(&T) -> Response + Send + Sync>>;

/// What the app has said about the pages.
#[derive(Default)]
pub(crate) struct PageSettings {
    pub(crate) consent: OwnPage<Consent>,
    pub(crate) apps: OwnPage<ConnectedApps>,
    pub(crate) stylesheet: Option<String>,
    pub(crate) logout_page: Option<String>,
    pub(crate) is_single_page_app: bool,
}

pub(crate) struct Pages {
    pub(crate) settings: PageSettings,
    pub(crate) layout: Layout,
    pub(crate) guard: Guard,
}

/// A way on from an error, for the user to follow or not.
pub(crate) struct Link {
    pub(crate) url: String,
    pub(crate) text: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    title: &'a str,
    refusal: &'a OAuthError,
    link: Option<Link>,
}

#[derive(Template)]
#[template(path = "answered.html")]
struct Answered<'a> {
    client: &'a str,
    stage: Stage,
    read_only: bool,
    apps_url: &'a str,
}

impl Pages {
    pub(crate) fn problem(
        &self,
        title: &str,
        refusal: &OAuthError,
        link: Option<Link>,
    ) -> Response {
        tracing::debug!(refusal.code, %refusal.description, "refused a browser");
        // A 401 would have to offer the browser a way to authenticate.
        let status = match refusal.status {
            StatusCode::UNAUTHORIZED => StatusCode::BAD_REQUEST,
            other => other,
        };
        let page = self.layout.page(
            title,
            Problem {
                title,
                refusal,
                link,
            },
        );
        (status, refusal.retry_after(), page).into_response()
    }

    pub(crate) fn cancelled(&self, client: &str) -> Response {
        let content = Answered {
            client,
            stage: Stage::Declined,
            read_only: false,
            apps_url: "",
        };
        self.layout.page("Already answered", content)
    }

    /// Says which answer a request has had.
    pub(crate) fn answered(&self, ticket: &Ticket, apps_url: &str) -> Response {
        let content = Answered {
            client: &ticket.approval.client.name,
            stage: ticket.stage(),
            read_only: ticket.approval.access.is_read_only(),
            apps_url,
        };
        self.layout.page("Already answered", content)
    }
}
