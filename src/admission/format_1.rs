//! Reads the prepared cards that release 0.1 wrote, which its users may have stored.
//!
//! One is a checksum, and words that each begin with a mark:
//!
//! ```text
//! card1 <checksum> @https://supplier.example [ | +read +write | ?key #procure [ | +po:create
//! ```

use percent_encoding::percent_decode_str;

use super::requirements::{Alternative, List, Requirements, Skill};

pub(super) fn read(prepared: &str) -> Option<Requirements> {
    let (sum, words) = prepared.strip_prefix("card1 ")?.split_at_checked(16)?;
    if sum != format!("{:016x}", fnv1a(words)) {
        return None;
    }
    let mut card = Requirements::default();
    let mut operation = "";
    for word in words.split_ascii_whitespace() {
        let (mark, word) = word.split_at_checked(1)?;
        let name = || percent_decode_str(word).decode_utf8_lossy().into_owned();
        let lists = match card.skills.last_mut() {
            Some(skill) => &mut skill.lists,
            None => &mut card.lists,
        };
        match mark {
            "@" => card.label = name(),
            "~" => card.advisory = true,
            "!" => operation = word,
            "#" => card.skills.push(Skill {
                id: name(),
                lists: Vec::new(),
            }),
            "[" => lists.push(List::new()),
            "|" => lists.last_mut()?.push(Alternative::default()),
            // The table of operations comes before any list.
            "+" if lists.is_empty() => {
                let scopes = card.operations.entry(operation.to_owned()).or_default();
                scopes.insert(word.to_owned());
            }
            "+" => lists.last_mut()?.last_mut()?.scopes.push(word.to_owned()),
            "?" => lists.last_mut()?.last_mut()?.schemes.push(name()),
            _ => return None,
        }
    }
    Some(card)
}

fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
