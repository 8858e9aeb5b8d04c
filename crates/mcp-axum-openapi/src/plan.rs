//! All that the document says of one operation's tool.

use http::Method;
use mcp_axum::route::{Parameter, Route, SecretFields};
use serde_json::Value;

use crate::error::Fault;
use crate::node::Node;
use crate::operation::Operation;
use crate::parameters::ApiKeys;
use crate::schema::{Budget, Direction, Schema, Schemas};
use crate::{body, output, parameters, security, server};

pub(crate) struct ToolPlan<'d> {
    method: Method,
    path: String,
    credentials: Vec<Parameter>,
    parameters: Vec<parameters::DeclaredParameter<'d>>,
    query_string: Option<parameters::QueryString<'d>>,
    body: Option<body::DeclaredBody<'d>>,
    definitions: Schema,
    pub(crate) description: String,
    pub(crate) output: Option<Schema>,
    pub(crate) scopes: Vec<Vec<String>>,
    secrets: Vec<SecretFields>,
}

impl ToolPlan<'_> {
    pub(crate) fn route(&self) -> Route {
        let mut route = Route::new(self.method.clone(), self.path.as_str());
        let declared = self.parameters.iter().map(|it| it.parameter());
        let parameters = self.credentials.iter().cloned().chain(declared);
        route = parameters.fold(route, Route::parameter);
        if let Some((name, content)) = &self.query_string {
            route = route.query_string(name, content.body());
        }
        if let Some(declared) = &self.body {
            route = route.body(declared.body());
        }
        route = self
            .secrets
            .iter()
            .cloned()
            .fold(route, Route::secret_fields);
        route.definitions(self.definitions.clone())
    }
}

/// Plans the operations of one document, which share its schemas and one budget.
pub(crate) struct Planner<'d> {
    root: Node<'d>,
    base_path: Option<&'d str>,
    credentials: ApiKeys<'d>,
    requests: Schemas<'d>,
    responses: Option<Schemas<'d>>,
}

impl<'d> Planner<'d> {
    pub(crate) fn new(
        document: &'d Value,
        base_path: Option<&'d str>,
        with_output: bool,
        operations: usize,
    ) -> Result<Self, Fault> {
        let root = Node::root(document);
        let schemas = |way| Schemas::new(&root, way, Budget::for_operations(operations));
        Ok(Self {
            base_path,
            credentials: ApiKeys::of(&root)?,
            requests: schemas(Direction::Request),
            responses: with_output.then(|| schemas(Direction::Response)),
            root,
        })
    }

    /// Without any query. A fault in it is reported when its operation is planned, if ever.
    pub(crate) fn path(&self, operation: &Operation<'d>) -> Option<String> {
        let path = server::full_path(&self.root, operation, self.base_path).ok()?;
        path.split('?').next().map(str::to_owned)
    }

    pub(crate) fn plan(
        &mut self,
        operation: &Operation<'d>,
        secrets: Vec<SecretFields>,
    ) -> Result<ToolPlan<'d>, Fault> {
        let schemas = &mut self.requests;
        let path = server::full_path(&self.root, operation, self.base_path)?;
        let description = operation.description();
        let credentials: Vec<_> = self.credentials.hidden().collect();
        let size = path.len() + description.len() + size_of_val(&credentials[..]);
        schemas.budget.spend(size, &operation.node)?;
        let (parameters, query_string) =
            parameters::declared(operation, &path, &self.credentials, schemas)?;
        let body = match operation.node.get("requestBody") {
            Some(node) => body::declared(&node.resolved()?, schemas)?,
            None => None,
        };
        let inputs = parameters.iter().map(|it| &it.schema);
        let contents = body
            .iter()
            .chain(query_string.iter().map(|(_, content)| content));
        let inputs = inputs.chain(contents.map(|it| &it.schema));
        let definitions = schemas.used_by(inputs, &operation.node)?;
        let output = match &mut self.responses {
            Some(schemas) => output::schema(operation, schemas)?,
            None => None,
        };
        Ok(ToolPlan {
            method: operation.method().clone(),
            path,
            credentials,
            parameters,
            query_string,
            body,
            definitions,
            description,
            output,
            scopes: security::scopes(&self.root, operation)?,
            secrets,
        })
    }
}
