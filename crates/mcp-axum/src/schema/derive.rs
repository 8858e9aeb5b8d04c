//! From a Rust type to the schemas that are enforced and advertised.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::portable::{make_portable, split_type_list};
use super::{Node, define_recursive_root, rewrite};

/// Makes a type's schema when an endpoint is built.
pub(crate) type Derived = fn() -> Value;

/// The schema that arguments of type `T` are checked against.
pub(crate) fn derive<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// The output schema for `T`. Only objects have one, since older clients accept no other.
pub(crate) fn output<T: JsonSchema>() -> Option<Value> {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    make_portable(&mut schema);
    (schema["type"] == "object").then_some(schema)
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    rewrite(&mut schema, &mut replace_number_format);
    rewrite(&mut schema, &mut type_choices);
    // The root's title is the Rust type's name, which tells a model nothing.
    if let Some(root) = schema.as_object_mut() {
        root.remove("title");
    }
    schema
}

/// Clients warn about formats such as `uint64`, and bounds say the same.
fn replace_number_format(node: &mut Node) {
    let (least, most): (i64, u64) = match node.get("format").and_then(Value::as_str) {
        Some("int8") => (i8::MIN.into(), i8::MAX as u64),
        Some("int16") => (i16::MIN.into(), i16::MAX as u64),
        Some("int32") => (i32::MIN.into(), i32::MAX as u64),
        Some("int64" | "int128") => (i64::MIN, i64::MAX as u64),
        Some("int") => (isize::MIN as i64, isize::MAX as u64),
        Some("uint8") => (0, u8::MAX.into()),
        Some("uint16") => (0, u16::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        Some("uint64" | "uint128") => (0, u64::MAX),
        Some("uint") => (0, usize::MAX as u64),
        Some("float" | "double") => {
            node.remove("format");
            return;
        }
        _ => return,
    };
    node.remove("format");
    // A declared range can narrow the type's own, but the type cannot hold a wider one.
    let declared = |node: &Node, bound| node.get(bound).and_then(Value::as_f64);
    if declared(node, "minimum").is_none_or(|declared| declared < least as f64) {
        node.insert("minimum".to_owned(), least.into());
    }
    if declared(node, "maximum").is_none_or(|declared| declared > most as f64) {
        node.insert("maximum".to_owned(), most.into());
    }
}

/// An enum with documented variants is a bare `oneOf`, and some clients need a `type`.
fn type_choices(node: &mut Node) {
    let is_text = |branch: &Value| branch["type"] == "string";
    if let Some(Value::Array(branches)) = node.get("oneOf")
        && branches.iter().all(is_text)
    {
        node.entry("type").or_insert(json!("string"));
    }
}

/// Checks that a derived schema describes an object with named members.
pub(crate) fn require_object(schema: &Value) -> Result<(), String> {
    let is_union = ["oneOf", "anyOf", "allOf", "enum", "const"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some());
    if is_union {
        return Err("its arguments are an enum or a union, which clients reject at the root of a schema; wrap it in a struct".to_owned());
    }
    match schema.get("type") {
        Some(kind) if kind != "object" => Err(format!(
            "its arguments are of type {kind}, not an object; wrap them in a struct with named fields"
        )),
        _ => Ok(()),
    }
}

/// To a derived type, a null means the same as an absent member, so it is not offered.
pub(crate) fn without_optional_nulls(enforced: &Value) -> Value {
    let mut schema = enforced.clone();
    rewrite(&mut schema, &mut hide_optional_nulls);
    rewrite(&mut schema, &mut split_type_list);
    schema
}

/// The schema of a tool's arguments, in the form that model APIs take. Nulls stay.
pub(crate) fn portable_input(enforced: &Value) -> Value {
    let mut schema = enforced.clone();
    make_portable(&mut schema);
    schema["type"] = json!("object");
    if schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    // An argument that is added later belongs to the top level alone.
    define_recursive_root(&mut schema, "Arguments");
    schema
}

fn hide_optional_nulls(node: &mut Node) {
    let required = node
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    for (name, property) in node
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        if let Value::Object(property) = property
            && !required.iter().any(|required| required == name)
        {
            remove_null(property);
        }
    }
}

fn remove_null(node: &mut Node) {
    if node.get("default").is_some_and(Value::is_null) {
        node.remove("default");
    }
    if let Some(Value::Array(values)) = node.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = node.get_mut("type") {
        types.retain(|kind| kind != "null");
    }
    if let Some(Value::Array(branches)) = node.get_mut("anyOf") {
        branches.retain(|branch| branch["type"] != "null");
        if let [Value::Object(only)] = branches.as_mut_slice() {
            let only = std::mem::take(only);
            node.remove("anyOf");
            for (keyword, value) in only {
                node.entry(keyword).or_insert(value);
            }
        }
    }
}
