//! Turns a fuzzer's bytes into input for the checks that the property tests also use.

#[path = "../../integration/tests/wire/properties/checks/mod.rs"]
mod checks;
#[path = "../../../crates/mcp-doctor/src/sse.rs"]
mod sse;
#[path = "../../../crates/mcp-doctor/tests/sse/checks.rs"]
mod stream_checks;
#[path = "../../integration/tests/wire/support/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    reason = "the targets need only a part, and open no socket"
)]
mod support;

mod console;
mod declarations;
mod events;
mod oversight;
mod parts;
mod requests;
mod routes;
mod sign_in;
mod signed;
mod values;

pub use console::console;
pub use declarations::{openapi, skills, toolsets};
pub use events::events;
pub use oversight::{activity, plans};
pub use parts::parts;
pub use requests::{envelope, headers, legacy, sites};
pub use routes::{edits, replies, shaping};
pub use sign_in::sign_in;
pub use signed::{assertions, proofs};
pub use values::{arguments, repair, sealed, stream, templates};

/// What must not come out again.
const SECRET: &str = "s3cr3t7Kq9Zx41";

thread_local! {
    static RUNTIME: tokio::runtime::Runtime = checks::runtime();
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.with(|runtime| runtime.block_on(future))
}

/// The first `N` lines, of which the last has all the rest. Missing ones are empty.
fn lines<const N: usize>(input: &[u8]) -> [String; N] {
    let mut lines = input.splitn(N, |byte| *byte == b'\n');
    std::array::from_fn(|_| String::from_utf8_lossy(lines.next().unwrap_or_default()).into())
}

fn object(text: &str) -> Option<serde_json::Value> {
    text.parse().ok().filter(serde_json::Value::is_object)
}

/// ASCII text, with some characters at a place replaced.
fn edited(real: &str, at: u8, removed: u8, inserted: &str) -> String {
    let start = usize::from(at) % (real.len() + 1);
    let end = real.len().min(start + usize::from(removed));
    [&real[..start], inserted, &real[end..]].concat()
}

/// Bad input is never the server's fault.
fn assert_no_fault(reply: &mcp_axum::testing::TestReply) {
    let code = &reply.message()["error"]["code"];
    let blames_server = code == mcp_axum_protocol::code::INTERNAL_ERROR;
    assert!(
        !reply.status().is_server_error() && !blames_server,
        "{reply:?}"
    );
}
