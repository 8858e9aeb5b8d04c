//! The operations of a document.

use std::collections::HashMap;
use std::fmt;

use http::Method;
use serde_json::Value;

use crate::error::{Fault, Skipped};
use crate::name::tool_name;
use crate::node::{BUNDLE, Node};

const LONGEST_TITLE: usize = 80;

const METHODS: [(&str, Method); 9] = [
    ("get", Method::GET),
    ("post", Method::POST),
    ("put", Method::PUT),
    ("patch", Method::PATCH),
    ("delete", Method::DELETE),
    ("head", Method::HEAD),
    ("options", Method::OPTIONS),
    ("trace", Method::TRACE),
    ("query", Method::QUERY),
];

/// One method at one path of the document, as a predicate sees it.
pub struct Operation<'d> {
    method: Method,
    path: &'d str,
    name: String,
    pub(crate) node: Node<'d>,
    /// The path item, which holds what the path's operations share.
    pub(crate) item: Node<'d>,
}

impl<'d> Operation<'d> {
    /// Its `operationId`.
    pub fn id(&self) -> Option<&'d str> {
        self.node.text("operationId")
    }

    /// The name that its tool gets.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its method.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Its path as the document writes it, such as `/tickets/{id}`.
    pub fn path(&self) -> &'d str {
        self.path
    }

    /// Whether it has this tag.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags().any(|own| own == tag)
    }

    /// Any of its members, such as `deprecated`, `security` or an `x-` extension.
    pub fn get(&self, member: &str) -> Option<&'d Value> {
        self.node.value.get(member)
    }

    /// Its id, unless it is the `HEAD` that a generator made from the path's `GET`, id and all.
    pub(crate) fn own_id(&self) -> Option<&'d str> {
        let id_of_get = self.item.value["get"]["operationId"].as_str();
        let is_copy = self.method == Method::HEAD && self.id() == id_of_get;
        self.id().filter(|_| !is_copy)
    }

    pub(crate) fn tags(&self) -> impl Iterator<Item = &'d str> {
        let tags = self.get("tags").and_then(Value::as_array);
        tags.into_iter().flatten().filter_map(Value::as_str)
    }

    pub(crate) fn method_and_path(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// `None` where the words of its tool's name will do.
    pub(crate) fn title(&self) -> Option<String> {
        let summary = self
            .node
            .text("summary")
            .map(|it| it.trim().trim_end_matches('.'));
        let is_short =
            |it: &&str| (1..=LONGEST_TITLE).contains(&it.chars().count()) && !it.contains('\n');
        match (summary.filter(is_short), self.id()) {
            (Some(summary), _) => Some(summary.to_owned()),
            (None, Some(id)) if id == self.name => None,
            // The name ends in a hash.
            (None, _) => Some(self.method_and_path()),
        }
    }

    pub(crate) fn description(&self) -> String {
        let own = [&self.node, &self.item].into_iter().find_map(prose);
        let text = own.unwrap_or_else(|| self.method_and_path());
        if self.node.is("deprecated") {
            format!("Deprecated. {text}")
        } else {
            text
        }
    }
}

fn prose(node: &Node<'_>) -> Option<String> {
    let text = |key| node.text(key).map(str::trim).filter(|t| !t.is_empty());
    match (text("summary"), text("description")) {
        (Some(summary), Some(rest)) if !repeats(rest, summary) => {
            Some(format!("{summary}\n\n{rest}"))
        }
        (summary, rest) => rest.or(summary).map(str::to_owned),
    }
}

/// Whether a description says what its summary does, as "Delete an application." does for
/// "Delete Application": its first sentence starts alike, and has each word in order.
fn repeats(description: &str, summary: &str) -> bool {
    let words = |text: &str| -> Vec<_> {
        let words = text.split(|it: char| !it.is_alphanumeric());
        words
            .filter(|it| !it.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let sentence = description.split(['.', '\n']).next().unwrap_or_default();
    let (said, wanted) = (words(sentence), words(summary));
    let mut rest = said.iter();
    description.starts_with(summary)
        || (said.first() == wanted.first() && wanted.iter().all(|word| rest.any(|it| it == word)))
}

/// As in `GET /tickets (list_tickets)`.
impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.method_and_path())?;
        self.id().map_or(Ok(()), |id| write!(f, " ({id})"))
    }
}

impl fmt::Debug for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) struct Operations<'d> {
    pub(crate) operations: Vec<Operation<'d>>,
    /// The paths and operations that are in another file, where no choice can see them.
    pub(crate) elsewhere: Vec<Skipped>,
}

pub(crate) fn list(document: &Value) -> Result<Operations<'_>, Fault> {
    let (mut operations, mut elsewhere) = (Vec::new(), Vec::new());
    let root = Node::root(document);
    if root.get("paths").is_none() {
        return Err(root.broken("it has no `paths`, so there is no operation to choose"));
    }
    for (path, item) in root.members("paths")? {
        if path.starts_with("x-") || item.value.is_null() {
            continue;
        }
        if METHODS
            .iter()
            .any(|(key, _)| key.eq_ignore_ascii_case(path))
        {
            return Err(item.broken(format!(
                "`{path}` is not a path; indent the operation under its path"
            )));
        }
        let Some(item) = resolve(&item, path, &mut elsewhere)? else {
            continue;
        };
        for (method, node) in methods(&item)? {
            if let Some(node) = resolve(&node, &format!("{method} {path}"), &mut elsewhere)? {
                operations.push(Operation {
                    method,
                    path,
                    name: String::new(),
                    node,
                    item: item.clone(),
                });
            }
        }
    }
    name_all(&mut operations);
    Ok(Operations {
        operations,
        elsewhere,
    })
}

fn methods<'d>(item: &Node<'d>) -> Result<Vec<(Method, Node<'d>)>, Fault> {
    let in_any_case = |key: &str| {
        let mut written = item.value.as_object()?.keys();
        item.get(key)
            .or_else(|| item.get(written.find(|it| it.eq_ignore_ascii_case(key))?))
    };
    let usual = METHODS
        .into_iter()
        .filter_map(|(key, method)| Some((method, in_any_case(key)?)));
    let mut all: Vec<_> = usual.collect();
    for (name, node) in item.members("additionalOperations")? {
        let method: Method = name
            .parse()
            .map_err(|_| node.broken(format!("`{name}` cannot be an HTTP method")))?;
        if all.iter().any(|(known, _)| *known == method) {
            return Err(node.broken(format!("the path has a `{name}` operation already")));
        }
        all.push((method, node));
    }
    Ok(all)
}

/// Says to bundle the document, if that is why some of these were skipped.
pub(crate) fn in_other_files(skipped: &[Skipped]) -> Option<String> {
    let mut elsewhere = skipped.iter().filter(|it| it.reason.ends_with(BUNDLE));
    let Skipped { operation, reason } = elsewhere.next()?;
    let count = elsewhere.count() + 1;
    Some(format!(
        "other files are needed for {count} of its operations or paths, such as {operation}: {reason}"
    ))
}

fn resolve<'d>(
    node: &Node<'d>,
    label: &str,
    elsewhere: &mut Vec<Skipped>,
) -> Result<Option<Node<'d>>, Fault> {
    match node.resolved() {
        Err(Fault::Unsupported(reason)) => {
            let operation = label.to_owned();
            elsewhere.push(Skipped { operation, reason });
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn name_all(operations: &mut [Operation<'_>]) {
    let mut uses = HashMap::<_, usize>::new();
    for operation in &*operations {
        *uses.entry(operation.own_id()).or_default() += 1;
    }
    for operation in operations {
        let id = operation.own_id();
        operation.name = tool_name(id, uses[&id] > 1, &operation.method_and_path());
    }
}
