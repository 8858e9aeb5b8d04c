//! Where a schema has fields that are marked as secret.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::{fmt, ptr};

use serde_json::Value;

use crate::route::schema_walk::{Step, children};
use crate::schema::is_secret;

/// The fields that a schema marks `writeOnly` or `format: password`, at any depth. Give it to
/// [`Route::secret_fields`](crate::route::Route::secret_fields). Clones are cheap.
#[derive(Clone, Default)]
pub struct SecretFields {
    /// Only the schemas that lead to a mark.
    nodes: Arc<[SchemaNode]>,
    root: Option<usize>,
    pub(super) is_by_name: bool,
}

#[derive(Default)]
struct SchemaNode {
    is_secret: bool,
    children: Vec<(Step, usize)>,
}

impl SecretFields {
    /// Reads several schemas at once, and gives the fields of each. A `$ref` is a pointer into
    /// `document`, which for a self-contained schema is that schema.
    pub fn find<'a>(
        document: &'a Value,
        schemas: impl IntoIterator<Item = &'a Value>,
    ) -> Vec<Self> {
        let mut seen = Seen::default();
        let roots: Vec<_> = schemas.into_iter().map(|schema| seen.id(schema)).collect();
        let mut nodes = Vec::new();
        while let Some(&schema) = seen.schemas.get(nodes.len()) {
            let children = children(schema, document).into_iter();
            nodes.push(SchemaNode {
                is_secret: schema.as_object().is_some_and(is_secret),
                children: children
                    .map(|(step, child)| (step, seen.id(child)))
                    .collect(),
            });
        }
        let (nodes, new_ids) = keep_paths_to_marks(nodes);
        let fields = |root: usize| Self {
            nodes: nodes.clone(),
            root: new_ids[root],
            is_by_name: false,
        };
        roots.into_iter().map(fields).collect()
    }

    /// Looks for text under the fields' names anywhere in a reply, and not where the schema has
    /// them. That suits a request's schema, whose values a reply may repeat in any shape.
    #[must_use]
    pub fn by_name(mut self) -> Self {
        self.is_by_name = true;
        self
    }

    pub(in crate::route) fn of(schema: &Value) -> Self {
        Self::find(schema, [schema]).pop().unwrap_or_default()
    }

    pub(in crate::route) fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// The last step to each marked value.
    pub(super) fn last_steps(&self) -> Vec<&Step> {
        let (mut waiting, mut seen) = (Vec::from_iter(self.root), HashSet::new());
        let mut steps = Vec::new();
        while let Some(id) = waiting.pop() {
            for (step, child) in &self.nodes[id].children {
                if !matches!(step, Step::Same)
                    && Position::at(vec![(&self.nodes, *child)]).is_secret()
                {
                    steps.push(step);
                }
                waiting.extend(seen.insert(*child).then_some(*child));
            }
        }
        steps
    }
}

impl fmt::Debug for SecretFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretFields").finish_non_exhaustive()
    }
}

/// Numbers the schemas in the order that they are met.
#[derive(Default)]
struct Seen<'a> {
    ids: HashMap<*const Value, usize>,
    schemas: Vec<&'a Value>,
}

impl<'a> Seen<'a> {
    fn id(&mut self, schema: &'a Value) -> usize {
        *self.ids.entry(ptr::from_ref(schema)).or_insert_with(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        })
    }
}

/// Gives the nodes that lead to a mark, and the new id of each old one.
fn keep_paths_to_marks(nodes: Vec<SchemaNode>) -> (Arc<[SchemaNode]>, Vec<Option<usize>>) {
    let mut parents = vec![Vec::new(); nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        for (_, child) in &node.children {
            parents[*child].push(id);
        }
    }
    let mut waiting: Vec<_> = (0..nodes.len()).filter(|id| nodes[*id].is_secret).collect();
    let mut new_ids = vec![None; nodes.len()];
    while let Some(id) = waiting.pop() {
        new_ids[id] = Some(0);
        waiting.append(&mut parents[id]);
    }
    for (new, id) in new_ids.iter_mut().flatten().enumerate() {
        *id = new;
    }
    let kept = nodes
        .into_iter()
        .zip(&new_ids)
        .filter(|(_, id)| id.is_some());
    let kept = kept.map(|(node, _)| {
        let children = node.children.into_iter();
        let children = children.filter_map(|(step, child)| Some((step, new_ids[child]?)));
        SchemaNode {
            is_secret: node.is_secret,
            children: children.collect(),
        }
    });
    (kept.collect(), new_ids)
}

/// The schemas that describe one value of a reply.
pub(super) struct Position<'a>(Vec<(&'a [SchemaNode], usize)>);

impl<'a> Position<'a> {
    pub(super) fn root(all: &'a [SecretFields]) -> Self {
        let roots = all.iter().filter_map(|it| Some((&*it.nodes, it.root?)));
        Self::at(roots.collect())
    }

    fn at(mut waiting: Vec<(&'a [SchemaNode], usize)>) -> Self {
        let mut found: Vec<(&[SchemaNode], usize)> = Vec::new();
        while let Some((nodes, id)) = waiting.pop() {
            if !found.iter().any(|it| it.1 == id && ptr::eq(it.0, nodes)) {
                found.push((nodes, id));
                let same = nodes[id]
                    .children
                    .iter()
                    .filter(|it| matches!(it.0, Step::Same));
                waiting.extend(same.map(|it| (nodes, it.1)));
            }
        }
        Self(found)
    }

    fn step(&self, fits: impl Fn(&Step) -> bool) -> Self {
        let mut next = Vec::new();
        for &(nodes, id) in &self.0 {
            let children = nodes[id].children.iter().filter(|it| fits(&it.0));
            next.extend(children.map(|it| (nodes, it.1)));
        }
        Self::at(next)
    }

    pub(super) fn member(&self, name: &str) -> Self {
        self.step(|step| match step {
            Step::Member(own) => own == name,
            Step::OtherMembers(named) => named.iter().all(|own| own != name),
            _ => false,
        })
    }

    pub(super) fn item(&self, index: usize) -> Self {
        self.step(|step| {
            matches!(step, Step::Items) || matches!(step, Step::Item(at) if *at == index)
        })
    }

    pub(super) fn is_secret(&self) -> bool {
        self.0.iter().any(|(nodes, id)| nodes[*id].is_secret)
    }

    pub(super) fn leads_to_a_mark(&self) -> bool {
        !self.0.is_empty()
    }
}
