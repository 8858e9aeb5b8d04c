//! Targets whose input is a few lines of values, or a stream.

use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter};
use serde_json::Value;

use crate::checks::arguments::Tools;
use crate::checks::json::respelled;
use crate::checks::repair::{Dice, Mirror};
use crate::checks::sealed::check_handle;
use crate::checks::templates::{check_expansion, check_template, notes};
use crate::support::builder;
use crate::{block_on, edited, lines, stream_checks};

thread_local! {
    static TOOLS: Tools = Tools::new();
    static SEALER: Mcp = builder().build(McpRouter::new()).unwrap();
    static NOTES: TestClient = notes();
}

/// Two JSON values. The first is also compared with another spelling of itself.
pub fn arguments(input: &[u8]) {
    let [first, second] = lines(input);
    if let Ok(value) = first.parse::<Value>() {
        TOOLS.with(|tools| {
            block_on(tools.check(&first, &second));
            block_on(tools.check(&first, &respelled(&value)));
        });
    }
}

/// Arguments, and then the choices that make a schema with values of its own.
pub fn repair(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let written = serde_json::from_slice(parts.next().unwrap_or_default());
    let case = Dice(parts.next().unwrap_or_default()).object(3, true);
    let mirror = Mirror::new(&case.schema);
    let written = written.ok().filter(Value::is_object);
    for sent in [case.clean, case.sloppy].into_iter().chain(written) {
        block_on(mirror.check(&sent));
    }
}

/// Where to edit, how many characters to take out, the text to put in, two owners and a payload.
pub fn sealed(input: &[u8]) {
    let [at, removed, rest @ ..] = input else {
        return;
    };
    let [inserted, a, b, c, d, e, f, payload] = lines(rest);
    let edit = |real: &str| edited(real, *at, *removed, &inserted);
    let forge = |real: &str| [edit(real), inserted.clone()];
    SEALER.with(|mcp| check_handle(mcp, payload.into(), &[a, b, c], &[d, e, f], forge));
    TOOLS.with(|tools| block_on(tools.check_state(edit)));
}

/// A template and a URI, then the values to expand in a fixed template.
pub fn templates(input: &[u8]) {
    let [template, uri, id, parts, optional @ ..] = lines::<9>(input);
    block_on(check_template(&template, &[uri]));
    if !id.is_empty() {
        let parts: Vec<_> = parts.split_terminator('|').map(str::to_owned).collect();
        let optional = optional.map(|line| line.strip_prefix('=').map(str::to_owned));
        NOTES.with(|client| block_on(check_expansion(client, &id, &parts, optional)));
    }
}

/// The size of the pieces, the reader's limit, and a stream of events.
pub fn stream(input: &[u8]) {
    if let [size, limit, bytes @ ..] = input {
        stream_checks::check_split(bytes, usize::from(*size % 16) + 1, usize::from(*limit));
        stream_checks::check_limit(bytes, usize::from(*limit));
    }
}
