//! A definition, checked and compiled once.

use std::sync::Arc;

use mcp_axum_protocol::MirroredParam;
use serde_json::{Value, json};

use super::apps::is_app_only;
use super::listed::Listed;
use super::{hints, input};

use crate::call::add_key_argument;
use crate::config::{Kind, SearchRole, Settings, Spec};
use crate::error::{BuildError, name_a_store};
use crate::handler::{Erased, use_a_route};
use crate::operation::{Chain, Layered};
use crate::routing::budget;
use crate::routing::completion::no_completer;
use crate::routing::definition::Definition;
use crate::routing::oversight;
use crate::routing::template::UriTemplate;
use crate::schema::{self, ArgumentReader, Validator};
use crate::wire::envelope;

pub(crate) struct Entry {
    pub(crate) spec: Arc<Spec>,
    pub(crate) listed: Listed,
    pub(crate) chain: Arc<Chain>,

    pub(crate) input_schema: Value,
    pub(crate) mirrored: Vec<MirroredParam>,
    pub(crate) template: Option<Arc<UriTemplate>>,
    pub(crate) reader: ArgumentReader,
    /// Whether its hint says that it changes nothing.
    pub(crate) read_only: bool,
    /// Whether it has a view of the Apps extension, which a client finds only in the list.
    has_view: bool,
    /// Whether only a view may call it, so that no model is to see it.
    pub(crate) app_only: bool,
    completers: Vec<(String, Erased<()>)>,
}

impl Entry {
    /// `outer` are the layers around its own, outermost first.
    pub(super) fn compile(
        definition: Definition<()>,
        outer: &Arc<[Layered]>,
        settings: &Settings,
    ) -> Result<Self, BuildError> {
        let (noun, name) = (definition.spec.kind.noun(), definition.spec.name.clone());
        Self::try_compile(definition, outer, settings)
            .map_err(|problem| BuildError::entry(noun, &name, problem))
    }

    pub(in crate::routing) fn try_compile(
        definition: Definition<()>,
        outer: &Arc<[Layered]>,
        settings: &Settings,
    ) -> Result<Self, String> {
        let Definition {
            mut spec,
            mut handler,
            completers,
            layers,
        } = definition;
        let defaults = std::mem::take(&mut spec.default_scopes);
        settings.scopes.apply_defaults(defaults, &mut spec.access);
        if spec.kind == Kind::Tool {
            spec.access.writes = spec.listing["annotations"]["readOnlyHint"] != true;
        }
        check_name(&spec)?;
        check_settings(&spec, settings)?;
        check_groups(&spec, settings)?;
        let (mut input_schema, reader) = input::compile(&spec)?;
        crate::routing::logged_arguments::check(&spec, &input_schema)?;
        if spec.idempotent {
            add_key_argument(&mut input_schema)?;
        }
        oversight::compile(&mut spec, &mut input_schema, settings)?;
        let template = (spec.kind == Kind::Template)
            .then(|| UriTemplate::parse(&spec.name).map(Arc::new))
            .transpose()?;
        check_arguments(&spec, &input_schema, template.as_deref(), &completers)?;
        spec.output = spec
            .output_schema
            .as_ref()
            .map(|schema| match spec.from_toolset {
                true => Validator::untrusted(schema, spec.output_nodes),
                false => Validator::given(schema),
            })
            .transpose()?;
        check_store(&spec, settings)?;
        if let Some(template) = &template {
            handler = template.clone().in_front_of(handler);
        }
        let layers = match layers.is_empty() {
            true => outer.clone(),
            false => outer
                .iter()
                .cloned()
                .chain(layers.into_iter().rev())
                .collect(),
        };
        if spec.kind == Kind::Tool {
            hints::write_out(&mut spec.listing);
        }
        let mut listing = listing(&spec, &input_schema);
        budget::compile(&mut spec, &mut listing)?;
        // A toolset is compiled again and again, and its author does not read the log.
        if spec.kind == Kind::Tool && !spec.from_toolset {
            input::warn_of_breaches(&spec.name, &listing);
        }
        Ok(Self {
            listed: Listed::new(listing.to_string()),
            read_only: listing["annotations"]["readOnlyHint"] == true,
            has_view: listing["_meta"]["ui"].is_object(),
            app_only: spec.kind == Kind::Tool && is_app_only(&listing),
            mirrored: if spec.kind == Kind::Tool {
                MirroredParam::find_all(&input_schema)?
            } else {
                Vec::new()
            },
            spec: Arc::new(spec),
            chain: Chain::new(layers, handler),
            completers,
            input_schema,
            template,
            reader,
        })
    }

    /// The checks of [`compile`](Self::compile) that need no endpoint.
    pub(in crate::routing) fn check_tool(spec: &Spec) -> Result<(), BuildError> {
        let check = || {
            check_name(spec)?;
            let (mut schema, _) = input::compile(spec)?;
            if spec.idempotent {
                add_key_argument(&mut schema)?;
            }
            spec.output_schema
                .as_ref()
                .map(Validator::given)
                .transpose()?;
            MirroredParam::find_all(&schema).map(drop)
        };
        check().map_err(|problem| BuildError::entry("tool", &spec.name, problem))
    }

    /// A call by name has no mirrored headers for a gateway to read, and shows no view.
    pub(crate) fn is_called_by_name(&self) -> bool {
        self.spec.role == SearchRole::Plain && self.mirrored.is_empty() && !self.has_view
    }

    /// Whether it is listed even where the other tools are behind search.
    pub(crate) fn is_pinned(&self) -> bool {
        self.spec.kind != Kind::Tool || self.spec.pinned || !self.is_called_by_name()
    }

    /// The chain that completes `argument`.
    pub(crate) fn completion(&self, argument: &str) -> Arc<Chain> {
        let found = self.completers.iter().rfind(|(name, _)| name == argument);
        self.chain
            .around(found.map_or_else(no_completer, |(_, completer)| completer.clone()))
    }
}

fn is_identifier(name: &str, longest: usize) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (1..=longest).contains(&name.len()) && name.bytes().all(is_allowed)
}

fn check_name(Spec { kind, name, .. }: &Spec) -> Result<(), String> {
    let has_scheme = || {
        name.split_once(':').is_some_and(|(scheme, _)| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && !scheme.contains(['/', '{'])
        })
    };
    let problem = match kind {
        Kind::Tool if !is_identifier(name, 128) => {
            "a tool's name must be 1 to 128 characters of A-Z, a-z, 0-9, `_`, `-` and `.`"
        }
        Kind::Resource | Kind::Template if !has_scheme() || name.contains(char::is_whitespace) => {
            "a URI must start with a scheme, as in `notes://…`, and have no spaces"
        }
        Kind::Method
            if envelope::standard_method(name).is_some() || name.starts_with("notifications/") =>
        {
            "the specification defines this method; choose another name"
        }
        _ if name.is_empty() => "its name is empty",
        _ => return Ok(()),
    };
    Err(problem.to_owned())
}

fn check_settings(spec: &Spec, settings: &Settings) -> Result<(), String> {
    spec.access.check(settings.policy)?;
    settings.scopes.check_grantable(&spec.access)?;
    if spec.cache_shared && spec.access.is_restricted() {
        return Err("a shared cache would hand it to callers that its scope or `visible_if` keeps out; remove `cache_shared`".to_owned());
    }
    if spec.resumable && (spec.task_starts_in_handler || spec.hands_off) {
        return Err(
            "a `resumable` task starts before its handler and is not handed off; remove one"
                .to_owned(),
        );
    }
    if let Some(extractor) = spec.reads_request.filter(|_| spec.resumable) {
        return Err(format!(
            "it is `resumable`, and a later run has no HTTP request for `{extractor}` to read; take what it needs from the `Principal` or the arguments"
        ));
    }
    if spec.task_starts_in_handler && spec.task.is_none() {
        return Err("`task_starts_in_handler` needs `task`".to_owned());
    }
    if let Some(extractor) = spec.stray_url_extractor {
        let problem = use_a_route(extractor);
        return Err(format!(
            "{problem}; if the endpoint's URL is meant, add `.reads_endpoint_url()`"
        ));
    }
    Ok(())
}

fn check_store(spec: &Spec, settings: &Settings) -> Result<(), String> {
    match spec {
        _ if settings.has_named_store => Ok(()),
        Spec {
            idempotent: true, ..
        } => Err(name_a_store("idempotent")),
        Spec {
            resumable: true, ..
        } => Err(name_a_store("resumable")),
        _ => Ok(()),
    }
}

fn check_groups(spec: &Spec, settings: &Settings) -> Result<(), String> {
    for name in &spec.groups {
        if !is_identifier(name, 64) {
            return Err(format!(
                "the name of its group `{name}` must be 1 to 64 characters of a-z, 0-9, `_`, `-` and `.`"
            ));
        }
        if !settings.narrows_by_url {
            return Err(format!(
                "it is in the group `{name}`, which no client can pick; add `.narrow_by_url()` to the builder"
            ));
        }
    }
    Ok(())
}

fn check_arguments(
    spec: &Spec,
    input_schema: &Value,
    template: Option<&UriTemplate>,
    completers: &[(String, Erased<()>)],
) -> Result<(), String> {
    let mut fields = schema::properties(input_schema).map(|(name, _)| name);
    let is_supplied = |name: &str| match spec.kind {
        Kind::Resource | Kind::Template => {
            template.is_some_and(|template| template.has_variable(name))
        }
        _ => input_schema["properties"].get(name).is_some(),
    };
    if let Some(field) =
        fields.find(|field| schema::is_required(input_schema, field) && !is_supplied(field))
    {
        return Err(format!(
            "its handler needs `{field}`, which is not a variable of the URI"
        ));
    }
    match completers.iter().find(|(name, _)| !is_supplied(name)) {
        Some((name, _)) => Err(format!(
            "it completes `{name}`, which is not one of its arguments"
        )),
        None => Ok(()),
    }
}

fn listing(spec: &Spec, input_schema: &Value) -> Value {
    let mut listing = spec.listing.clone();
    let key = match spec.kind {
        Kind::Resource => "uri",
        Kind::Template => "uriTemplate",
        _ => "name",
    };
    listing[key] = (*spec.name).into();
    if spec.kind == Kind::Tool {
        listing["inputSchema"] = input_schema.clone();
        if listing["title"].is_null() {
            listing["title"] = hints::title_from_name(&spec.name).into();
        }
    }
    if let Some(schema) = &spec.output_schema {
        listing["outputSchema"] = input::advertised_output(spec, schema);
    }
    if spec.kind == Kind::Prompt {
        let argument = |(name, property): (&String, &Value)| {
            let mut argument =
                json!({"name": name, "required": schema::is_required(input_schema, name)});
            for note in ["title", "description"]
                .into_iter()
                .filter(|note| property[note].is_string())
            {
                argument[note] = property[note].clone();
            }
            argument
        };
        let mut arguments: Vec<_> = schema::properties(input_schema).map(argument).collect();
        // `required` keeps the order of the struct's fields, which clients fill in by position.
        let position = |argument: &Value| {
            input_schema["required"]
                .as_array()?
                .iter()
                .position(|name| *name == argument["name"])
        };
        arguments.sort_by_key(|argument| position(argument).unwrap_or(usize::MAX));
        listing["arguments"] = arguments.into();
    }
    listing
}
