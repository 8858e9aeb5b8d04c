//! A step's references to earlier results, which are written `{"$result": "/0/id"}`.

use serde_json::Value;

const REFERENCE: &str = "$result";

/// Calls `visit` with each reference and its JSON Pointer into the list of results.
fn each(
    value: &mut Value,
    visit: &mut impl FnMut(&mut Value, &str) -> Result<(), String>,
) -> Result<(), String> {
    match value {
        Value::Object(members) if members.contains_key(REFERENCE) => {
            let written = members[REFERENCE].as_str().filter(|_| members.len() == 1);
            let written = written
                .ok_or(r#"a reference must be like {"$result": "/0/id"}, with no other member"#)?;
            // Models also write it as a fragment, from the plan's own result, or with no slash.
            let path = written
                .trim()
                .trim_start_matches('#')
                .trim_start_matches('/');
            let pointer = format!("/{}", path.strip_prefix("results/").unwrap_or(path));
            visit(value, &pointer)
        }
        Value::Object(members) => members.values_mut().try_for_each(|it| each(it, visit)),
        Value::Array(items) => items.iter_mut().try_for_each(|it| each(it, visit)),
        _ => Ok(()),
    }
}

/// Says whether the arguments of the step at `index` have any, and refuses one to a later step.
pub(super) fn check(arguments: &mut Value, index: usize) -> Result<bool, String> {
    let mut has_any = false;
    each(arguments, &mut |_, pointer| {
        has_any = true;
        match pointer
            .split('/')
            .nth(1)
            .and_then(|step| step.parse::<usize>().ok())
        {
            Some(step) if step < index => Ok(()),
            _ => Err(format!(
                "`{pointer}` must start with the index of an earlier step, counted from 0"
            )),
        }
    })?;
    Ok(has_any)
}

/// Replaces each by what it points to, up to `room` bytes of JSON in all.
pub(super) fn fill(arguments: &mut Value, results: &Value, mut room: usize) -> Result<(), String> {
    each(arguments, &mut |reference, pointer| {
        let found = results
            .pointer(pointer)
            .ok_or_else(|| format!("no earlier result has `{pointer}`"))?;
        room = (room.checked_sub(found.to_string().len()))
            .ok_or("its references pass the `body_size` limit")?;
        *reference = found.clone();
        Ok(())
    })
}
