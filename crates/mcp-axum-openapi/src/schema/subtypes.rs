//! OpenAPI's `discriminator`: where a parent is asked for, any schema that extends it may be sent.

use std::collections::{HashMap, HashSet};
use std::ptr;

use serde_json::{Value, json};

use super::budget::NODE;
use super::discriminator::{Discriminator, is_same, mapped_to, name_as_tag};
use super::merge::choices;
use super::{Direction, Schema, Schemas, View};
use crate::error::Fault;
use crate::node::Node;

/// Which of a document's named schemas extend which.
pub(super) struct Subtypes<'d> {
    by_parent: HashMap<*const Value, Vec<Node<'d>>>,
    children: HashSet<*const Value>,
    /// For each `anyOf` of subtypes that was made, the name of their tag.
    pub(super) tags: HashMap<Value, &'d str>,
}

impl<'d> Subtypes<'d> {
    /// A schema that is broken is reported if it is needed, and not here.
    pub(super) fn of(root: &Node<'d>) -> Self {
        let (mut by_parent, mut children) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        let named = root
            .get("components")
            .and_then(|it| it.members("schemas").ok());
        for (_, child) in named.unwrap_or_default() {
            let mut parts = child.list("allOf").unwrap_or_default();
            parts.extend(child.get("properties").map(|_| child.clone()));
            for parent in parts.iter().filter_map(|it| it.target().ok()?) {
                children.insert(ptr::from_ref(child.value));
                by_parent
                    .entry(ptr::from_ref(parent.value))
                    .or_default()
                    .push(child.clone());
            }
        }
        Self {
            by_parent,
            children,
            tags: HashMap::new(),
        }
    }

    fn is_child(&self, schema: &Node<'d>) -> bool {
        self.children.contains(&ptr::from_ref(schema.value))
    }

    /// The schema, and after it all that extend it, however indirectly.
    fn family(&self, parent: &Node<'d>) -> Vec<Node<'d>> {
        let (mut found, mut next) = (vec![parent.clone()], 0);
        let mut seen = HashSet::from([ptr::from_ref(parent.value)]);
        while let Some(member) = found.get(next) {
            let children = self
                .by_parent
                .get(&ptr::from_ref(member.value))
                .into_iter()
                .flatten();
            found.extend(
                children
                    .filter(|it| seen.insert(ptr::from_ref(it.value)))
                    .cloned(),
            );
            next += 1;
        }
        found
    }
}

impl<'d> Schemas<'d> {
    /// Its own, or the one that it inherits.
    pub(super) fn discriminator(
        &mut self,
        node: &Node<'d>,
    ) -> Result<Option<Discriminator<'d>>, Fault> {
        Ok(self.parts(node)?.iter().find_map(Discriminator::of))
    }

    /// The value of a `$ref` to `target`. Views that cannot differ share a definition.
    pub(super) fn refer(&mut self, target: Node<'d>, view: View) -> Result<Value, Fault> {
        let differs = view != View::Whole && self.discriminator(&target)?.is_some();
        Ok(self
            .definitions
            .refer(target, if differs { view } else { View::Whole }))
    }

    /// What the `$ref` and `allOf` of `node` mean: the parent alone if `node` is one subtype.
    pub(super) fn view_of_parts(&mut self, node: &Node<'d>, view: View) -> Result<View, Fault> {
        if view != View::Whole || self.subtypes.is_child(node) {
            return Ok(View::Own);
        }
        let mut own = node.list("allOf")?;
        if own.is_empty() {
            return Ok(View::Whole);
        }
        own.push(node.clone());
        let names_its_tag =
            self.discriminator(node)?
                .is_some_and(|Discriminator { tag, .. }| {
                    own.iter()
                        .any(|it| it.value["properties"].get(tag).is_some())
                });
        Ok(if names_its_tag {
            View::Own
        } else {
            View::Whole
        })
    }

    /// The choice among a parent's subtypes, unless it has none or lists them itself.
    pub(super) fn choice_of_subtypes(&mut self, node: &Node<'d>) -> Result<Option<Schema>, Fault> {
        let is_extended = self
            .subtypes
            .by_parent
            .contains_key(&ptr::from_ref(node.value));
        if !is_extended && !self.subtypes.is_child(node) && node.get("discriminator").is_none() {
            return Ok(None);
        }
        let lists_them = |it: &Node<'_>| it.get("oneOf").or(it.get("anyOf")).is_some();
        let is_listed = self.parts(node)?.iter().any(lists_them);
        let Some(discriminator) = self.discriminator(node)?.filter(|_| !is_listed) else {
            return Ok(None);
        };
        let branches = self.branches(node, &discriminator)?;
        if branches.is_empty() {
            return Ok(None);
        }
        let note = |note: &str| Some((note.to_owned(), node.text(note)?.into()));
        let mut choice: Schema = note("description").into_iter().collect();
        choice.insert("type".to_owned(), "object".into());
        choice.insert("anyOf".to_owned(), branches.into());
        self.budget.spend_on(&choice["anyOf"], node)?;
        self.subtypes
            .tags
            .insert(choice["anyOf"].clone(), discriminator.tag);
        Ok(Some(choice))
    }

    /// One for each subtype, and one for the parent if it can be meant itself.
    fn branches(
        &mut self,
        parent: &Node<'d>,
        discriminator: &Discriminator<'d>,
    ) -> Result<Vec<Value>, Fault> {
        let (tag, mapping) = (discriminator.tag, discriminator.mapping());
        let fallback = discriminator.fallback();
        let mut family = self.subtypes.family(parent);
        self.budget
            .spend(family.len() * (NODE + mapping.len()), parent)?;
        // A subtype has its parent's mapping, which also names its siblings.
        let is_top = !self.subtypes.is_child(parent);
        if is_top
            || (parent.get("discriminator").is_some() && mapped_to(&mapping, parent).is_empty())
        {
            for named in mapping
                .iter()
                .filter_map(|(_, to)| to.as_ref())
                .chain(&fallback)
            {
                if !family.iter().any(|it| is_same(it, named)) {
                    family.push(named.clone());
                }
            }
        }
        let allowed = self.choices_of_field(parent, tag)?;
        // A child that stands alone still needs the tag that its parent's mapping gives it.
        let lacks_its_tag = !is_top
            && allowed.len() != 1
            && self.direction == Direction::Request
            && !mapped_to(&mapping, parent).is_empty();
        if family.len() == 1 && !lacks_its_tag {
            return Ok(Vec::new());
        }
        self.budget
            .spend(allowed.len() * (allowed.len() + mapping.len()) / 8, parent)?;
        let mut unclaimed = allowed.clone();
        unclaimed.extend(
            mapping
                .iter()
                .filter(|(_, to)| to.is_none())
                .map(|(value, _)| Value::from(*value)),
        );
        let is_mapped =
            |value: &Value| mapping.iter().any(|(own, to)| value == own && to.is_some());
        unclaimed.retain(|it| !is_mapped(it));
        let mut branches = Vec::new();
        // The parent is last, since it takes the values that no subtype has.
        family.rotate_left(1);
        for member in family {
            let is_parent = is_same(&member, parent);
            let mut values = mapped_to(&mapping, &member);
            if is_parent {
                values.append(&mut unclaimed);
            } else if values.is_empty() {
                values = Some(self.choices_of_field(&member, tag)?)
                    .filter(|own| *own != allowed)
                    .unwrap_or_default();
            }
            // A mapping that leaves out the top of the family says that it is abstract.
            let is_abstract = is_parent
                && values.is_empty()
                && is_top
                && !(mapping.is_empty() && allowed.is_empty());
            if values.is_empty() {
                values.extend(name_as_tag(&member, &allowed));
            }
            unclaimed.retain(|it| !values.contains(it));
            // A reply may be of a subtype that the document lacks.
            let takes_any_tag = fallback.as_ref().is_some_and(|it| is_same(it, &member))
                || (is_parent && self.direction == Direction::Response);
            let part = json!({"$ref": self.refer(member, View::Own)?});
            if takes_any_tag || (values.is_empty() && !is_abstract) {
                branches.push(part);
            } else if !is_abstract {
                let tagged = json!({"required": [tag], "properties": {tag: {"enum": values}}});
                branches.push(json!({"allOf": [part, tagged]}));
            }
        }
        Ok(branches)
    }

    /// The values that the schema gives its field `name`, or that the nearest parent does.
    fn choices_of_field(&mut self, node: &Node<'d>, name: &str) -> Result<Vec<Value>, Fault> {
        let mut parts = vec![node.clone()];
        parts.extend(node.list("allOf")?);
        parts.extend(self.parts(node)?);
        for field in parts
            .iter()
            .filter_map(|it| it.get("properties")?.followed().ok()?.get(name))
        {
            if let Some(found) = self
                .parts(&field)?
                .iter()
                .find_map(|it| choices(it.value.as_object()?))
            {
                return Ok(found.to_vec());
            }
        }
        Ok(Vec::new())
    }

    /// Where a schema lists its variants, gives each the tags that its mapping has for it.
    pub(super) fn tag_branches(
        &mut self,
        schema: &mut Schema,
        node: &Node<'d>,
    ) -> Result<(), Fault> {
        let Some(discriminator) =
            Discriminator::of(node).filter(|_| self.direction == Direction::Request)
        else {
            return Ok(());
        };
        let (tag, mapping) = (discriminator.tag, discriminator.mapping());
        let fallback = discriminator.fallback();
        for keyword in ["oneOf", "anyOf"] {
            let converted = schema
                .get_mut(keyword)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            for (branch, converted) in node.list(keyword)?.iter().zip(converted) {
                self.budget.spend(mapping.len(), node)?;
                let variant = branch.followed()?;
                let values = mapped_to(&mapping, &variant);
                let own = self.choices_of_field(&variant, tag)?;
                let needs_tag = own.is_empty()
                    || (own.len() > values.len() && values.iter().all(|it| own.contains(it)));
                if !values.is_empty()
                    && needs_tag
                    && !fallback.as_ref().is_some_and(|it| is_same(it, &variant))
                {
                    if converted.get("$ref").is_some() {
                        converted["$ref"] = self.refer(variant, View::Own)?;
                    }
                    let tagged = json!({"properties": {tag: {"enum": values}}});
                    *converted = json!({"allOf": [converted.take(), tagged]});
                }
            }
        }
        Ok(())
    }
}
