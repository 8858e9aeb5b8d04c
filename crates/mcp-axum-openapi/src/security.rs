//! What a document says of who may call an operation, and of the secrets in its messages.

use mcp_axum::route::SecretFields;
use serde_json::Value;

use crate::error::Fault;
use crate::node::Node;
use crate::operation::Operation;

/// The sets of OAuth scopes of which a token needs one. With none, any token will do.
pub(crate) fn scopes(
    root: &Node<'_>,
    operation: &Operation<'_>,
) -> Result<Vec<Vec<String>>, Fault> {
    let has_own = operation.node.get("security").is_some();
    let mut sets = Vec::new();
    for requirement in if has_own { &operation.node } else { root }.list("security")? {
        let schemes = requirement.value.as_object();
        let schemes = schemes.ok_or_else(|| requirement.broken("this must be an object"))?;
        let (mut set, mut admits_tokens) = (Vec::new(), schemes.is_empty());
        for name in schemes.keys().filter(|name| is_oauth(root, name)) {
            admits_tokens = true;
            for scope in requirement.list(name)? {
                let text = scope
                    .value
                    .as_str()
                    .ok_or_else(|| scope.broken("a scope must be text"))?;
                set.extend(text.split_whitespace().map(str::to_owned));
            }
        }
        // A call acts as the token's user, so a write that strangers may make still needs its scopes.
        if admits_tokens && set.is_empty() && operation.method().is_safe() {
            return Ok(Vec::new());
        }
        if !set.is_empty() && !sets.contains(&set) {
            sets.push(set);
        }
    }
    Ok(sets)
}

/// A scheme that is not declared counts too, so that its scopes are not lost.
fn is_oauth(root: &Node<'_>, name: &str) -> bool {
    let scheme = root
        .at("/components/securitySchemes")
        .and_then(|all| all.get(name));
    let kind = scheme.and_then(|it| it.resolved().ok()?.text("type"));
    kind.is_none_or(|it| {
        ["oauth2", "openIdConnect"]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(it))
    })
}

/// For each operation, the secret fields of its responses and of its request's body.
pub(crate) fn secret_fields(
    document: &Value,
    operations: &[&Operation<'_>],
) -> Vec<Vec<SecretFields>> {
    let (mut schemas, mut owners) = (Vec::new(), Vec::new());
    for (at, operation) in operations.iter().enumerate() {
        let responses = operation.node.members("responses").unwrap_or_default();
        let responses = responses.into_iter().map(|(_, response)| (response, false));
        for (message, is_request) in
            responses.chain(operation.node.get("requestBody").map(|it| (it, true)))
        {
            let content = message.resolved().and_then(|it| it.members("content"));
            for (_, media) in content.unwrap_or_default() {
                schemas.push(&media.followed().unwrap_or(media).value["schema"]);
                owners.push((at, is_request));
            }
        }
    }
    let mut all = vec![Vec::new(); operations.len()];
    for (fields, (at, is_request)) in SecretFields::find(document, schemas)
        .into_iter()
        .zip(owners)
    {
        all[at].push(if is_request { fields.by_name() } else { fields });
    }
    all
}
