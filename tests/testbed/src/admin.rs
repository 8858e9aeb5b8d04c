//! The operator's API, on routes that a real app would keep behind its administrators' login.

use axum::extract::Query;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use mcp_axum::task::{TaskFilter, TaskPage, TaskStatus, Tasks};
use mcp_axum::{Error, Mcp, Principal};
use mcp_axum_signin::{Machine, SignIn, User};
use serde::Deserialize;

use crate::machines::machines;

/// The issuer of the principals that the routes name.
#[derive(Clone)]
pub(crate) enum Issuer {
    Own(SignIn),
    Outside(String),
}

pub(crate) fn routes(mcp: &Mcp, issuer: Issuer) -> Router {
    Router::new()
        .route("/admin/tasks", get(tasks))
        .route("/admin/revoke", post(revoke))
        .layer((Extension(mcp.clone()), Extension(issuer)))
}

#[derive(Deserialize)]
struct Wanted {
    tenant: Option<String>,
    tool: Option<String>,
    status: Option<TaskStatus>,
    after: Option<String>,
    limit: Option<usize>,
}

async fn tasks(tasks: Tasks, Query(wanted): Query<Wanted>) -> Result<Json<TaskPage>, Error> {
    let filter = TaskFilter::default().limit(wanted.limit.unwrap_or(1000));
    let filter = wanted.tenant.into_iter().fold(filter, TaskFilter::tenant);
    let filter = wanted.tool.into_iter().fold(filter, TaskFilter::tool);
    let filter = wanted.status.into_iter().fold(filter, TaskFilter::status);
    let filter = wanted.after.into_iter().fold(filter, TaskFilter::after);
    tasks.list(&filter).await.map(Json)
}

#[derive(Deserialize)]
struct Named {
    subject: String,
    tenant: Option<String>,
}

async fn revoke(
    Extension(mcp): Extension<Mcp>,
    Extension(issuer): Extension<Issuer>,
    Query(named): Query<Named>,
) -> Result<(), Error> {
    let tenant = named.tenant.filter(|tenant| !tenant.is_empty());
    match issuer {
        Issuer::Own(sign_in) => {
            let user = User::new(named.subject).with_tenant(tenant.unwrap_or_default());
            // The route has only a name, so it revokes the machine of that name too.
            for machine in machines()
                .map_err(Error::internal)?
                .iter()
                .map(Machine::user)
            {
                if (machine.subject(), machine.tenant()) == (user.subject(), user.tenant()) {
                    sign_in.revoke(&machine, &mcp).await?;
                }
            }
            sign_in.revoke(&user, &mcp).await
        }
        Issuer::Outside(url) => {
            let who = Principal::builder(url, named.subject);
            let who = tenant
                .into_iter()
                .fold(who, |who, tenant| who.tenant(tenant));
            mcp.revoke(&who.build()).await
        }
    }
}
