//! How a stored struct gains a field without a new format.
//!
//! A struct is stored as numbered fields, each with its length and a postcard value. [`record!`]
//! gives the numbers, so fields can be renamed and moved freely.
//!
//! - A value of zero (`None`, `false`, 0, empty, an enum's first case) is left out, and a field
//!   that is absent reads as zero. So a new field's zero must mean "as before".
//! - An **even** number must be understood: a version that does not know it refuses the state. It
//!   refuses only the states that use the field, since the others leave it out.
//! - An **odd** number may be ignored. A struct that keeps an [`Unknown`] writes it back as it
//!   came. Any other struct refuses it, so that nothing is ever lost.
//!
//! Even and odd mean the same in the Lightning protocol's messages. A number is never reused, and
//! an enum's cases are stored by position, so a new case goes last.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// postcard's spelling of every zero.
const ZERO: [u8; 1] = [0];

/// Makes a struct a stored record. Every field is listed, by rising number. `..name` is the
/// struct's [`Unknown`], if it has one. `field as Type` stores a field through another type.
macro_rules! record {
    ($type:ident { $($number:literal: $field:ident $(as $stored:ty)?),+ $(, ..$unknown:ident)? $(,)? }) => {
        const _: () = assert!(
            $crate::blob::rise(&[$($number),+]),
            "a record's numbers must rise",
        );

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> ::std::result::Result<S::Ok, S::Error> {
                let mut writer = $crate::blob::Writer::default();
                $(
                    let value = &self.$field;
                    $(let value = &<$stored>::from(value.clone());)?
                    writer.put($number, value);
                )+
                $(writer.put_back(&self.$unknown);)?
                let bytes = writer.finish();
                serializer.serialize_bytes(&bytes.ok_or_else(|| serde::ser::Error::custom("unfit to store"))?)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> ::std::result::Result<Self, D::Error> {
                fn read(bytes: &[u8]) -> Option<$type> {
                    let mut reader = $crate::blob::Reader::new(bytes)?;
                    let record = $type {
                        $($field: {
                            let value = reader.take($number)?;
                            $(let value = <$stored as Into<_>>::into(value);)?
                            value
                        },)+
                        $($unknown: reader.take_unknown(),)?
                    };
                    reader.is_empty().then_some(record)
                }
                read(serde::Deserialize::deserialize(deserializer)?)
                    .ok_or_else(|| serde::de::Error::custom("not a record that this version knows"))
            }
        }
    };
}
pub(crate) use record;

pub(crate) const fn rise(numbers: &[u32]) -> bool {
    match numbers {
        [first, rest @ ..] => !matches!(rest, [second, ..] if *second <= *first) && rise(rest),
        [] => true,
    }
}

/// Fields that a newer version wrote, and that this one may ignore.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unknown(Vec<(u32, Vec<u8>)>);

#[derive(Default)]
pub(crate) struct Writer {
    bytes: Vec<u8>,
    /// Where each value is encoded first, since its length goes before it.
    scratch: Vec<u8>,
    failed: bool,
}

impl Writer {
    pub fn put(&mut self, number: u32, value: &impl Serialize) {
        let encoded = postcard::to_extend(value, std::mem::take(&mut self.scratch)).ok();
        self.put_encoded(number, encoded.as_deref());
        self.scratch = encoded.unwrap_or_default();
        self.scratch.clear();
    }

    pub fn put_back(&mut self, unknown: &Unknown) {
        for (number, value) in &unknown.0 {
            self.put_encoded(*number, Some(value));
        }
    }

    fn put_encoded(&mut self, number: u32, value: Option<&[u8]>) {
        if value == Some(&ZERO) {
            return;
        }
        let bytes = std::mem::take(&mut self.bytes);
        match value.and_then(|value| postcard::to_extend(&(number, value), bytes).ok()) {
            Some(bytes) => self.bytes = bytes,
            None => self.failed = true,
        }
    }

    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.failed).then_some(self.bytes)
    }
}

/// The fields of one record that have not been taken yet.
pub(crate) struct Reader<'a>(Vec<(u32, &'a [u8])>);

impl<'a> Reader<'a> {
    pub fn new(mut bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (field, rest) = postcard::take_from_bytes(bytes).ok()?;
            fields.push(field);
            bytes = rest;
        }
        Some(Self(fields))
    }

    pub fn take<T: DeserializeOwned>(&mut self, number: u32) -> Option<T> {
        super::read_whole(self.take_encoded(number))
    }

    fn take_encoded(&mut self, number: u32) -> &'a [u8] {
        match self.0.iter().position(|(it, _)| *it == number) {
            Some(index) => self.0.remove(index).1,
            None => &ZERO,
        }
    }

    /// Takes the odd fields that are left. An even one stays, and so refuses the record.
    pub fn take_unknown(&mut self) -> Unknown {
        let odd = self.0.extract_if(.., |(number, _)| *number % 2 == 1);
        Unknown(
            odd.map(|(number, value)| (number, value.to_vec()))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
