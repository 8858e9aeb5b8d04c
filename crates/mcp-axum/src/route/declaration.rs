use std::fmt;
use std::sync::Arc;

use http::Method;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::argument_edits::Edit;
use super::fixed::{Fixed, FromCaller};
use super::reply_shape::{ReplySchemas, ReplyShape};
use super::{Body, Parameter, SecretFields, arguments, template, withhold};
use crate::auth::Principal;
use crate::schema::{self, is_same_name};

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
    pub(super) fixed: Vec<Fixed>,
    /// The fixed names whose nested fields stay arguments.
    offered_nested: Vec<String>,
    pub(super) secrets: withhold::Declarations,
    pub(super) edits: Vec<Edit>,
    pub(super) shape: ReplyShape,
    pub(super) replies: ReplySchemas,
    /// Set inside `where_present`.
    pub(super) is_lenient: bool,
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
            offered_nested: Vec::new(),
            secrets: withhold::Declarations::default(),
            edits: Vec::new(),
            shape: ReplyShape::default(),
            replies: ReplySchemas::default(),
            is_lenient: false,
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
        self.parameters.retain(|other| !other.is_same(&parameter));
        self.parameters.push(parameter);
        self
    }

    /// Declares the body. The form of a `GET` is sent as its query, where axum's `Form` reads it.
    pub fn body(mut self, body: Body) -> Self {
        if self.method == Method::GET && body.is_form() {
            return self.query_string("body", body);
        }
        self.body = Some(body);
        self
    }

    /// Declares the whole query, as OpenAPI's `in: querystring` does. The fields of a form are
    /// arguments of their own. JSON or text is the argument `name`, and is sent percent-encoded.
    pub fn query_string(mut self, name: &str, content: Body) -> Self {
        for field in content.into_query(name) {
            if !self.parameters.iter().any(|known| known.is_same(&field)) {
                self.parameters.push(field);
            }
        }
        self
    }

    /// Adds schemas that the others refer to as `#/$defs/NAME`.
    pub fn definitions(mut self, definitions: Map<String, Value>) -> Self {
        self.definitions.extend(definitions);
        self
    }

    /// Hides every parameter and field called `name`, and fills them in from the caller. If
    /// `value` gives `None` or null, the call is refused.
    ///
    /// Case and separators do not count, so `tenant_id` covers `tenantId` and the header
    /// `X-Tenant-Id`. Fields inside others are covered too, unless the name is just `id`. A dotted
    /// path such as `user.role` fixes that field, and no other `role`.
    pub fn fix(
        self,
        name: impl Into<String>,
        value: impl Fn(Option<&Principal>) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let fixed = self.new_fixed(name.into(), Arc::new(value));
        self.with_fixed(fixed)
    }

    /// As [`fix`](Self::fix), but it is no mistake if the route has no such field. An argument
    /// that takes any members still cannot carry it.
    pub fn fix_if_present(
        self,
        name: impl Into<String>,
        value: impl Fn(Option<&Principal>) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let mut fixed = self.new_fixed(name.into(), Arc::new(value));
        fixed.must_exist = false;
        self.with_fixed(fixed)
    }

    /// Leaves the fields called `name` that lie inside others to the caller, although that name is
    /// fixed. Use it where they mean something else, such as the `user_id` of each assignee.
    pub fn offer_nested(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        for fixed in &mut self.fixed {
            fixed.covers_nested &= !is_same_name(&fixed.name, &name);
        }
        self.offered_nested.push(name);
        self
    }

    fn new_fixed(&self, name: String, value: FromCaller) -> Fixed {
        let mut offered = self.offered_nested.iter().map(String::as_str).chain(["id"]);
        Fixed {
            covers_nested: !offered.any(|it| is_same_name(it, &name)),
            must_exist: !self.is_lenient,
            name,
            value,
        }
    }

    fn with_fixed(mut self, fixed: Fixed) -> Self {
        self.fixed
            .retain(|other| !is_same_name(&other.name, &fixed.name));
        self.fixed.push(fixed);
        self
    }

    /// Whether it has a parameter or field that [`fix`](Self::fix) would fill in for `name`.
    pub fn takes(&self, name: &str) -> bool {
        let fixed = self.new_fixed(name.to_owned(), Arc::new(|_| None));
        let body = || self.body.iter().map(|body| &body.schema);
        let parameters = self.parameters.iter().map(|it| &it.schema);
        let mut schemas = body().chain(parameters).chain(self.definitions.values());
        self.parameters.iter().any(|it| fixed.matches_parameter(it))
            || body().any(|it| !fixed.hide(&mut it.clone(), &self.definitions).is_empty())
            || schemas.any(|it| fixed.hide_nested(&mut it.clone()))
            || (name.contains('.') && self.has_argument(name))
    }

    /// Declares the `T` of the `Json<T>` that the handler returns, so that the fields which its
    /// schema marks `writeOnly` or `format: password` are withheld, and the paths of
    /// [`pick`](Self::pick) and [`omit`](Self::omit) are checked.
    pub fn returns<T: JsonSchema>(mut self) -> Self {
        self.replies.set_type::<T>();
        self.secret_fields(SecretFields::of(&schema::derive::<T>()))
    }

    /// Withholds fields as [`returns`](Self::returns) does, for a schema that is known only at run time.
    /// It checks no path of `pick` or `omit`.
    pub fn secret_fields(mut self, fields: SecretFields) -> Self {
        if !fields.is_empty() {
            self.secrets.fields.push(fields);
        }
        self
    }

    /// Withholds the reply's fields of this name, at any depth. Use it for a secret that is no JWT
    /// and that no schema marks.
    pub fn withhold(mut self, field: impl Into<String>) -> Self {
        self.secrets.withheld.push(field.into());
        self
    }

    /// Shows the model the reply's fields of this name, even if they hold a credential. Whoever
    /// reads the conversation can then use it, whatever the scopes of their own token.
    pub fn reveal(mut self, field: impl Into<String>) -> Self {
        self.secrets.revealed.push(field.into());
        self
    }

    /// As [`reveal`](Self::reveal), for the whole reply, also one that is not JSON.
    pub fn reveal_all(mut self) -> Self {
        self.secrets.reveals_all = true;
        self
    }

    /// Declares that the handler takes the call's transaction, such as `Tx`. Once a call has shown
    /// that it does, an idempotency key is claimed in that transaction alone. Otherwise it is also
    /// claimed while the middleware runs, and a crash in that moment leaves the outcome unknown.
    ///
    /// The store remembers what calls have shown, so after a restart of the same build such a crash leaves the key
    /// unused, once the dead instance's lease has lapsed.
    pub fn transactional(mut self) -> Self {
        self.transactional = true;
        self
    }

    /// Declares that a 302 means success, and so does a 303 after a `GET`. A 303 after any other
    /// method needs no declaration. A redirect to a login page is never a success.
    pub fn redirects_when_done(mut self) -> Self {
        self.redirects_when_done = true;
        self
    }

    /// The schema of `T`. What it refers to moves to the route's definitions, itself as `name`.
    fn derive<T: JsonSchema>(&mut self, name: &str) -> Value {
        let mut schema = schema::derive::<T>();
        schema::define_recursive_root(&mut schema, name);
        self.definitions
            .extend(schema::take_definitions(&mut schema).unwrap_or_default());
        schema
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Route({} {})", self.method, self.path)
    }
}
