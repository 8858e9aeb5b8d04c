//! The outline of a schema: which types, names and choices it has at each place.
//!
//! An outline allows all that its schema does, and more, as it has no bounds. So a value that does
//! not fit it is surely wrong, and only such a value is repaired. Where a union leaves several
//! shapes, they are followed together and never tried in turn, which keeps a walk linear.

mod compile;

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use serde_json::Value;

use super::coerce::scalar;
use super::spelling::fold;
use super::{Node, Validator};

/// An index into [`Outline::places`].
pub(super) type PlaceId = usize;

/// Indices into [`Outline::shapes`]: the ways that a value can be written.
pub(super) type Shapes = Vec<usize>;

/// The place, and its one shape, that allows any value.
pub(super) const ANYTHING: usize = 0;
pub(super) const ROOT: PlaceId = 1;

pub(super) struct Outline {
    pub(super) places: Vec<Shapes>,
    pub(super) shapes: Vec<Shape>,
}

/// One branch of a union, with all that `allOf` and `$ref` add to it.
pub(super) struct Shape {
    /// The bits of [`type_bit`].
    types: u8,
    pub(super) choices: Option<Vec<Value>>,
    pub(super) properties: BTreeMap<String, Property>,
    pub(super) others: Others,
    prefix: Vec<PlaceId>,
    items: PlaceId,
    /// The keywords that limit a string. They are compiled when first needed.
    text_rules: Option<(Value, OnceLock<Option<Validator>>)>,
}

pub(super) struct Property {
    pub(super) place: PlaceId,
    pub(super) folded: String,
    pub(super) required: bool,
}

/// What becomes of a member that is not among the properties.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Others {
    /// The schema does not mention them.
    Ignored,
    Refused,
    /// They have a meaning, as the entries of a map do.
    Taken(PlaceId),
}

const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 4;
const FRACTION: u8 = 8;
const STRING: u8 = 16;
const ARRAY: u8 = 32;
const OBJECT: u8 = 64;

fn type_bit(value: &Value) -> u8 {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() != 0.0) => FRACTION,
        Value::Number(_) => INTEGER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// JSON Schema holds `1` and `1.0` to be equal.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b || (a.is_number() && (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64())
}

impl Shape {
    pub(super) fn has_type_of(&self, value: &Value) -> bool {
        self.types & type_bit(value) != 0
    }

    /// By its type and choices alone.
    pub(super) fn allows(&self, value: &Value) -> bool {
        let is_among = |choices: &Vec<Value>| choices.iter().any(|choice| is_same(choice, value));
        self.has_type_of(value) && self.choices.as_ref().is_none_or(is_among)
    }

    /// As `allows`, but exact enough for the few values that can stand in for "not given".
    pub(super) fn allows_placeholder(&self, value: &Value, checks_formats: bool) -> bool {
        self.allows(value)
            && match (value, &self.text_rules) {
                (Value::String(_), Some((rules, compiled))) => compiled
                    .get_or_init(|| match checks_formats {
                        true => Validator::derived(rules).ok(),
                        false => Validator::given(rules).ok(),
                    })
                    .as_ref()
                    .is_none_or(|rules| rules.is_valid(value)),
                (Value::Object(_), _) => self.required().next().is_none(),
                _ => true,
            }
    }

    pub(super) fn required(&self) -> impl Iterator<Item = (&String, &Property)> {
        self.properties.iter().filter(|(_, each)| each.required)
    }

    pub(super) fn has_no_members(&self) -> bool {
        self.properties.is_empty() && !matches!(self.others, Others::Taken(_))
    }

    pub(super) fn is_tuple(&self) -> bool {
        !self.prefix.is_empty()
    }

    pub(super) fn item(&self, index: usize) -> PlaceId {
        self.prefix.get(index).copied().unwrap_or(self.items)
    }

    pub(super) fn member(&self, key: &str) -> Option<PlaceId> {
        match (self.properties.get(key), self.others) {
            (Some(property), _) => Some(property.place),
            (None, Others::Taken(place)) => Some(place),
            (None, Others::Ignored) => Some(ANYTHING),
            (None, Others::Refused) => None,
        }
    }
}

impl Outline {
    pub(super) fn each<'a>(&'a self, shapes: &[usize]) -> impl Iterator<Item = &'a Shape> + Clone {
        shapes.iter().map(|shape| &self.shapes[*shape])
    }

    /// The shapes of the member `key` of an object that has one of `shapes`.
    pub(super) fn of_member(&self, shapes: &[usize], key: &str) -> Shapes {
        self.at(self.each(shapes).filter_map(|shape| shape.member(key)))
    }

    /// As `of_member`, but only by the shapes that give the member a meaning.
    pub(super) fn of_known_member(&self, shapes: &[usize], key: &str) -> Shapes {
        let knowing = (self.each(shapes))
            .filter(|shape| shape.others != Others::Ignored || shape.properties.contains_key(key));
        self.at(knowing.filter_map(|shape| shape.member(key)))
    }

    pub(super) fn of_item(&self, shapes: &[usize], index: usize) -> Shapes {
        let arrays = self.each(shapes).filter(|shape| shape.types & ARRAY != 0);
        self.at(arrays.map(|shape| shape.item(index)))
    }

    fn at(&self, places: impl Iterator<Item = PlaceId>) -> Shapes {
        let mut shapes: Shapes = places.flat_map(|at| &self.places[at]).copied().collect();
        shapes.sort_unstable();
        shapes.dedup();
        shapes
    }

    /// The values that `place` is limited to, if it is.
    pub(super) fn choices(&self, place: PlaceId) -> Option<Vec<&Value>> {
        let lists = self.each(&self.places[place]);
        let lists: Option<Vec<_>> = lists.map(|shape| shape.choices.as_ref()).collect();
        Some(lists?.into_iter().flatten().collect())
    }

    /// Those of `shapes` that `object` can be meant as, by its tags and then by its required names,
    /// however either is spelled.
    pub(super) fn meant_by(&self, shapes: &[usize], object: &Node) -> Shapes {
        let mut meant = shapes.to_vec();
        meant.retain(|shape| self.shapes[*shape].types & OBJECT != 0);
        if meant.len() < 2 {
            return meant;
        }
        let folded: HashMap<_, _> = object.iter().map(|(key, v)| (fold(key), v)).collect();
        let given = |name: &String, property: &Property| {
            object
                .get(name)
                .or_else(|| folded.get(&property.folded).copied())
        };
        let mut prefer = |fits: &dyn Fn(&String, &Property) -> bool| {
            let mut fitting = meant.clone();
            fitting.retain(|shape| self.shapes[*shape].required().all(|(a, b)| fits(a, b)));
            if !fitting.is_empty() {
                meant = fitting;
            }
        };
        prefer(&|name, property| {
            let tag = given(name, property).zip(self.choices(property.place));
            tag.is_none_or(|(value, choices)| could_be(value, &choices))
        });
        prefer(&|name, property| given(name, property).is_some());
        meant
    }
}

fn could_be(value: &Value, choices: &[&Value]) -> bool {
    let text = value.as_str().map(|text| (fold(text), scalar(text.trim())));
    choices.iter().any(|choice| match (&text, choice) {
        (Some((folded, _)), Value::String(choice)) => *folded == fold(choice),
        (Some((_, Some(decoded))), _) => is_same(choice, decoded),
        (None, Value::String(choice)) if value.is_number() || value.is_boolean() => {
            scalar(choice).as_ref() == Some(value)
        }
        _ => is_same(choice, value),
    })
}
