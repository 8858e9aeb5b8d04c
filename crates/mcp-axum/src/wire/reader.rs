//! A quick reader of JSON that is written in the usual way. It refuses nothing: where it gives up,
//! the verdict is serde's.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::plain::plain_length;
use super::unescape::unescape;
use crate::schema::{PRIVATE_KEY, StrictValue};

/// How deep a value may nest and still be passed over.
const DEEPEST: u32 = 12;

/// False for what is not JSON, and also for deep nesting, over 20 digits or an escape in a key.
pub(super) fn is_json(bytes: &[u8]) -> bool {
    Reader::new(bytes).is_some_and(|mut reader| {
        reader.passes_any_scalar = true;
        reader.skip().is_some() && reader.peek().is_none()
    })
}

pub(super) fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

pub(super) struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// Whether a string with an escape or a number with a fraction may be passed over.
    passes_any_scalar: bool,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Option<Self> {
        Some(Self {
            text: str::from_utf8(bytes).ok()?,
            at: 0,
            passes_any_scalar: false,
        })
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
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
    pub(super) fn string(&mut self) -> Option<&'a str> {
        self.take(b'"')?;
        let (start, end) = (self.at, self.at + plain_length(self.rest()));
        self.at = end + 1;
        (self.text.as_bytes().get(end) == Some(&b'"')).then(|| &self.text[start..end])
    }

    #[inline]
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

    #[inline]
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a str) -> Option<()>,
    ) -> Option<()> {
        self.list(*b"{}", |reader| {
            let key = reader
                .string()
                .filter(|key| !key.starts_with(PRIVATE_KEY))?;
            reader.take(b':')?;
            member(reader, key)
        })
    }

    /// Passes over a value.
    #[inline]
    pub(super) fn skip(&mut self) -> Option<()> {
        self.pass(DEEPEST)
    }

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
    #[inline]
    pub(super) fn keep(&mut self, slot: &mut Option<&'a str>) -> Option<()> {
        self.peek().filter(|first| *first != b'n')?;
        let start = self.at;
        self.skip()?;
        once(slot, &self.text[start..self.at])
    }

    #[inline]
    pub(super) fn arguments(&mut self) -> Option<Value> {
        let mut arguments = Map::new();
        self.object(|reader, key| {
            let earlier = arguments.insert(key.to_owned(), reader.value()?);
            earlier.is_none().then_some(())
        })?;
        Some(arguments.into())
    }

    #[inline]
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
