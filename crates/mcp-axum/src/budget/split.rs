//! Sorts a result's content into what stays in it, and what comes in parts.

use std::borrow::Cow;

use mcp_axum_protocol::{Content, ToolResult};
use serde::de::IgnoredAny;

use super::cut::shown;
use super::note::NOTE_BYTES;
use super::part::{CutReply, Form, Part};
use super::size::{block_size, sent_size};
use crate::error::Error;
use crate::wire::frame;

/// Takes the long content out of a result, and cuts it. Short blocks, images and audio stay.
pub(super) fn take_parts(
    result: &mut ToolResult,
    structured: Option<&str>,
    has_schema: bool,
    room: usize,
    limit: usize,
) -> Result<CutReply, Error> {
    let (mut long, mut spare) = (Vec::new(), room / 4);
    for block in std::mem::take(&mut result.content) {
        if structured.is_some() && block.as_text() == structured {
            continue;
        }
        let size = |text: &str| {
            if text.len() > spare {
                text.len()
            } else {
                sent_size(text)
            }
        };
        match spare.checked_sub(block_size(&block, size)) {
            Some(left) => {
                spare = left;
                result.content.push(block);
            }
            None => long.push(block),
        }
    }
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for block in &long {
        match block
            .as_text()
            .map(Cow::from)
            .or_else(|| block.as_resource()?.to_text())
        {
            Some(text) => texts.push(text),
            None => files.push(block),
        }
    }
    let written = long
        .iter()
        .filter_map(|it| it.as_text().or(it.as_resource().map(|it| it.as_written())));
    frame::check_size(written.chain(structured).map(str::len).sum(), limit)?;

    let first_room = room - (room / 4 - spare);
    let is_json = |text: &str| {
        text.trim_start().starts_with(['{', '[', '"'])
            && serde_json::from_str::<IgnoredAny>(text).is_ok()
    };
    let mut cut = match structured {
        // The first part is sent twice, and so is its note.
        Some(json) if has_schema => {
            CutReply::of_json(json, (first_room - NOTE_BYTES / 2) / 2, room)
        }
        Some(json) => CutReply::of_json(json, first_room, room),
        None if texts.first().is_some_and(|text| is_json(text)) => {
            CutReply::of_json(texts.remove(0).trim(), first_room, room)
        }
        None => CutReply::default(),
    };
    cut.add_text(&texts.join("\n"), first_room, room);
    files
        .into_iter()
        .try_for_each(|file| add_file(&mut cut, file))?;
    Ok(cut)
}

/// A piece of a file is of no use. So it is sent whole, but only once the model knows its size.
fn add_file(cut: &mut CutReply, file: &Content) -> Result<(), Error> {
    let json = serde_json::to_string(file).map_err(Error::internal)?;
    let contents = file.as_resource();
    let kind = contents.and_then(|it| Some(format!(" of the type {}", shown(it.media_type()?))));
    let (kind, size) = (
        kind.unwrap_or_default(),
        contents.map_or(0, |it| it.as_written().len()),
    );
    let warning =
        format!(" The next part is a file{kind}, which comes whole: {size} bytes of base64.");
    let mut before = cut.parts.pop().unwrap_or_default();
    before.end = (before.end + &warning).trim_start().to_owned();
    cut.parts.extend([
        before,
        Part {
            form: Form::File,
            length: json.len(),
            ..Part::default()
        },
    ]);
    cut.text.push_str(&json);
    Ok(())
}
