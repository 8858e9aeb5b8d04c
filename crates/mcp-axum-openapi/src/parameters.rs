//! An operation's path, query and header parameters.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcp_axum::route::{Parameter, Style};
use serde_json::Value;

use crate::body::{self, DeclaredBody};
use crate::error::Fault;
use crate::examples;
use crate::media::{Kind, is_json, kind};
use crate::node::Node;
use crate::operation::Operation;
use crate::schema::{Schema, Schemas, remove_null};

/// Where a parameter goes, and its name there. A header's name is in lower case.
type Key<'d> = (&'d str, String);

/// The value of an `in`, in the specification's case.
fn location(written: &str) -> &str {
    let mut known = ["path", "query", "querystring", "header", "cookie"].into_iter();
    known
        .find(|it| it.eq_ignore_ascii_case(written.trim()))
        .unwrap_or(written)
}

fn key<'d>(location: &'d str, name: &str) -> Key<'d> {
    match location {
        "header" => (location, name.to_ascii_lowercase()),
        _ => (location, name.to_owned()),
    }
}

/// The document's API keys.
pub(crate) struct ApiKeys<'d>(BTreeSet<Key<'d>>);

impl<'d> ApiKeys<'d> {
    pub(crate) fn of(root: &Node<'d>) -> Result<Self, Fault> {
        let mut keys = BTreeSet::new();
        if let Some(components) = root.get("components") {
            for (_, scheme) in components.members("securitySchemes")? {
                // An unread scheme could leave a key among the arguments.
                let scheme = scheme.resolved()?;
                if let (Some(location), Some(name)) =
                    (scheme.text("in").map(location), scheme.text("name"))
                {
                    keys.insert(key(location, name));
                }
            }
        }
        Ok(Self(keys))
    }

    /// Every route declares these, so that no argument can pose as one, and a reply cannot show one.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = Parameter> {
        let parameters = self
            .0
            .iter()
            .filter_map(|(location, name)| match *location {
                "query" => Some(Parameter::query(name, Schema::new().into())),
                "header" if name.parse::<http::HeaderName>().is_ok() => {
                    Some(Parameter::header(name, Schema::new().into()))
                }
                _ => None,
            });
        parameters.map(Parameter::hidden)
    }
}

pub(crate) struct DeclaredParameter<'d> {
    name: &'d str,
    location: Location,
    pub(crate) schema: Schema,
    required: bool,
    is_credential: bool,
    style: Option<Style>,
    explode: Option<bool>,
    as_json: bool,
}

type Location = fn(String, Value) -> Parameter;

impl DeclaredParameter<'_> {
    pub(crate) fn parameter(&self) -> Parameter {
        let mut parameter = (self.location)(self.name.to_owned(), self.schema.clone().into());
        if self.required {
            parameter = parameter.required();
        }
        if self.is_credential {
            parameter = parameter.hidden();
        }
        if let Some(style) = self.style {
            parameter = parameter.style(style);
        }
        if let Some(explode) = self.explode {
            parameter = parameter.explode(explode);
        }
        if self.as_json {
            parameter = parameter.as_json();
        }
        parameter
    }
}

/// An `in: querystring` parameter: its name and its content.
pub(crate) type QueryString<'d> = (&'d str, DeclaredBody<'d>);

/// Those of the path item and of the operation, which overrides them. `path` is the full one.
pub(crate) fn declared<'d>(
    operation: &Operation<'d>,
    path: &str,
    credentials: &ApiKeys<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<(Vec<DeclaredParameter<'d>>, Option<QueryString<'d>>), Fault> {
    let mut by_key = HashMap::new();
    let shared = operation.item.list("parameters")?;
    let own = operation.node.list("parameters")?;
    for (position, written) in shared.into_iter().chain(own).enumerate() {
        let node = written.resolved()?;
        let location = location(node.required_text("in")?);

        // There is only one, whatever its name.
        let name = if location == "querystring" {
            ""
        } else {
            node.required_text("name")?
        };
        let size = size_of::<DeclaredParameter<'_>>() + name.len();
        schemas.budget.spend(size, &written)?;
        by_key.insert(key(location, name), (position, written, node));
    }
    let mut nodes: Vec<_> = by_key.into_iter().collect();
    nodes.sort_by_key(|(_, (position, ..))| *position);

    let variables = variables(path);
    let (mut all, mut whole_query) = (Vec::new(), None);
    for (key, (_, written, node)) in nodes {
        let location: Location = match key.0 {
            "path" if !variables.contains(key.1.trim_start_matches('*')) => {
                let parameter = key.1;
                tracing::warn!(%operation, parameter, "a path parameter is not in the path");
                continue;
            }
            "path" => Parameter::path,
            "query" => Parameter::query,
            "querystring" => {
                whole_query = query_string(&node, schemas)?;
                continue;
            }
            "header" => Parameter::header,
            // Any cookie may be a session's, so none is an argument.
            "cookie" => continue,
            other => {
                return Err(node.broken(format!(
                    "`in` is `{other}`; it must be `path`, `query`, `querystring`, `header` or `cookie`"
                )));
            }
        };
        let content = node.members("content")?.into_iter().next();
        let holder = content
            .as_ref()
            .map_or(&node, |(_, media)| media)
            .followed()?;
        let as_json = content.is_some_and(|(media_type, _)| is_json(media_type));
        all.push(DeclaredParameter {
            name: node.required_text("name")?,
            location,
            schema: schema(&holder, [&written, &node], schemas)?,
            required: node.is("required"),
            is_credential: credentials.0.contains(&key),
            style: style(&node)?,
            explode: node.flag("explode"),
            as_json,
        });
    }
    Ok((all, whole_query))
}

fn query_string<'d>(
    node: &Node<'d>,
    schemas: &mut Schemas<'d>,
) -> Result<Option<QueryString<'d>>, Fault> {
    let Some((media_type, media)) = node.members("content")?.into_iter().next() else {
        return Err(node.unsupported("a `querystring` parameter needs `content`"));
    };
    if matches!(kind(media_type), Kind::Multipart | Kind::Bytes) {
        return Err(node.unsupported(format!("a query cannot be written as `{media_type}`")));
    }
    let Some(mut content) = body::declared(node, schemas)? else {
        return Ok(None);
    };
    examples::add(&mut content.schema, [node, &media.followed()?], schemas)?;
    Ok(Some((
        node.text("name")
            .filter(|it| !it.is_empty())
            .unwrap_or("query"),
        content,
    )))
}

/// utoipa keeps the `*` of axum's `{*rest}` in the path, and not in the parameter's name.
fn variables(path: &str) -> HashSet<&str> {
    let pieces = path.split('{').skip(1);
    let names = pieces.filter_map(|piece| piece.split_once('}'));
    names
        .map(|(name, _)| name.trim_start_matches('*'))
        .collect()
}

/// The schema in `holder`, with the notes of the parameter and of the `$ref` that named it.
fn schema<'d>(
    holder: &Node<'d>,
    [written, parameter]: [&Node<'d>; 2],
    schemas: &mut Schemas<'d>,
) -> Result<Schema, Fault> {
    let mut schema = match holder.get("schema") {
        Some(schema) => schemas.whole(&schema)?,
        None => Schema::new(),
    };
    // A parameter that is null is not sent, which leaving it out says too.
    if !parameter.is("required") {
        remove_null(&mut schema);
    }
    let description = written
        .text("description")
        .or(parameter.text("description"));
    if let Some(text) = description.filter(|text| !text.is_empty()) {
        schemas.budget.spend(text.len(), parameter)?;
        schema.insert("description".to_owned(), text.into());
    }
    examples::add(&mut schema, [parameter, holder], schemas)?;
    if parameter.is("deprecated") {
        schema.insert("deprecated".to_owned(), true.into());
    }
    Ok(schema)
}

pub(crate) fn style(node: &Node<'_>) -> Result<Option<Style>, Fault> {
    Ok(Some(match node.text("style") {
        None => return Ok(None),
        Some("simple") => Style::Simple,
        Some("label") => Style::Label,
        Some("matrix") => Style::Matrix,
        Some("form") => Style::Form,
        Some("spaceDelimited") => Style::SpaceDelimited,
        Some("pipeDelimited") => Style::PipeDelimited,
        Some("deepObject") => Style::DeepObject,
        Some(other) => return Err(node.broken(format!("OpenAPI has no style `{other}`"))),
    }))
}
