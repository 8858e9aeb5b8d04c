use mcp_axum_protocol::ToolResult;
use serde_json::{Map, Value, json};

use super::definition::Definition;
use crate::config::Kind;
use crate::error::Error;
use crate::handler::{Handler, IntoReply, erase};
use crate::wire::Outcome;

/// A protocol extension: a capability in `server/discover`, and any methods that it adds.
///
/// ```
/// use axum::Json;
/// use mcp_axum::{McpExtension, McpRouter};
/// use serde_json::{Value, json};
///
/// async fn echo(Json(params): Json<Value>) -> Json<Value> {
///     Json(json!({"received": params}))
/// }
///
/// let router: McpRouter = McpRouter::new().extension(McpExtension::new("com.example/echo").method("echo/send", echo));
/// ```
#[derive(Debug)]
#[must_use]
pub struct McpExtension<S = ()> {
    id: String,
    settings: Value,
    scopes: Vec<String>,
    public: bool,
    any_signed_in_caller: bool,
    read_only: bool,
    methods: Vec<Definition<S>>,
}

impl<S: Clone + Send + Sync + 'static> McpExtension<S> {
    /// An extension with an identifier such as `com.example/name`.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            settings: json!({}),
            scopes: Vec::new(),
            public: false,
            any_signed_in_caller: false,
            read_only: false,
            methods: Vec::new(),
        }
    }

    /// Adds a member to the capability's settings.
    pub fn setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.settings[name] = value.into();
        self
    }

    /// Requires a scope for all of the extension's methods.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scopes.push(scope.into());
        self
    }

    /// Opens the extension's methods to callers with no token, as [`Tool::public`](crate::Tool::public)
    /// does for a tool.
    pub fn public(mut self) -> Self {
        self.public = true;
        self
    }

    /// Lets any signed-in caller use the methods. They may write, so where the endpoint offers
    /// scopes they need either this or a [`scope`](Self::scope).
    pub fn any_signed_in_caller(mut self) -> Self {
        self.any_signed_in_caller = true;
        self
    }

    /// Says that the methods change none of the app's data, so that a
    /// [read-only](crate::Principal::with_read_only) caller may use them.
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Adds a method. The handler's arguments are `params` without `_meta`. It returns `Json` of
    /// an object, whose members are the result, or `()` for an empty result.
    pub fn method<H, T>(mut self, method: impl Into<String>, handler: H) -> Self
    where
        H: Handler<T, S>,
        H::Output: IntoReply<ToolResult>,
        T: 'static,
    {
        self.methods.push(Definition::new::<H, T>(
            Kind::Method,
            method.into(),
            erase(handler, |_, result| method_result(&result)),
        ));
        self
    }

    /// Adds a method that opens a subscription. Its handler takes an `Extension` of a
    /// [`SubscriptionSlot`](crate::host::SubscriptionSlot), and fills it.
    pub fn subscription<H, T>(mut self, method: &str, handler: H) -> Self
    where
        H: Handler<T, S, Output = Result<(), Error>>,
        T: 'static,
    {
        self = self.method(method, handler);
        if let Some(added) = self.methods.last_mut() {
            added.spec.opens_subscription = true;
        }
        self
    }

    pub(super) fn into_parts(mut self) -> ((String, Value), Vec<Definition<S>>) {
        for method in &mut self.methods {
            method.spec.access.scopes.clone_from(&self.scopes);
            method.spec.access.public = self.public;
            method.spec.access.writes = !self.read_only;
            method.spec.access.any_signed_in_caller = self.any_signed_in_caller;
        }
        ((self.id, self.settings), self.methods)
    }
}

fn method_result(result: &ToolResult) -> Result<Outcome, Error> {
    if result.is_error {
        return Err(Error::invalid(
            result
                .content
                .iter()
                .filter_map(|block| block.as_text())
                .collect::<String>(),
        ));
    }
    let json = result
        .structured_content
        .as_ref()
        .map_or("{}", |json| json.get());
    let members: Map<String, Value> = serde_json::from_str(json)
        .map_err(|_| Error::internal("an extension method must return an object"))?;
    Outcome::from_members(members)
}
