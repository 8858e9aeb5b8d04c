//! Reads the envelope of a message that is written in the usual way, in a third of serde's time.
//!
//! It refuses nothing. Outside the arguments' values, it gives up at an escape, a fraction, a
//! repeated or null member and any fault, and leaves the verdict to `Message::parse`.
//! The same reader checks a route's JSON reply.

use mcp_axum_protocol::meta;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::Members;
use super::plain::plain_length;
use super::unescape::unescape;
use crate::schema::{PRIVATE_KEY, StrictValue};

/// How deep a value may nest and still be passed over.
const DEEPEST: u32 = 12;

/// Fills the empty `found`, and gives the arguments.
pub(crate) fn skim<'a>(body: &'a [u8], found: &mut Members<'a>) -> Option<Option<Value>> {
    let text = str::from_utf8(body).ok()?;
    let mut reader = Reader {
        text,
        at: 0,
        passes_any_scalar: false,
    };
    let (mut version, mut method, mut params) = (None, None, None);
    reader.object(|reader, key| match key {
        "jsonrpc" => once(&mut version, reader.string()?),
        "method" => once(&mut method, reader.string()?),
        "id" => reader.keep(&mut found.id),
        "params" => once(&mut params, read_params(reader, found)?),
        _ => reader.pass(DEEPEST),
    })?;
    found.method = method?.into();
    let is_id = |id: &str| matches!(id.as_bytes()[0], b'"' | b'-' | b'0'..=b'9');
    (reader.peek().is_none() && version? == "2.0" && found.id.is_none_or(is_id))
        .then(|| params.flatten())
}

/// False for what is not JSON, and also for deep nesting, over 20 digits or an escape in a key.
pub(super) fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        let mut reader = Reader {
            text,
            at: 0,
            passes_any_scalar: true,
        };
        reader.pass(DEEPEST).is_some() && reader.peek().is_none()
    })
}

fn read_params<'a>(reader: &mut Reader<'a>, found: &mut Members<'a>) -> Option<Option<Value>> {
    let (mut arguments, mut meta) = (None, None);
    reader.object(|reader, key| match key {
        "name" => reader.keep(&mut found.name),
        "arguments" => once(&mut arguments, reader.arguments()?),
        "_meta" => once(&mut meta, read_meta(reader, found)?),
        "uri" => reader.keep(&mut found.uri),
        "taskId" => reader.keep(&mut found.task_id),
        "cursor" => reader.keep(&mut found.cursor),
        "requestState" => reader.keep(&mut found.request_state),
        "inputResponses" => reader.keep(&mut found.input_responses),
        _ => reader.pass(DEEPEST),
    })?;
    Some(arguments)
}

fn read_meta<'a>(reader: &mut Reader<'a>, found: &mut Members<'a>) -> Option<()> {
    let mut level = None;
    reader.object(|reader, key| match key {
        meta::PROTOCOL_VERSION => reader.keep(&mut found.protocol_version),
        meta::CLIENT_CAPABILITIES => reader.keep(&mut found.capabilities),
        meta::LOG_LEVEL => reader.keep(&mut level),
        "progressToken" => reader.keep(&mut found.progress_token),
        "traceparent" => reader.keep(&mut found.traceparent),
        "tracestate" => reader.keep(&mut found.tracestate),
        _ => reader.pass(DEEPEST),
    })?;
    found.log_level = level.map(serde_json::from_str).transpose().ok()?;
    Some(())
}

fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// Whether a string with an escape or a number with a fraction may be passed over.
    passes_any_scalar: bool,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Option<()> {
        // Compact JSON has it right here.
        let is_next = self.text.as_bytes().get(self.at) == Some(&byte) || self.peek()? == byte;
        is_next.then(|| self.at += 1)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        self.take(b'"')?;
        let (start, end) = (self.at, self.at + plain_length(self.rest()));
        self.at = end + 1;
        (self.text.as_bytes().get(end) == Some(&b'"')).then(|| &self.text[start..end])
    }

    fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open)?;
        if self.take(close).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.take(b',').is_none() {
                return self.take(close);
            }
        }
    }

    fn object(&mut self, mut member: impl FnMut(&mut Self, &'a str) -> Option<()>) -> Option<()> {
        self.list(*b"{}", |reader| {
            let key = reader
                .string()
                .filter(|key| !key.starts_with(PRIVATE_KEY))?;
            reader.take(b':')?;
            member(reader, key)
        })
    }

    /// Passes over a value.
    fn pass(&mut self, depth: u32) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => self
                .string()
                .map(drop)
                .or_else(|| self.escaped_string(start)),
            b'{' => self.object(|reader, _| reader.pass(depth)),
            b'[' => self.list(*b"[]", |reader| reader.pass(depth)),
            b'-' | b'0'..=b'9' => self.integer().and_then(|()| self.fraction()),
            _ => {
                let words = ["true", "false", "null"];
                let word = words
                    .iter()
                    .find(|word| self.rest().starts_with(word.as_bytes()));
                word.map(|word| self.at += word.len())
            }
        }
    }

    fn digits(&mut self) -> usize {
        let digits = self.rest().iter().take_while(|byte| byte.is_ascii_digit());
        let count = digits.count();
        self.at += count;
        count
    }

    fn integer(&mut self) -> Option<()> {
        self.at += usize::from(self.rest()[0] == b'-');
        let (rest, digits) = (self.rest(), self.digits());
        (digits == 1 || ((2..=20).contains(&digits) && rest[0] != b'0')).then_some(())
    }

    /// Whether the number ends with the integer that was just read.
    fn is_whole(&self) -> bool {
        !matches!(self.rest().first(), Some(b'.' | b'e' | b'E'))
    }

    /// Passes over what a number has after its integer.
    fn fraction(&mut self) -> Option<()> {
        if self.is_whole() {
            return Some(());
        }
        self.passes_any_scalar.then_some(())?;
        if let [b'.', ..] = self.rest() {
            self.at += 1;
            (self.digits() > 0).then_some(())?;
        }
        self.at += match self.rest() {
            [b'e' | b'E', b'+' | b'-', ..] => 2,
            [b'e' | b'E', ..] => 1,
            _ => return Some(()),
        };
        (self.digits() > 0).then_some(())
    }

    #[inline(never)]
    fn escaped_string(&mut self, start: usize) -> Option<()> {
        let json = self.passes_any_scalar.then(|| &self.text[start..])?;
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        self.at = start + values.byte_offset();
        Some(())
    }

    /// Puts a value's text into the empty `slot`.
    fn keep(&mut self, slot: &mut Option<&'a str>) -> Option<()> {
        self.peek().filter(|first| *first != b'n')?;
        let start = self.at;
        self.pass(DEEPEST)?;
        once(slot, &self.text[start..self.at])
    }

    fn arguments(&mut self) -> Option<Value> {
        let mut arguments = Map::new();
        self.object(|reader, key| {
            let earlier = arguments.insert(key.to_owned(), reader.value()?);
            earlier.is_none().then_some(())
        })?;
        Some(arguments.into())
    }

    fn value(&mut self) -> Option<Value> {
        let (first, json) = (self.peek()?, &self.text[self.at..]);
        if first == b'"'
            && let Some((text, length)) = unescape(json)
        {
            self.at += length;
            return Some(text.into());
        }
        let start = self.at;
        // Up to 18 digits fit.
        if first.is_ascii_digit()
            && self.integer().is_some()
            && self.is_whole()
            && self.at - start <= 18
        {
            let digits = json.bytes().take(self.at - start);
            let number = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            return Some(number.into());
        }
        self.at = start;
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        let StrictValue(value) = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use mcp_axum_protocol::Message;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;

    const MESSAGES: [&str; 3] = [
        r#"{"jsonrpc":"2.0","id":10,"method":"tools/call","params":{"name":"é","arguments":{"a":[1.5,"\n"],"b":"é\"\\","c":"\u00e9","d":2.0,"e":7,"f":999999999999999999,"g":18446744073709551615},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"a":[true,null,-1]}}}}"#,
        r#" { "params": {"uri": "u", "taskId": "t", "cursor": "c", "requestState": "s", "inputResponses": {}, "x": [[], 0]}, "method": "m", "id": "i", "jsonrpc": "2.0", "y": false } "#,
        r#"{"jsonrpc":"2.0","method":"n","params":{"_meta":{"io.modelcontextprotocol/logLevel":"info","progressToken":7,"traceparent":"p","tracestate":"s"}}}"#,
    ];
    const PIECES: [&str; 30] = [
        "",
        "",
        " ",
        "\n",
        "\u{c}",
        "\"",
        "\\",
        ",",
        ":",
        "{",
        "}",
        "[",
        "]",
        "0",
        "-",
        ".5",
        "e9",
        "null",
        "é",
        "\0",
        r#""id":1,"#,
        r#""id":null,"#,
        r#""name":"b","#,
        r#""n\u0061me":"b","#,
        r#""_meta":{},"#,
        r#""params":{},"#,
        r#""arguments":{},"#,
        r#""method":"b","#,
        r#""b":1,"#,
        r#""$serde_json::private::RawValue":"1","#,
    ];

    /// Whether it was skimmed. If so, serde must read the same.
    fn agrees(body: &[u8]) -> bool {
        let mut found = Members::default();
        let Some(arguments) = skim(body, &mut found) else {
            return false;
        };
        let message = Message::<StrictValue>::parse_with_arguments(body);
        let (members, read) = Members::of(message.expect("serde reads what was skimmed"));
        assert_eq!((found, arguments), (members, read.map(|read| read.0)));
        true
    }

    #[test]
    fn what_is_skimmed_is_what_serde_reads() {
        assert!(MESSAGES.iter().all(|message| agrees(message.as_bytes())));
        let config = ProptestConfig {
            cases: 30_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let edits = prop::collection::vec((any::<Index>(), 0..3_usize, select(&PIECES[..])), 1..3);
        let skimmed = std::cell::Cell::new(0);
        let ran =
            TestRunner::new(config).run(&(select(&MESSAGES[..]), edits), |(message, edits)| {
                let mut body = message.as_bytes().to_vec();
                for (place, length, piece) in edits {
                    let at = place.index(body.len());
                    body.splice(at..body.len().min(at + length), piece.bytes());
                }
                skimmed.set(skimmed.get() + usize::from(agrees(&body)));
                Ok(())
            });
        ran.unwrap();
        assert!((3_000..27_000).contains(&skimmed.get()), "{skimmed:?}");
    }
}
