//! A tool's reply budget as it is declared and listed, and the tool that reads on.

use axum::{Extension, Json};
use mcp_axum_protocol::ToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Tool;
use super::definition::Definition;
use crate::config::{SearchRole, Settings, Spec};
use crate::error::Error;
use crate::schema;

/// The name of the tool that gives further parts.
pub(crate) const READ_MORE: &str = "read_more";
/// The key of the call that gives the next part in `_meta`, and of the note in structured content.
pub(crate) const MORE: &str = "mcp-axum/more";
/// About 8,000 tokens.
const DEFAULT_BUDGET: usize = 32_000;
/// Below this, a part has no room beside its note.
pub(crate) const LEAST_BUDGET: usize = 2_000;

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// Keeps the text, files and structured content of a result within this many bytes, together and
    /// as they are sent. A token is about four bytes. A [route tool](Self::route) has a budget of
    /// 32,000 unless it has a view, and other tools have none.
    ///
    /// A longer result is cut into parts, and the caller gets the further ones from the tool
    /// `read_more`, which the endpoint then lists. Images and audio are sent whole, and do not count.
    /// A long embedded resource is cut as text if it is text. Any other is a part of its own, which
    /// comes whole, and whose type and size the part before it gives.
    ///
    /// The listed output schema loses `required` and the other rules that a first part may not meet,
    /// and gains the field `mcp-axum/more` for that part's note. The whole result is still checked
    /// against all of it.
    ///
    /// A program can join the parts by `_meta["mcp-axum/part"]`, which has these members:
    ///
    /// | Member | Meaning |
    /// |---|---|
    /// | `number`, `count` | Which part it is, of how many |
    /// | `form` | `text`; `json`; `file`; or `quoted`, a string with a piece of JSON whose names, numbers or depth no part could hold |
    /// | `depth` | How many JSON values, one inside the other, go on from the part before. Such objects merge and such strings join. Such a list gains items, and if the depth reaches further, the first of them goes on from its last |
    ///
    /// JSON is cut at whole items of its longest list, so that each part has the reply's own shape, and
    /// text at lines. An item or a string that is too long for a part is cut too. `_meta["mcp-axum/more"]`
    /// has the next call as `{name, arguments}`, and the `fields` of `read_more` narrow the parts.
    ///
    /// The parts never take the last eighth of the caller's share of the store. If they cannot be stored,
    /// the note says so, and the call is still a success. Reading one checks the tool's scopes and layers
    /// again. Layers, idempotency records and tasks have the whole result, and a replay gives the same
    /// cursor, which then lasts at least five more minutes.
    pub fn reply_budget(mut self, bytes: usize) -> Self {
        (self.0.spec.reply_budget, self.0.spec.has_default_budget) = (Some(bytes), false);
        self
    }

    /// Sends every result whole, up to the [`result_size`](Self::result_size).
    pub fn without_reply_budget(mut self) -> Self {
        self.0.spec.reply_budget = None;
        self
    }

    pub(crate) fn with_default_budget(mut self) -> Self {
        (self.0.spec.reply_budget, self.0.spec.has_default_budget) = (Some(DEFAULT_BUDGET), true);
        self
    }
}

/// Checks a tool's budget, and lets the output schema in its `listing` admit a first part.
pub(super) fn compile(spec: &mut Spec, listing: &mut Value) -> Result<(), String> {
    // A view draws the whole result, and would not read on.
    if spec.has_default_budget && listing["_meta"]["ui"].is_object() {
        spec.reply_budget = None;
    }
    match (spec.reply_budget, listing.get_mut("outputSchema")) {
        (Some(..LEAST_BUDGET), _) => {
            return Err(format!(
                "its `reply_budget` is in bytes, and must be at least {LEAST_BUDGET}"
            ));
        }
        (Some(_), Some(schema)) => {
            schema::rewrite(schema, &mut admit_part);
            // Another schema than the root may then say which fields the reply can have.
            if ["$ref", "allOf", "anyOf"]
                .into_iter()
                .any(|keyword| schema.get(keyword).is_some())
            {
                schema::rewrite(schema, &mut admit_note);
            }
            if schema
                .as_object()
                .is_some_and(|root| root.get("type").is_none_or(|kind| kind != "array"))
            {
                let about =
                    "Set if this is only the start of the reply. It says how to get the rest.";
                schema["properties"][MORE] = json!({"type": "string", "description": about});
            }
        }
        _ => {}
    }
    Ok(())
}

/// Takes out what the start of a valid value may not meet. The whole is still checked for it.
fn admit_part(node: &mut Map<String, Value>) {
    schema::allow_fewer_fields(node);
    for keyword in [
        "required",
        "minItems",
        "contains",
        "minContains",
        "maxProperties",
        "propertyNames",
    ] {
        node.remove(keyword);
    }
    let is_short = node
        .get("maxLength")
        .and_then(Value::as_u64)
        .is_some_and(|most| most <= 64)
        || node
            .get("format")
            .and_then(Value::as_str)
            .is_some_and(|format| !["byte", "uri", "uri-reference", "regex"].contains(&format));
    if !is_short {
        node.retain(|keyword, _| !["pattern", "minLength", "format"].contains(&keyword.as_str()));
    }
}

/// Lets an object that limits its other fields hold the note.
fn admit_note(node: &mut Map<String, Value>) {
    let is_limited = ["additionalProperties", "unevaluatedProperties"]
        .into_iter()
        .any(|keyword| {
            node.get(keyword)
                .is_some_and(|rule| rule.as_bool() != Some(true))
        });
    if is_limited && let Value::Object(fields) = node.entry("properties").or_insert(json!({})) {
        fields.insert(MORE.to_owned(), json!({"type": "string"}));
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReadMore {
    /// As the shortened reply gave it.
    #[schemars(length(max = 100))]
    pub(crate) cursor: String,
    /// Gives only these fields of JSON, such as `id` and `author.name`, so that more items fit.
    #[schemars(length(max = 40), inner(length(max = 200)))]
    pub(crate) fields: Option<Vec<String>>,
}

/// The request extension that the handler of [`READ_MORE`] answers with.
#[derive(Clone)]
pub(crate) struct FoundPart(pub(crate) Result<ToolResult, Error>);

/// Anyone may call it, since a part takes the access of its own tool.
pub(super) fn read_more(settings: &Settings) -> Definition<()> {
    let description = "Get the next part of a reply that was too long to send whole. The call that gave it does not run again.";
    let answer = async |Extension(FoundPart(found)): Extension<FoundPart>, _: Json<ReadMore>| found;
    let tool = Tool::new(READ_MORE, description, answer)
        .title("Read more")
        .read_only();
    let Tool(mut definition) = tool.destructive(false).idempotent_hint().open_world(false);
    definition.spec.role = SearchRole::ReadsParts;
    definition.spec.access.public = settings.policy.allows_anonymous;
    // A part is within its own tool's limit.
    definition.spec.limits.result_size = Some(usize::MAX);
    definition
}
