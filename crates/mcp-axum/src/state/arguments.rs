//! The arguments that are stored with a result, so that the tool's layers can judge who reads it.

use serde_json::Value;

const MOST_BYTES: usize = 16 << 10;

/// All of them if they fit in 16 KiB. Otherwise the smallest that do, since a layer decides by
/// an id or a name, and not by an attachment.
pub(crate) fn arguments_to_keep(arguments: &Value) -> Value {
    let mut buffer = [0; MOST_BYTES];
    let members = arguments.as_object().into_iter().flatten();
    let sized = members.filter_map(|member| {
        let mut free = &mut buffer[..];
        serde_json::to_writer(&mut free, &member).ok()?;
        Some((MOST_BYTES - free.len(), member))
    });
    let mut sized: Vec<_> = sized.collect();
    sized.sort_by_key(|(size, _)| *size);
    let kept = sized.into_iter().scan(MOST_BYTES, |room, (size, member)| {
        *room = room.checked_sub(size)?;
        Some((member.0.clone(), member.1.clone()))
    });
    kept.collect()
}
