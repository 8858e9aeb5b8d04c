use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::definition::Definition;
use super::{McpExtension, Prompt, Resource, Tool};
use crate::config::Kind;
use crate::operation::{self, Layered, OperationLayer};

/// The tools, resources, prompts and extensions of an endpoint.
///
/// As in axum, `S` is the state that its handlers still need. Mistakes such as a duplicate name
/// are reported by [`McpBuilder::build`](crate::McpBuilder::build).
#[must_use]
pub struct McpRouter<S = ()> {
    pub(crate) definitions: Vec<Definition<S>>,
    /// Innermost first.
    pub(crate) layers: Vec<Layered>,
    pub(crate) extensions: Vec<(String, Value)>,
}

impl<S: Clone + Send + Sync + 'static> McpRouter<S> {
    /// An empty router.
    pub fn new() -> Self {
        Self {
            definitions: Vec::new(),
            layers: Vec::new(),
            extensions: Vec::new(),
        }
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: Tool<S>) -> Self {
        self.definitions.push(tool.0);
        self
    }

    /// Adds a resource or a resource template.
    pub fn resource(mut self, resource: Resource<S>) -> Self {
        self.definitions.push(resource.0);
        self
    }

    /// Adds a prompt.
    pub fn prompt(mut self, prompt: Prompt<S>) -> Self {
        self.definitions.push(prompt.0);
        self
    }

    /// Declares an extension, and adds its methods.
    pub fn extension(mut self, extension: McpExtension<S>) -> Self {
        let (capability, methods) = extension.into_parts();
        self.extensions.push(capability);
        self.definitions.extend(methods);
        self
    }

    /// Adds everything in `other`. Its layers go on wrapping its own entries only.
    pub fn merge(mut self, other: Self) -> Self {
        for mut definition in other.definitions {
            definition.layers.extend(other.layers.iter().cloned());
            self.definitions.push(definition);
        }
        self.extensions.extend(other.extensions);
        self
    }

    /// Merges `other`, with `prefix` in front of its tool and prompt names. An underscore joins
    /// the two, unless the prefix ends in `_`, `-` or `.`. Resources keep their URIs.
    pub fn nest(self, prefix: &str, mut other: Self) -> Self {
        let joint = if prefix.is_empty() || prefix.ends_with(['_', '-', '.']) {
            ""
        } else {
            "_"
        };
        for Definition { spec, .. } in &mut other.definitions {
            if matches!(spec.kind, Kind::Tool | Kind::Prompt) {
                spec.name = format!("{prefix}{joint}{}", spec.name).into();
            }
        }
        self.merge(other)
    }

    /// Puts the tools that it has so far in a group that a URL can pick. See [`Tool::toolset`].
    pub fn toolset(mut self, name: &str) -> Self {
        let specs = self.definitions.iter_mut().map(|it| &mut it.spec);
        (specs.filter(|spec| spec.kind == Kind::Tool)).for_each(|spec| spec.join_group(name));
        self
    }

    /// Applies [`Tool::any_signed_in_caller`] to the tools and extension methods that it has so
    /// far. Those with a scope keep it.
    pub fn any_signed_in_caller(mut self) -> Self {
        for definition in &mut self.definitions {
            definition.spec.access.any_signed_in_caller = true;
        }
        self
    }

    /// Wraps every operation in a tower layer, also those of entries that are added later. The
    /// layer added last is outermost. See [`operation`].
    pub fn layer(mut self, layer: impl OperationLayer) -> Self {
        self.layers.push(operation::layered(layer));
        self
    }

    /// Supplies the state.
    pub fn with_state<S2>(self, state: S) -> McpRouter<S2> {
        let state = Arc::new(state);
        let definitions = self
            .definitions
            .into_iter()
            .map(|definition| definition.with_state(&state))
            .collect();
        McpRouter {
            definitions,
            layers: self.layers,
            extensions: self.extensions,
        }
    }
}

impl<S: Clone + Send + Sync + 'static> Default for McpRouter<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> fmt::Debug for McpRouter<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpRouter")
            .field("entries", &self.definitions)
            .finish_non_exhaustive()
    }
}
