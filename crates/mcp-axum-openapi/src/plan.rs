//! All that the document says of one operation's tool.

use http::Method;
use mcp_axum::route::{Parameter, Route, SecretFields};
use serde_json::Value;

use crate::error::Fault;
use crate::node::Node;
use crate::operation::Operation;
use crate::parameters::ApiKeys;
use crate::schema::{Budget, Direction, Schema, Schemas, remove_patterns};
use crate::{body, output, parameters, security, server};

pub(crate) struct ToolPlan<'d> {
    method: Method,
    path: String,
    credentials: Vec<Parameter>,
    parameters: Vec<parameters::DeclaredParameter<'d>>,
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

    /// Says whether there were any.
    pub(crate) fn remove_patterns(&mut self) -> bool {
        let parameters = self.parameters.iter_mut().map(|it| &mut it.schema);
        let body = self.body.iter_mut().map(|it| &mut it.schema);
        let definitions = self.definitions.values_mut();
        let schemas = parameters.chain(body).chain(&mut self.output);
        let schemas = schemas.chain(definitions.filter_map(Value::as_object_mut));
        schemas.map(remove_patterns).filter(|found| *found).count() > 0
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
        let parameters = parameters::declared(operation, &path, &self.credentials, schemas)?;
        let body = body::declared(operation, schemas)?;
        let inputs = parameters.iter().map(|it| &it.schema);
        let inputs = inputs.chain(body.iter().map(|it| &it.schema));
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
            body,
            definitions,
            description,
            output,
            scopes: security::scopes(&self.root, operation)?,
            secrets,
        })
    }
}
