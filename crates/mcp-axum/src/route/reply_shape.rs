//! Which fields of a route's reply the model gets.

use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::Error as _;
use serde_json::{Map, Value, json};

use super::field_paths::{Fields, Found, missing};
use super::schema_walk::change_each;
use super::{Route, SecretFields};
use crate::schema;
use crate::util::selection::{Selection, clean_path};

type Function = Arc<dyn Fn(Value) -> serde_json::Result<String> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct ReplyShape {
    picked: Option<Vec<String>>,
    omitted: Vec<String>,
    functions: Vec<Function>,
}

/// What is known of a route's reply. It is needed only to build the tool.
#[derive(Clone, Default)]
pub(super) struct ReplySchemas {
    document: Arc<Value>,
    schemas: Vec<Value>,
    output: Option<Value>,
    /// That of the last function's result.
    mapped: Option<fn() -> Option<Value>>,
    /// The paths that it is a mistake to lack.
    needed: Vec<String>,
}

impl ReplySchemas {
    pub(super) fn set_type<T: JsonSchema>(&mut self) {
        let generator = SchemaSettings::draft2020_12()
            .for_serialize()
            .into_generator();
        self.set_whole(generator.into_root_schema_for::<T>().to_value());
    }

    fn set_whole(&mut self, schema: Value) {
        (self.document, self.schemas) = (Arc::new(schema), vec![json!({"$ref": "#"})]);
    }

    fn fields(&self) -> Fields<'_> {
        Fields::of(&self.document, self.schemas.iter().collect())
    }
}

impl Route {
    /// Keeps only these fields of a JSON reply. A dotted path passes through lists, so
    /// `items.author.name` is that field of each item. `*` stands for any one name.
    ///
    /// A path that the reply's schema lacks is a `build` error. That schema comes from
    /// [`returns`](Self::returns) or from the OpenAPI document.
    pub fn pick(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let paths = self.reply_paths(paths);
        let is_there = |path: &String| self.has_field(path);
        if paths.is_empty() {
            self.problem = Some("its `pick` names no field".to_owned());
        } else if !self.is_lenient || paths.iter().any(is_there) {
            self.shape.picked.get_or_insert_default().extend(paths);
        }
        self
    }

    /// Leaves these fields out of a JSON reply, and out of an error's JSON too. Paths are as in
    /// [`pick`](Self::pick), over which this wins.
    pub fn omit(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let paths = self.reply_paths(paths);
        self.shape.omitted.extend(paths);
        self
    }

    /// Replaces a JSON reply with what `change` makes of it. That gets the reply after
    /// [`pick`](Self::pick) and [`omit`](Self::omit), with its credentials withheld. It may run
    /// twice for one call, so it should have no other effect.
    ///
    /// If the route has an [`output_schema`](Self::output_schema), the tool gets that of `T` in its
    /// place, or none if `T` is not an object with a schema.
    pub fn map_reply<T: Serialize + JsonSchema>(
        mut self,
        change: impl Fn(Value) -> T + Send + Sync + 'static,
    ) -> Self {
        self.shape
            .functions
            .push(Arc::new(move |reply| serde_json::to_string(&change(reply))));
        self.replies.mapped = Some(schema::output::<T>);
        self
    }

    /// Declares the schema of every success, and gives the tool that schema as it is after shaping.
    /// A reply that strays from it is an internal error.
    pub fn output_schema(mut self, schema: Value) -> Self {
        if self.replies.schemas.is_empty() {
            self.replies.set_whole(schema.clone());
        }
        let secrets = SecretFields::of(&schema);
        self.replies.output = Some(schema);
        self.secret_fields(secrets)
    }

    /// Declares the schemas that a success may have, against which paths are checked. A `$ref` in
    /// them is a pointer into `document`.
    pub fn reply_schemas(mut self, document: Arc<Value>, schemas: Vec<Value>) -> Self {
        (self.replies.document, self.replies.schemas) = (document, schemas);
        self
    }

    /// Whether the reply's schema has this path.
    pub fn has_field(&self, path: &str) -> bool {
        self.replies.fields().has_path(&clean_path(path))
    }

    /// The path in the reply's schema that is most like `path`.
    pub fn nearest_field(&self, path: &str) -> Option<String> {
        self.replies.fields().nearest(&clean_path(path))
    }

    fn reply_paths(&mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let paths: Vec<_> = paths
            .into_iter()
            .map(|it| clean_path(it.as_ref()))
            .collect();
        self.replies
            .needed
            .extend(paths.iter().filter(|_| !self.is_lenient).cloned());
        paths
    }

    /// Checks the paths, and gives the tool's output schema.
    pub(super) fn shaped_output(&self) -> Result<Option<Value>, String> {
        let ReplySchemas {
            output,
            mapped,
            needed,
            ..
        } = &self.replies;
        for path in needed {
            let fields = self.replies.fields();
            if path.is_empty() || matches!(fields.find(path), Found::Missing) {
                return Err(missing(
                    path,
                    "the fields of its reply",
                    fields.nearest(path),
                ));
            }
        }
        Ok(output.clone().and_then(|schema| match mapped {
            Some(derive) => derive(),
            None => Some(narrowed(schema, &self.shape.selection())),
        }))
    }
}

impl ReplyShape {
    pub(super) fn changes_anything(&self) -> bool {
        self.picked.is_some() || !self.omitted.is_empty() || !self.functions.is_empty()
    }

    fn selection(&self) -> Selection<'_> {
        Selection::new(self.picked.as_deref(), &self.omitted)
    }

    /// Shapes one JSON value, or each of several lines of them.
    pub(super) fn apply(&self, json: &[u8]) -> serde_json::Result<Vec<u8>> {
        let json = str::from_utf8(json).map_err(serde_json::Error::custom)?;
        let mut values = self.selection().apply(json)?;
        for value in &mut values {
            for function in &self.functions {
                *value = function(serde_json::from_str(value)?)?;
            }
        }
        Ok(values.join("\n").into())
    }

    /// An error has a shape of its own, but may repeat the record that it is about.
    pub(super) fn omit_from_error(&self, body: Vec<u8>) -> Vec<u8> {
        if self.omitted.is_empty() || !matches!(body.trim_ascii_start().first(), Some(b'{' | b'['))
        {
            return body;
        }
        let omitting = Self {
            omitted: self.omitted.clone(),
            ..Self::default()
        };
        match omitting.apply(&body) {
            Ok(shaped) => shaped,
            // Text such as `[error] taken` has no fields.
            Err(_) if !body.contains(&b'{') => body,
            Err(_) => Vec::new(),
        }
    }
}

fn narrowed(mut schema: Value, selection: &Selection<'_>) -> Value {
    if selection.keeps_all() {
        return schema;
    }
    // The fields of a recursive root are narrowed at the top alone.
    schema::define_recursive_root(&mut schema, "Reply");
    let document = schema.clone();
    narrow(&mut schema, &document, selection);
    schema::drop_unused_definitions(&mut schema);
    schema
}

fn narrow(schema: &mut Value, document: &Value, selection: &Selection<'_>) {
    let mut change = |node: &mut Map<String, Value>| {
        schema::allow_fewer_fields(node);
        // A map's values may each have lost other fields.
        node.retain(|keyword, value| {
            let is_of_a_map = [
                "additionalProperties",
                "patternProperties",
                "unevaluatedProperties",
            ]
            .contains(&&**keyword);
            !(["examples", "default"].contains(&&**keyword) || (is_of_a_map && value.is_object()))
        });
        if let Some(Value::Array(names)) = node.get_mut("required") {
            names.retain(|name| {
                name.as_str()
                    .and_then(|name| selection.member(name))
                    .is_some()
            });
        }
        if let Some(Value::Object(fields)) = node.get_mut("properties") {
            fields.retain(|name, field| {
                let inside = selection.member(name);
                inside
                    .map(|inside| narrow(field, document, &inside))
                    .is_some()
            });
        }
        true
    };
    if !selection.keeps_all() {
        change_each(schema, document, &mut change);
    }
}
