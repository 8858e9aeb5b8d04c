use mcp_axum::Principal;
use mcp_axum_pages::{ApprovalPage, Layout};

use crate::SetupError;
use crate::site::PublicSite;
use crate::state::GrantStore;
use crate::user::Identity;

/// It calls each client what the consent page did.
pub(crate) fn approval_page(
    site: &PublicSite,
    layout: &Layout,
    grants: &GrantStore,
) -> Result<ApprovalPage, SetupError> {
    let (page, grants) = (
        ApprovalPage::new(&site.url("approvals"), layout.clone()),
        grants.clone(),
    );
    let page = page.map_err(|problem| SetupError::new("builder", problem))?;
    Ok(page.client_names(move |caller| client_name(grants.clone(), caller)))
}

async fn client_name(grants: GrantStore, caller: Principal) -> Option<String> {
    let (subject, tenant) = (
        caller.subject().to_owned(),
        caller.tenant().map(str::to_owned),
    );
    let grants = grants
        .of(&Identity {
            subject,
            tenant,
            name: None,
            is_machine: caller.is_machine(),
        })
        .await
        .ok()?;
    let mut clients = grants.into_iter().map(|(_, grant)| grant.client);
    Some(
        clients
            .find(|client| Some(&*client.id) == caller.client())?
            .name,
    )
}
