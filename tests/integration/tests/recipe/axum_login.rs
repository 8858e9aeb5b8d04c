use axum::{extract::Request, middleware::Next, response::Response};
use axum_login::{AuthSession, AuthUser, AuthnBackend};
use mcp_axum::{Error, Principal};

async fn as_caller<B>(who: Principal, auth: AuthSession<B>, req: Request, next: Next) -> Result<Response, Error>
where
    B: AuthnBackend<User: AuthUser<Id = i64>>,
{
    let id = who.subject().parse().map_err(Error::internal)?;
    let user = auth.backend().get_user(&id).await.map_err(Error::internal)?;
    auth.login(&user.ok_or(Error::not_found("user"))?).await.map_err(Error::internal)?;
    let response = next.run(req).await;
    auth.logout().await.map_err(Error::internal)?;
    Ok(response)
}
