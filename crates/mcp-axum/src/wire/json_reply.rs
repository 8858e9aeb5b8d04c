//! JSON text that is both the text and the structured content of a result.

use std::sync::OnceLock;
use std::{fmt, mem};

use mcp_axum_protocol::ToolResult;

use super::reader::is_json;

/// It is written from the app's own bytes. A `ToolResult` takes a copy and two more readings,
/// so one is made only when something asks for it.
#[derive(Clone)]
pub(crate) struct JsonReply {
    text: Vec<u8>,
    result: OnceLock<Box<ToolResult>>,
}

impl JsonReply {
    /// Gives back bytes that are not JSON, and some unusual ones that are.
    pub(crate) fn new(text: Vec<u8>) -> Result<Self, Vec<u8>> {
        let result = OnceLock::new();
        match is_json(&text) {
            true => Ok(Self { text, result }),
            false => Err(text),
        }
    }

    /// The text, and if it is JSON the same as structured content.
    pub(crate) fn result_of(text: String) -> ToolResult {
        let json = serde_json::from_str(&text).ok();
        let mut result = ToolResult::text(text);
        result.structured_content = json;
        result
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    pub(super) fn result(&self) -> &ToolResult {
        (self.result).get_or_init(|| result_of_checked(self.text.clone()).into())
    }

    pub(super) fn take_result(&mut self) -> ToolResult {
        match self.result.take() {
            Some(result) => *result,
            None => result_of_checked(mem::take(&mut self.text)),
        }
    }
}

fn result_of_checked(text: Vec<u8>) -> ToolResult {
    JsonReply::result_of(String::from_utf8(text).expect("JSON is UTF-8"))
}

impl fmt::Debug for JsonReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.result().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::edits::count_taken;
    use crate::wire::{Outcome, frame};

    const TEXTS: [&str; 4] = [
        r#"{"a":[1.5,-2e3,10,0,"é\n\u00e9\""],"b":{"c":null,"d":[true,false,{}]}}"#,
        " [ 12345678901234567890,1.0E+2,1e-2 ,\r\n\t\"\u{2028}\" ] \n",
        r#""text""#,
        "-0.5",
    ];
    const PIECES: [&[u8]; 22] = [
        b"",
        b" ",
        b"\x0c",
        b"\"",
        b"\\",
        b",",
        b":",
        b"{",
        b"}",
        b"[",
        b"]",
        b"0",
        b"-",
        b".",
        b"e",
        b"null",
        b"\0",
        b"\xff",
        br"\ud800",
        br#""a":1,"#,
        br#""$serde_json::private::RawValue":"1","#,
        br#""\u0024serde_json::private::RawValue":"1","#,
    ];

    fn written(outcome: impl Into<Outcome>) -> Vec<u8> {
        let message = frame::result("1", outcome.into(), "{}", usize::MAX);
        message.unwrap().into_vec()
    }

    /// Whether it was taken. If so, it must be written as its `ToolResult` is.
    fn agrees(text: &[u8]) -> bool {
        let Ok(json) = JsonReply::new(text.to_vec()) else {
            return false;
        };
        assert_eq!(written(json.result().clone()), written(json));
        true
    }

    #[test]
    fn it_is_written_as_the_result_that_it_stands_for() {
        assert!(TEXTS.iter().all(|text| agrees(text.as_bytes())));
        let taken = count_taken(20_000, &TEXTS, &PIECES, agrees);
        assert!((2_000..18_000).contains(&taken), "{taken}");
    }
}
