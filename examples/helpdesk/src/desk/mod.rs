//! A helpdesk for several companies, on axum, utoipa and SQLite.

mod admin;
mod attachments;
mod comments;
mod database;
mod error;
mod login;
mod secret;
mod tickets;
mod users;

use axum::routing::get;
use axum::{Json, Router, middleware};
pub use database::{SampleUser, open_database, seed};
use sqlx::SqlitePool;
pub use users::User;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(OpenApi)]
#[openapi(info(title = "Helpdesk"), components(schemas(tickets::Status)))]
struct Info;

/// The API and the login page, and the API's document.
pub fn site(db: SqlitePool) -> (Router, utoipa::openapi::OpenApi) {
    let admin = OpenApiRouter::new()
        .routes(routes!(admin::delete_ticket))
        .routes(routes!(admin::list_users))
        .route_layer(middleware::from_fn(admin::administrators_only));
    let (api, document) = OpenApiRouter::with_openapi(Info::openapi())
        .routes(routes!(users::whoami))
        .routes(routes!(tickets::list_tickets, tickets::create_ticket))
        .routes(routes!(tickets::get_ticket, tickets::update_ticket))
        .routes(routes!(tickets::close_ticket))
        .routes(routes!(comments::list_comments, comments::add_comment))
        .routes(routes!(attachments::list_attachments, attachments::upload))
        .routes(routes!(attachments::download))
        .nest("/admin", admin)
        .route_layer(middleware::from_fn_with_state(db.clone(), users::signed_in))
        .split_for_parts();
    let site = api
        .route("/login", get(login::page).post(login::submit))
        .route("/logout", get(login::log_out).post(login::log_out))
        .route("/openapi.json", get(Json(document.clone())))
        .with_state(db);
    (site, document)
}
