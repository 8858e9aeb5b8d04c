//! Cuts JSON or text into parts.
//!
//! The parts of JSON are stretches of one text. Each is valid with the brackets and names that
//! were open at its start, and those that are open at its end. So any run of them is valid too.

use super::part::{CutReply, Form, Part};
use super::size::{piece_of_string, piece_of_text, sent_size};
use crate::util::json_text;

/// Each level reads its values again.
const DEEPEST: usize = 64;

impl CutReply {
    /// The first part takes at most `first_room`, and each other `room`.
    pub(super) fn of_json(json: &str, first_room: usize, room: usize) -> Self {
        let cut = |json: &str, form| Cutter::new(form, first_room, room).run(json);
        // No name or number can be cut, but a string always can.
        let quoted = || cut(&serde_json::to_string(json).ok()?, Form::Quoted);
        cut(json, Form::Json).or_else(quoted).unwrap_or_default()
    }

    pub(super) fn add_text(&mut self, text: &str, first_room: usize, room: usize) {
        let count_lines = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let all = count_lines(text) + usize::from(!text.ends_with('\n'));
        let (mut rest, mut lines) = (text, 0);
        while !rest.is_empty() {
            let room = if self.parts.is_empty() {
                first_room
            } else {
                room
            };
            let piece;
            (piece, rest) = rest.split_at(piece_of_text(rest, room));
            lines += count_lines(piece);
            let end = match piece.ends_with('\n') {
                true => format!("It ends after line {lines} of {all}."),
                false => format!("It ends inside line {} of {all}.", lines + 1),
            };
            self.parts.push(Part {
                length: piece.len(),
                end,
                ..Part::default()
            });
        }
        self.text.push_str(text);
    }
}

/// A list, object or string that is being cut.
struct Open<'a> {
    /// Its quoted name, or nothing.
    name: &'a str,
    marks: [char; 2],
    /// The entries that have been started, or a string's bytes.
    done: usize,
    all: usize,
    /// An object's names, in the order in which they are written.
    names: Vec<&'a str>,
}

struct Cutter<'a> {
    cut: CutReply,
    part: Part,
    start: usize,
    open: Vec<Open<'a>>,
    room: usize,
    /// What the names and brackets of `open` take.
    frame: usize,
    /// The room that this part still has.
    left: usize,
    is_empty: bool,
}

impl<'a> Cutter<'a> {
    fn new(form: Form, first_room: usize, room: usize) -> Self {
        Self {
            cut: CutReply::default(),
            part: Part {
                form,
                ..Part::default()
            },
            start: 0,
            open: Vec::new(),
            room,
            frame: 0,
            left: first_room,
            is_empty: true,
        }
    }

    fn run(mut self, json: &'a str) -> Option<CutReply> {
        self.cut.text.reserve(json.len());
        self.entry("", json, true)?;
        self.end_part();
        Some(self.cut)
    }

    /// Writes an item, a member or the root. One that fits in a part stays whole, unless it `leads`.
    fn entry(&mut self, name: &'a str, json: &'a str, leads: bool) -> Option<()> {
        let label = match name {
            "" => 1,
            name => sent_size(name) + 2,
        };
        let size = label
            + if json.len() > self.room {
                json.len()
            } else {
                sent_size(json)
            };
        if size > self.left && !self.is_empty {
            let stays_whole = !leads && self.frame + size <= self.room;
            // A member that is cut starts beside its small siblings, which often say what it is.
            let least = if name.is_empty() {
                self.room / 2
            } else {
                label + self.room / 16
            };
            if stays_whole || self.left < least {
                self.end_part();
            }
        }
        if let Some(parent) = self.open.last_mut() {
            self.cut.text.extend((parent.done > 0).then_some(','));
            parent.done += 1;
        }
        if !name.is_empty() {
            self.cut.text.extend([name, ":"]);
        }
        if size > self.left {
            return self.cut_value(name, json, label);
        }
        self.cut.text.push_str(json);
        (self.left, self.is_empty) = (self.left - size, false);
        Some(())
    }

    fn cut_value(&mut self, name: &'a str, json: &'a str, label: usize) -> Option<()> {
        let (marks, size) = match json.as_bytes().first()? {
            b'[' => (['[', ']'], label + 2),
            b'{' => (['{', '}'], label + 2),
            b'"' => (['"', '"'], label + 4),
            _ => return None,
        };
        (self.frame, self.left) = (self.frame + size, self.left.checked_sub(size)?);
        if self.frame > self.room / 2 || self.open.len() == DEEPEST {
            return None;
        }
        self.cut.text.push(marks[0]);
        let mut enter = |all, names| {
            self.open.push(Open {
                name,
                marks,
                done: 0,
                all,
                names,
            })
        };
        match marks[0] {
            '[' => {
                let items = json_text::items(json).ok()?;
                enter(items.len(), Vec::new());
                items
                    .into_iter()
                    .try_for_each(|item| self.entry("", item, false))?;
            }
            '{' => {
                let mut members = json_text::members(json).ok()?;
                let is_in_list = self.open.iter().any(|open| open.marks[0] == '[');
                let leads = |value: &str| {
                    !is_in_list && value.starts_with(['[', '{']) && value.len() > json.len() / 2
                };
                // Totals and cursors come first, and then the long members, the longest first.
                let is_long = |value: &str| leads(value) || value.len() > self.room / 2;
                members.sort_by_key(|(_, value)| is_long(value).then(|| usize::MAX - value.len()));
                let names = members.iter().map(|(name, _)| *name).collect();
                self.open.push(Open {
                    name,
                    marks,
                    done: 0,
                    all: members.len(),
                    names,
                });
                members
                    .into_iter()
                    .try_for_each(|(name, value)| self.entry(name, value, leads(value)))?;
            }
            _ => {
                enter(json.len() - 2, Vec::new());
                self.string(&json[1..json.len() - 1])?;
            }
        }
        self.open.pop();
        self.cut.text.push(marks[1]);
        (self.frame, self.is_empty) = (self.frame - size, false);
        Some(())
    }

    fn string(&mut self, mut rest: &str) -> Option<()> {
        loop {
            let piece;
            (piece, rest) = rest.split_at(piece_of_string(rest, self.left));
            self.cut.text.push_str(piece);
            self.open.last_mut()?.done += piece.len();
            if rest.is_empty() {
                self.left = self.left.saturating_sub(sent_size(piece));
                return Some(());
            }
            self.end_part();
        }
    }

    fn end_part(&mut self) {
        let list = self.open.iter().position(|open| open.marks[0] == '[');
        let mut next = Part {
            form: self.part.form,
            depth: self.open.len(),
            list: list.map(|at| path(&self.open[..=at])).unwrap_or_default(),
            ..Part::default()
        };
        for open in &self.open {
            next.open
                .extend([open.name, if open.name.is_empty() { "" } else { ":" }]);
            next.open.push(open.marks[0]);
        }
        let part = Part {
            length: self.cut.text.len() - self.start,
            close: self.open.iter().rev().map(|open| open.marks[1]).collect(),
            end: describe(&self.open, list),
            ..std::mem::replace(&mut self.part, next)
        };
        self.cut.parts.push(part);
        (self.start, self.left, self.is_empty) =
            (self.cut.text.len(), self.room - self.frame, true);
    }
}

fn path(open: &[Open<'_>]) -> String {
    let names = open.iter().filter(|open| !open.name.is_empty());
    names
        .map(|open| json_text::name(open.name))
        .collect::<Vec<_>>()
        .join(".")
}

/// A name of the app's, as a note shows it: short, on one line, and between marks that it lacks.
pub(super) fn shown(name: &str) -> String {
    let plain = name[..name.floor_char_boundary(40)].replace(
        |c: char| c.is_control() || "`\"\\\u{2028}\u{2029}".contains(c),
        " ",
    );
    format!("`{plain}`")
}

/// Says where a part ends, by the outermost `list` if that is being cut.
fn describe(open: &[Open<'_>], list: Option<usize>) -> String {
    let Some(at) = list.or(open.len().checked_sub(1)) else {
        return String::new();
    };
    let (
        Open {
            marks, done, all, ..
        },
        is_inside,
    ) = (&open[at], at + 1 < open.len());
    let unit = match marks[0] {
        '[' => "item",
        '{' => "field",
        _ => "byte",
    };
    let place = Some(path(&open[..=at])).filter(|path| !path.is_empty());
    let place = place
        .map(|path| format!(" in {}", shown(&path)))
        .unwrap_or_default();
    let word = if is_inside { "inside" } else { "after" };
    let mut text = format!("It ends {word} {unit} {done} of {all}{place}.");
    let later = open[..=at]
        .iter()
        .rev()
        .flat_map(|open| open.names.iter().skip(open.done));
    let later: Vec<_> = later
        .take(3)
        .map(|name| shown(&json_text::name(name)))
        .collect();
    if !later.is_empty() {
        text += &format!(" Fields yet to come include {}.", later.join(", "));
    }
    text
}
