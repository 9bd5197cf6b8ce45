//! What admission needs of a card, in a form that costs next to nothing to read again.
//!
//! It is a version, a checksum, and words that each begin with a [`tag`]:
//!
//! ```text
//! card1 <checksum> @https://supplier.example [ | +read +write | ?key #procure [ | +po:create
//! ```

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::error::{Error, Result};
use crate::limits;

const VERSION: &str = "card1 ";
const CHECKSUM_DIGITS: usize = 16;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
/// Escaping at most triples a name.
const LIMIT: usize = 4 * limits::CARD;

pub(super) mod tag {
    /// What to call the agent.
    pub const LABEL: char = '@';
    pub const ADVISORY: char = '~';
    /// Begins an operation of the extension's table; its scopes follow.
    pub const OPERATION: char = '!';
    /// Begins a skill. Lists before the first skill are the card's.
    pub const SKILL: char = '#';
    pub const LIST: char = '[';
    pub const ALTERNATIVE: char = '|';
    pub const SCOPE: char = '+';
    pub const SCHEME: char = '?';
}

#[derive(Default)]
pub(super) struct Card<'a> {
    pub label: Cow<'a, str>,
    /// It declares only protocol 0.x.
    pub advisory: bool,
    pub operations: Vec<(&'a str, Vec<&'a str>)>,
    /// Every one must pass.
    pub lists: Vec<List<'a>>,
    pub skills: Vec<Skill<'a>>,
}

pub(super) struct Skill<'a> {
    pub id: Cow<'a, str>,
    pub lists: Vec<List<'a>>,
}

/// One of these must pass.
pub(super) type List<'a> = Vec<Alternative<'a>>;

#[derive(Default)]
pub(super) struct Alternative<'a> {
    pub scopes: Vec<&'a str>,
    /// The schemes that it names without scopes.
    pub schemes: Vec<Cow<'a, str>>,
}

impl<'a> Card<'a> {
    pub fn decode(prepared: &'a str) -> Result<Self> {
        limits::bytes("the prepared card", prepared, LIMIT)?;
        Self::read(prepared).ok_or_else(|| {
            Error::corrupt(
                "the prepared card is damaged or from another version; prepare the card again",
            )
        })
    }

    fn read(prepared: &'a str) -> Option<Self> {
        let (sum, words) = prepared
            .strip_prefix(VERSION)?
            .split_at_checked(CHECKSUM_DIGITS)?;
        if !sum.chars().eq(checksum(words)) {
            return None;
        }
        let mut card = Self::default();
        for word in words.split_ascii_whitespace() {
            let mut chars = word.chars();
            card.add(chars.next()?, chars.as_str())?;
        }
        Some(card)
    }

    fn add(&mut self, tag: char, word: &'a str) -> Option<()> {
        let name = || percent_decode_str(word).decode_utf8_lossy();
        let lists = match self.skills.last_mut() {
            Some(skill) => &mut skill.lists,
            None => &mut self.lists,
        };
        match tag {
            tag::LABEL => self.label = name(),
            tag::ADVISORY => self.advisory = true,
            tag::OPERATION => self.operations.push((word, Vec::new())),
            tag::SKILL => self.skills.push(Skill {
                id: name(),
                lists: Vec::new(),
            }),
            tag::LIST => lists.push(List::new()),
            tag::ALTERNATIVE => lists.last_mut()?.push(Alternative::default()),
            // The table comes before any list.
            tag::SCOPE => match lists.last_mut() {
                Some(list) => list.last_mut()?.scopes.push(word),
                None => self.operations.last_mut()?.1.push(word),
            },
            tag::SCHEME => lists.last_mut()?.last_mut()?.schemes.push(name()),
            _ => return None,
        }
        Some(())
    }

    pub fn skill_lists(&self) -> impl Iterator<Item = &List<'a>> {
        self.skills.iter().flat_map(|skill| &skill.lists)
    }

    pub fn skill_ids(&self) -> Vec<&str> {
        let ids = self.skills.iter().map(|skill| &*skill.id);
        ids.filter(|id| !id.is_empty()).collect()
    }
}

#[derive(Default)]
pub(super) struct Writer(String);

impl Writer {
    pub fn mark(&mut self, tag: char) {
        self.word(tag, "");
    }

    /// `word` has no white space.
    pub fn word(&mut self, tag: char, word: &str) {
        self.0.extend([' ', tag]);
        self.0.push_str(word);
    }

    pub fn name(&mut self, tag: char, name: &str) {
        self.mark(tag);
        self.0.extend(utf8_percent_encode(name, ESCAPED));
    }

    pub fn finish(self) -> String {
        let mut prepared = VERSION.to_owned();
        prepared.extend(checksum(&self.0));
        prepared + &self.0
    }
}

/// FNV-1a in hex. It finds damage, as a state's SHA-256 does, in a tenth of the time.
fn checksum(words: &str) -> impl Iterator<Item = char> + use<> {
    let sum = words.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    (0..CHECKSUM_DIGITS)
        .rev()
        .filter_map(move |digit| char::from_digit((sum >> (4 * digit)) as u32 & 0xf, 16))
}
