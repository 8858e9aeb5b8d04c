use std::fmt;
use std::sync::Arc;

use http::Method;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::{Body, Parameter, arguments, template};
use crate::auth::Principal;
use crate::schema;

pub(super) type Fix = Arc<dyn Fn(Option<&Principal>) -> Option<Value> + Send + Sync>;

/// What one of the app's routes takes. Give it to [`Tool::route`](crate::Tool::route).
///
/// Parameters and the body's fields become flat arguments under their own names. A body that is
/// not a plain object, or that has a field named as a parameter, is the one argument `body`.
#[derive(Clone)]
#[must_use]
pub struct Route {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Option<Body>,
    pub(super) definitions: Map<String, Value>,
    pub(super) fixed: Vec<(String, Fix)>,
    pub(super) transactional: bool,
    pub(super) redirects_when_done: bool,
    pub(super) problem: Option<String>,
}

macro_rules! methods {
    ($($name:ident $method:ident),+) => {$(
        #[doc = concat!("A `", stringify!($method), "` route.")]
        pub fn $name(path: impl Into<String>) -> Self {
            Self::new(Method::$method, path)
        }
    )+};
}

impl Route {
    /// A route at a path as axum writes it. A variable with no declared type is a string. A
    /// query after the path, as in `/runs?beta=true`, is sent with every request.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let path = path.into();
        let text = |name| Parameter::path(name, json!({"type": "string"}));
        Self {
            parameters: template::variables(&path).map(text).collect(),
            method,
            path,
            body: None,
            definitions: Map::new(),
            fixed: Vec::new(),
            transactional: false,
            redirects_when_done: false,
            problem: None,
        }
    }

    methods!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

    /// Declares the `T` of the handler's `Path<T>`: one value, a tuple or a struct.
    pub fn path<T: JsonSchema>(mut self) -> Self {
        let schema = self.derive::<T>("Path");
        let names: Vec<_> = template::variables(&self.path).map(str::to_owned).collect();
        let in_order = schema["prefixItems"]
            .as_array()
            .map_or(std::slice::from_ref(&schema), Vec::as_slice);
        let parameters: Vec<_> = match schema["properties"].is_object() {
            true => schema::properties(&schema).collect(),
            false if in_order.len() == names.len() => names.iter().zip(in_order).collect(),
            false => {
                let (path, given) = (&self.path, in_order.len());
                self.problem = Some(format!(
                    "`{path}` has {} variables, and its `path` type has {given}",
                    names.len()
                ));
                return self;
            }
        };
        parameters.into_iter().fold(self, |route, (name, schema)| {
            route.parameter(Parameter::path(name, schema.clone()))
        })
    }

    /// Declares the `T` of the handler's `Query<T>`, which is a struct.
    pub fn query<T: JsonSchema>(mut self) -> Self {
        let schema = self.derive::<T>("Query");
        if !arguments::is_plain_object(&schema) {
            self.problem = Some("its `query` type must be a struct with named fields".to_owned());
        }
        schema::properties(&schema).fold(self, |route, (name, field)| {
            let mut parameter = Parameter::query(name, field.clone());
            parameter.required = schema::is_required(&schema, name);
            route.parameter(parameter)
        })
    }

    /// Declares the `T` of the handler's `Json<T>`.
    pub fn json<T: JsonSchema>(mut self) -> Self {
        let schema = self.derive::<T>("Body");
        self.body(Body::new("application/json", schema))
    }

    /// Declares the `T` of the handler's `Form<T>`, which on a `GET` route is the query.
    pub fn form<T: JsonSchema>(mut self) -> Self {
        if self.method == Method::GET {
            return self.query::<T>();
        }
        let schema = self.derive::<T>("Body");
        self.body(Body::new("application/x-www-form-urlencoded", schema))
    }

    /// Declares a parameter, in place of any of that name in that place.
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters
            .retain(|other| other.place != parameter.place || other.name != parameter.name);
        self.parameters.push(parameter);
        self
    }

    /// Declares the body.
    pub fn body(mut self, body: Body) -> Self {
        self.body = Some(body);
        self
    }

    /// Adds schemas that the others refer to as `#/$defs/NAME`.
    pub fn definitions(mut self, definitions: Map<String, Value>) -> Self {
        self.definitions.extend(definitions);
        self
    }

    /// Hides the parameters and top-level body fields called `name`, and fills them in from the
    /// caller. If `value` gives `None` or null, the call is refused.
    pub fn fix(
        mut self,
        name: impl Into<String>,
        value: impl Fn(Option<&Principal>) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        self.fixed.retain(|(other, _)| *other != name);
        self.fixed.push((name, Arc::new(value)));
        self
    }

    /// Declares that the handler takes the call's transaction, such as `Tx`. An idempotency key is
    /// then claimed in that transaction alone. Otherwise it is also claimed while the middleware
    /// runs, and a crash in that moment leaves the outcome unknown.
    pub fn transactional(mut self) -> Self {
        self.transactional = true;
        self
    }

    /// Declares that a 303 means success, as after a form. Otherwise it is an error unless the
    /// handler took the transaction, since login middleware refuses with the same status.
    pub fn redirects_when_done(mut self) -> Self {
        self.redirects_when_done = true;
        self
    }

    /// Whether it has a parameter or a top-level body field called `name`.
    #[doc(hidden)]
    pub fn takes(&self, name: &str) -> bool {
        let mut body = self.body.iter().map(|body| body.schema.clone());
        self.parameters
            .iter()
            .any(|parameter| arguments::is_called(parameter, name))
            || body.any(|mut schema| arguments::hide(&mut schema, name, &self.definitions))
    }

    /// The schema of `T`. What it refers to moves to the route's definitions, itself as `name`.
    fn derive<T: JsonSchema>(&mut self, name: &str) -> Value {
        let mut schema = schema::derive::<T>();
        let is_recursive = schema::repoint_root(&mut schema, name);
        if let Some(Value::Object(definitions)) =
            schema.as_object_mut().and_then(|root| root.remove("$defs"))
        {
            self.definitions.extend(definitions);
        }
        if is_recursive {
            self.definitions.insert(name.to_owned(), schema.clone());
        }
        schema
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Route({} {})", self.method, self.path)
    }
}
