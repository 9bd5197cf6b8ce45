//! An object's members, read in one pass, since each field of a card has several spellings.

use std::borrow::Cow;

use crate::json::Json;

pub(super) struct Fields<'a>(Vec<(String, Json<'a>)>);

impl<'a> Fields<'a> {
    /// Null counts as absent, and what is not an object has no fields.
    pub fn of(object: Option<Json<'a>>) -> Self {
        let mut fields = Vec::new();
        if let Some(object) = object {
            object.each_member(&mut |name, value| {
                if !value.is_null() {
                    fields.push((name.to_owned(), value));
                }
            });
        }
        Self(fields)
    }

    /// Every field with one of these names, repeats included, in the object's order.
    pub fn all(&self, names: &[&str]) -> Vec<Json<'a>> {
        let named = self.0.iter().filter(|(name, _)| names.contains(&&**name));
        named.map(|(_, value)| *value).collect()
    }

    pub fn get(&self, names: &[&str]) -> Option<Json<'a>> {
        self.all(names).pop()
    }

    /// A string that is not blank.
    pub fn text(&self, names: &[&str]) -> Option<Cow<'a, str>> {
        (self.get(names)?.str()).filter(|text| !text.trim().is_empty())
    }

    /// The fields of each item of the lists with these names.
    pub fn each_in(&self, names: &[&str], visit: &mut dyn FnMut(&Self)) {
        for list in self.all(names) {
            list.each_item(&mut |item| visit(&Self::of(Some(item))));
        }
    }
}
