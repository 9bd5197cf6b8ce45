//! The top levels of a message that is too large or too deep to read, or was cut short.

/// Enough for `result.task.status.state`.
const LEVELS: usize = 4;
const LONGEST_STRING: usize = 2 << 10;
const LARGEST: usize = 64 << 10;

/// The objects of the top levels, with the members that are whole and small. Anything else, and
/// every array, is null. What follows a cut is missing, so a member's absence shows nothing.
pub(crate) fn outline(text: &str) -> String {
    let mut out = String::new();
    // How much of `out` is whole members, and how many objects are open there.
    let mut whole = (0, 0);
    let (mut open, mut skipped) = (0_usize, 0_usize);
    let mut rest = text;
    while let Some(token) = next_token(&mut rest)
        && out.len() < LARGEST
    {
        match token {
            "{" | "[" if skipped > 0 => skipped += 1,
            "}" | "]" if skipped > 0 => skipped -= 1,
            _ if skipped > 0 => {}
            "{" if open < LEVELS => {
                out.push('{');
                open += 1;
                whole = (out.len(), open);
            }
            "{" | "[" => {
                out.push_str("null");
                skipped = 1;
                whole = (out.len(), open);
            }
            "}" => {
                out.push('}');
                open = open.saturating_sub(1);
                whole = (out.len(), open);
            }
            "," => {
                whole = (out.len(), open);
                out.push(',');
            }
            _ if token.len() > LONGEST_STRING => out.push_str("\"\""),
            _ => out.push_str(token.trim()),
        }
    }
    out.truncate(whole.0);
    out + &"}".repeat(whole.1)
}

/// A whole string, or any one character outside of one.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let length = match rest.chars().next()? {
        '"' => {
            let mut escaped = true;
            let closes = |byte| {
                let is_end = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                is_end
            };
            rest.bytes().position(closes)? + 1
        }
        other => other.len_utf8(),
    };
    let (token, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(token)
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn what_is_whole_before_the_cut_is_kept() {
        for (given, expected) in [
            (r#"{"a": {"b": "x\"}", "c": "cu"#, r#"{"a":{"b":"x\"}"}}"#),
            (r#"{"a": [[{"b": 1}]], "c": 12"#, r#"{"a":null}"#),
            (
                r#"{"a": [1], "c": {"d": true}}"#,
                r#"{"a":null,"c":{"d":true}}"#,
            ),
            ("<html>", ""),
        ] {
            assert_eq!(outline(given), expected);
        }
    }
}
