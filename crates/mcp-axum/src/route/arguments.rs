//! From what a route takes to a tool's flat arguments.

use std::collections::HashSet;

use http::{HeaderName, HeaderValue, Method};
use serde_json::{Map, Value, json};

use super::defaults::usable_default;
use super::field_paths::hint;
use super::fixed::NestedFields;
use super::parameter::Place;
use super::protected::{is_offered, warn_if_unsent};
use super::template::{self, RoutePath};
use super::uri::UriPlan;
use super::values::ValueSource;
use super::{App, Body, Parameter, Route, body};
use crate::schema;

/// The longest key that model APIs take.
pub(super) const LONGEST_KEY: usize = 64;
const BODY: &str = "body";

/// How to make a route's request from a call.
pub(super) struct RequestPlan {
    pub(super) method: Method,
    pub(super) redirects_when_done: bool,
    pub(super) path: RoutePath,
    pub(super) uri: UriPlan,
    pub(super) headers: Vec<(Parameter, ValueSource)>,
    pub(super) body: Option<Body>,
    /// The media type of a body that is JSON.
    pub(super) json_type: Option<HeaderValue>,
    /// The key of the whole body, unless it is made of `fields` alone.
    pub(super) whole_body: Option<&'static str>,
    pub(super) fields: Vec<BodyField>,
    /// Each multipart field that is a file, and the key of its file's name.
    pub(super) file_names: Vec<(String, String)>,
    pub(super) nested: NestedFields,
    /// The names of the parameters that are declared as credentials.
    pub(super) hidden: Vec<String>,
    /// What is sent for an argument that the route needs and the caller left out, by its key.
    pub(super) defaults: Vec<(String, Value)>,
}

/// A top-level field of the body.
pub(super) struct BodyField {
    pub(super) name: String,
    /// The name as JSON, with its colon.
    pub(super) label: String,
    pub(super) source: ValueSource,
}

impl BodyField {
    fn new(name: String, source: ValueSource) -> Self {
        let label = format!("{}:", json!(name));
        Self {
            name,
            label,
            source,
        }
    }
}

impl RequestPlan {
    /// Whether an argument sets this header.
    pub(super) fn offers_header(&self, name: &str) -> bool {
        let mut offered = self
            .headers
            .iter()
            .filter(|it| matches!(it.1, ValueSource::Argument(_)));
        offered.any(|(parameter, _)| parameter.name.eq_ignore_ascii_case(name))
    }

    fn add(&mut self, parameter: Parameter, source: ValueSource) {
        if let (Place::Query, ValueSource::Argument(key)) = (parameter.place, &source) {
            self.nested.in_query.push(key.clone());
            self.nested
                .spread
                .extend(parameter.spreads_members().then(|| key.clone()));
        }
        match parameter.place {
            Place::Path => self.uri.bind(&parameter, &source),
            Place::Query => self.uri.query.push((parameter, source)),
            Place::Header => self.headers.push((parameter, source)),
        }
    }
}

/// The arguments so far.
#[derive(Default)]
struct ToolArguments {
    properties: Map<String, Value>,
    required: Vec<String>,
    /// Names that are fit to be keys, which a changed name must leave to their owners.
    reserved: HashSet<String>,
}

impl ToolArguments {
    /// Gives the argument's key. `place` tells it from another of its name.
    fn add(&mut self, name: &str, place: &str, schema: Value, required: bool) -> String {
        let stem = key_for(name);
        let endings = [String::new(), format!("_{place}")].into_iter();
        let key = endings
            .chain((2..).map(|number| format!("_{place}{number}")))
            .map(|ending| {
                format!(
                    "{}{ending}",
                    &stem[..stem.len().min(LONGEST_KEY - ending.len())]
                )
            })
            .find(|key| {
                !self.properties.contains_key(key) && (key == name || !self.reserved.contains(key))
            })
            .unwrap_or_default();
        self.required.extend(required.then(|| key.clone()));
        self.properties.insert(key.clone(), schema);
        key
    }
}

/// A key that model APIs take, for a name such as `filter[status]` or `StartTime<`.
pub(super) fn key_for(name: &str) -> String {
    let is_invalid = |c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c);
    let spelled = name.replace('<', " lt ").replace('>', " gt ");
    let words: Vec<_> = spelled
        .split(is_invalid)
        .filter(|word| !word.is_empty())
        .collect();
    match words.is_empty() {
        true => "value".to_owned(),
        false => words.join("_"),
    }
}

/// Whether all that the schema says is said by its named fields.
pub(super) fn is_plain_object(schema: &Value) -> bool {
    const WHOLE: [&str; 12] = [
        "$ref",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "if",
        "enum",
        "const",
        "patternProperties",
        "dependentRequired",
        "dependentSchemas",
        "minProperties",
    ];
    let is_closed = |keyword| schema.get(keyword).is_none_or(|further| *further == false);
    schema["properties"].is_object()
        && schema
            .get("type")
            .is_none_or(|kind| kind == "object" || *kind == json!(["object", "null"]))
        && is_closed("additionalProperties")
        && is_closed("unevaluatedProperties")
        && WHOLE.iter().all(|keyword| schema.get(keyword).is_none())
}

fn check(route: &Route, app: &App) -> Result<(), String> {
    route
        .problem
        .clone()
        .map_or_else(|| app.check(&route.path), Err)?;
    for Parameter { place, name, .. } in &route.parameters {
        let is_variable = || {
            template::variables(&route.path)
                .any(|variable| variable.trim_start_matches('*') == name)
        };
        match place {
            Place::Path if !is_variable() => {
                return Err(format!("`{}` has no variable `{name}`", route.path));
            }
            Place::Header if name.parse::<HeaderName>().is_err() => {
                return Err(format!("`{name}` is not a header's name"));
            }
            _ => {}
        }
    }
    let mut needed = route
        .fixed
        .iter()
        .filter(|it| it.must_exist)
        .map(|it| &it.name);
    if let Some(name) = needed.find(|name| !route.takes(name)) {
        return Err(format!(
            "it fixes `{name}`, which is not a parameter or body field of its route{}",
            hint(route.nearest_argument(name))
        ));
    }
    route.body.iter().try_for_each(Body::check)
}

/// The plan, and the schema of its arguments.
pub(super) fn plan(route: Route, app: &App) -> Result<(RequestPlan, Value), String> {
    check(&route, app)?;
    let in_query = route
        .parameters
        .iter()
        .filter(|parameter| parameter.place == Place::Query);
    let (path, query) = route.path.split_once('?').unwrap_or((&route.path, ""));
    let constants = query.split('&').filter(|pair| !pair.is_empty());
    let constants: Vec<_> = constants.filter_map(|it| it.split('=').next()).collect();
    let names = in_query.map(|parameter| parameter.name.as_str());
    let names = names.chain(constants.clone()).map(str::to_owned).collect();
    let hidden = route.parameters.iter().filter(|it| it.hidden);
    let mut plan = RequestPlan {
        hidden: hidden.map(|it| it.name.clone()).collect(),
        nested: NestedFields {
            fixed: route.fixed.clone(),
            adds_objects: !matches!(route.method, Method::PUT | Method::PATCH),
            ..NestedFields::default()
        },
        method: route.method,
        redirects_when_done: route.redirects_when_done,
        path: RoutePath(path.into()),
        uri: UriPlan::new(path, query, names),
        headers: Vec::new(),
        json_type: route.body.as_ref().and_then(Body::json_type),
        body: route.body,
        whole_body: None,
        fields: Vec::new(),
        file_names: Vec::new(),
        defaults: Vec::new(),
    };
    let mut offered = Vec::new();
    for parameter in route.parameters {
        if parameter.place == Place::Query && constants.contains(&parameter.name.as_str()) {
            continue;
        }
        match route
            .fixed
            .iter()
            .find(|it| it.matches_parameter(&parameter))
        {
            Some(fixed) => plan.add(parameter, ValueSource::Fixed(fixed.value.clone())),
            None if is_offered(&parameter, app) => offered.push(parameter),
            None => warn_if_unsent(&parameter, path, app),
        }
    }
    offered.sort_by_key(|parameter| parameter.place as u8);
    let mut offer = ToolArguments {
        reserved: offered
            .iter()
            .map(|parameter| parameter.name.clone())
            .collect(),
        ..ToolArguments::default()
    };
    if let Some(body) = plan.body.take() {
        let mut schema = body.schema.clone();
        for fixed in &route.fixed {
            for name in fixed.hide(&mut schema, &route.definitions) {
                plan.nested.replaced.push(name.clone());
                plan.fields.push(BodyField::new(
                    name,
                    ValueSource::Fixed(fixed.value.clone()),
                ));
            }
        }
        offer_body(&mut plan, &mut offer, &body, schema);
        plan.body = Some(body);
    }
    for mut parameter in offered {
        let place = ["path", "query", "header"][parameter.place as usize];
        let key = offer.add(
            &parameter.name,
            place,
            parameter.schema.take(),
            parameter.required,
        );
        plan.add(parameter, ValueSource::Argument(key));
    }
    offer.required.retain(|key| {
        // A default would overwrite a stored field that the caller only forgot.
        let is_field =
            |it: &BodyField| matches!(&it.source, ValueSource::Argument(own) if own == key);
        let may_overwrite = !plan.nested.adds_objects
            && (plan.whole_body == Some(key) || plan.fields.iter().any(is_field));
        let default = usable_default(&offer.properties[key], &route.definitions);
        let Some(default) = default.filter(|_| !may_overwrite) else {
            return true;
        };
        plan.defaults.push((key.clone(), default));
        false
    });
    let mut schema =
        json!({"type": "object", "properties": offer.properties, "additionalProperties": false});
    if !offer.required.is_empty() {
        schema["required"] = offer.required.into();
    }
    if !route.definitions.is_empty() {
        schema["$defs"] = route.definitions.into();
    }
    plan.nested.hide(&mut schema);
    Ok((plan, schema))
}

/// `schema` is the body's, less its fixed fields.
fn offer_body(plan: &mut RequestPlan, offer: &mut ToolArguments, body: &Body, schema: Value) {
    let fields = || schema::properties(&schema);
    let is_free_form = schema::properties(&body.schema).next().is_none()
        && schema["additionalProperties"] != false;
    if !is_plain_object(&schema)
        || is_free_form
        || fields().any(|(name, _)| offer.reserved.contains(name))
    {
        plan.whole_body = Some(BODY);
        let key = offer.add(BODY, BODY, schema, body.required);
        plan.nested.spread.push(key);
        return;
    }
    offer
        .reserved
        .extend(fields().map(|(name, _)| name.clone()));
    for (name, field) in fields() {
        let required = body.required && schema::is_required(&schema, name);
        let key = offer.add(name, BODY, field.clone(), required);
        if body.is_multipart() && body::is_bytes(field) {
            let about =
                json!({"type": "string", "description": format!("The file name for `{key}`.")});
            let wanted = format!("{key}_filename");
            if !offer.reserved.contains(&wanted) {
                plan.file_names
                    .push((name.clone(), offer.add(&wanted, BODY, about, false)));
            }
        }
        plan.fields
            .push(BodyField::new(name.clone(), ValueSource::Argument(key)));
    }
}
