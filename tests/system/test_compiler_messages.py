"""The common mistakes in a handler do not compile, and the first error gives the rule.

rustc checks each against the workspace's own build, so no dependency is compiled again, and only
the library's wording is compared, so a new compiler breaks nothing.
"""

import json
import subprocess
from functools import partial
from itertools import product

import pytest

from harness.paths import ROOT, binary, program

CRATES = ["mcp_axum", "axum", "schemars", "serde"]

SOURCE = """
#![allow(unused)]
use axum::{Json, extract::State, response::{IntoResponse, Response}};
use mcp_axum::*;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Good { n: u8 }

#[derive(serde::Serialize, serde::Deserialize)]
struct NoSchema { n: u8 }

fn main() {
    HANDLER
    let router: McpRouter = McpRouter::new().USE;
}
"""
RIGHT = "async fn handler(_: Progress, all: Json<Good>) -> Json<Good> { all }"
AS_TOOL = 'tool(Tool::new("t", "A tool.", handler))'
NOT_A_HANDLER = "this function is not an MCP handler"

MISTAKES = {
    "not_async": ("fn handler() {}", NOT_A_HANDLER, "`async fn`"),
    "arguments_not_last": (
        "async fn handler(_: Json<Good>, _: Progress) {}",
        NOT_A_HANDLER,
        "the last may be `Json<T>`",
    ),
    "bare_arguments": ("async fn handler(_: Good) {}", NOT_A_HANDLER, "`Json<T>`"),
    "takes_the_body": ("async fn handler(_: String) {}", NOT_A_HANDLER, "FromRequestParts"),
    "arguments_without_schema": (
        "async fn handler(_: Json<NoSchema>) {}",
        NOT_A_HANDLER,
        "schemars::JsonSchema",
    ),
    "not_send": (
        "async fn handler() { let _held = std::rc::Rc::new(1); async {}.await; }",
        NOT_A_HANDLER,
        "whose future is `Send`",
    ),
    "bare_result": (
        "async fn handler() -> Good { Good { n: 1 } }",
        "cannot return `Good`",
        "a `Json<T>`",
    ),
    "result_without_schema": (
        "async fn handler() -> Json<NoSchema> { loop {} }",
        "an MCP handler cannot return",
        "schemars::JsonSchema",
    ),
    "opaque_result": (
        "async fn handler() -> impl IntoResponse {}",
        "cannot return `impl IntoResponse`",
        "name the type",
    ),
    "route_handler_takes_a_form": (
        "async fn handler(_: axum::Form<Good>) {}",
        NOT_A_HANDLER,
        "`Tool::route`",
    ),
    "route_handler_gives_a_response": (
        "async fn handler() -> Response { loop {} }",
        "an MCP handler cannot return",
        "`Tool::route`",
    ),
    "error_is_no_response": (
        "async fn handler() -> Result<String, std::fmt::Error> { loop {} }",
        "cannot return `Result<",
        "whose error is `IntoResponse`",
    ),
    "state_not_given": ("async fn handler(_: State<u8>) {}", "mismatched types", "Tool<u8>"),
}


def builds_of(crate):
    """Newest first. A crate is built once for each set of features that was asked of it."""
    found = (binary("testbed").parent / "deps").glob(f"lib{crate}-*.rlib")
    return sorted(found, key=lambda path: -path.stat().st_mtime)


def is_the_workspaces(core):
    """`tests/drivers` builds the core too, without `search` and on an axum that has no `Form`."""
    folder = core.parents[1] / ".fingerprint" / f"mcp-axum-{core.stem.rpartition('-')[2]}"
    return '"search"' in json.loads((folder / "lib-mcp_axum.json").read_text())["features"]


def compile_errors(libraries, folder, handler, use=AS_TOOL):
    command = [program("rustc"), "-", "--edition=2024", "--emit=metadata", "--error-format=json"]
    command += ["--out-dir", folder, "-L", f"dependency={libraries[0].parent}"]
    command += [f"--extern={name}={path}" for name, path in zip(CRATES, libraries, strict=True)]
    source = SOURCE.replace("HANDLER", handler).replace("USE", use)
    done = subprocess.run(command, cwd=ROOT, input=source, capture_output=True, text=True)
    messages = map(json.loads, done.stderr.splitlines())
    return [message["rendered"] for message in messages if message.get("level") == "error"]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """Gives a program's errors, with the builds that the workspace's `mcp_axum` was linked to."""
    folder = tmp_path_factory.mktemp("mistakes")
    core = next(filter(is_the_workspaces, builds_of("mcp_axum")))
    for libraries in product([core], *map(builds_of, CRATES[1:])):
        if not compile_errors(libraries, folder, RIGHT):
            return partial(compile_errors, libraries, folder)
    pytest.fail("a right handler does not compile against the built libraries")


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_first_error_gives_the_rule(errors, mistake):
    handler, headline, rule = MISTAKES[mistake]
    first = errors(handler)[0]
    assert headline in first.splitlines()[0], first
    assert rule in first, first


def test_a_reply_of_another_kind_names_the_kind_that_is_wanted(errors):
    handler = "async fn handler() -> ToolResult { loop {} }"
    first = errors(handler, 'prompt(Prompt::new("p", "A prompt.", handler))')[0]
    assert "does not make a `PromptResult`" in first, first


def test_an_http_layer_is_sent_to_the_http_router(errors):
    first = errors("", "layer(layer::CancelLayer::new())")[0]
    assert "is not a layer over MCP operations" in first, first
    assert "`Mcp::router`" in first, first
