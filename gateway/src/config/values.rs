//! The small types of a configuration: places in the file, durations, sizes, addresses and secrets.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A value, and the offset in its file at which it was written.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub at: usize,
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, at: 0 }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Located<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: fmt::Display> fmt::Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self {
            at: spanned.span().start,
            value: spanned.into_inner(),
        })
    }
}

/// As in "500ms", "30s", "2m", "1h30m" or "7d".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Duration {
    pub millis: u64,
}

impl Duration {
    pub const fn seconds(seconds: u64) -> Self {
        Self {
            millis: seconds * 1000,
        }
    }

    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.millis)
    }
}

impl std::str::FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const DAY: u64 = 86_400_000;
        let units = [
            ("ms", 1),
            ("s", 1000),
            ("m", 60_000),
            ("h", 3_600_000),
            ("d", DAY),
        ];
        let millis = quantity(&text, &units).filter(|millis| *millis <= 3650 * DAY);
        millis.map(|millis| Self { millis }).ok_or_else(|| {
            format!("{text:?} is not a duration such as \"500ms\", \"30s\", \"2m\" or \"1h30m\"")
        })
    }
}

/// As in "512KiB" or "4MiB".
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Size {
    pub bytes: usize,
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let units = [
            ("B", 1),
            ("KB", 1000),
            ("KiB", 1 << 10),
            ("MB", 1_000_000),
            ("MiB", 1 << 20),
        ];
        let bytes = quantity(&text, &units).and_then(|bytes| bytes.try_into().ok());
        (bytes.map(|bytes| Self { bytes }))
            .ok_or_else(|| format!("{text:?} is not a size such as \"512KiB\" or \"4MiB\""))
    }
}

/// The sum of one or more whole numbers, each with its unit.
fn quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (unit, rest) = rest.split_at(
        rest.find(|c: char| c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    let (_, size) = units.iter().find(|(name, _)| *name == unit.trim())?;
    let first = number.parse::<u64>().ok()?.checked_mul(*size)?;
    match rest {
        "" => Some(first),
        _ => first.checked_add(quantity(rest, units)?),
    }
}

/// An http or https URL, with no credentials in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub url::Url);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match url::Url::parse(&text) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err("a URL is stored with each hold, so give credentials as `token` or `headers`")
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("this is not an http:// or https:// URL"),
        }
    }
}

impl Deref for Address {
    type Target = url::Url;

    fn deref(&self) -> &url::Url {
        &self.0
    }
}

/// Text that is written out, or is `{ env = "NAME" }` or `{ file = "PATH" }`. It is never shown.
#[derive(Clone)]
pub enum Secret {
    Text(String),
    Env(String),
    File(PathBuf),
}

impl Secret {
    /// Reads it, once. A file's path starts from `directory`.
    pub fn resolve(&mut self, directory: &Path) -> Result<(), String> {
        let (text, source) = match &*self {
            Self::Text(_) => return Ok(()),
            Self::Env(name) => {
                let source = format!("the environment variable {name}");
                let text = std::env::var(name).map_err(|_| format!("{source} is not set"))?;
                (text, source)
            }
            Self::File(path) => {
                let path = directory.join(path);
                (read_text(&path)?, format!("the file {}", path.display()))
            }
        };
        *self = match text.trim() {
            "" => return Err(format!("{source} is empty")),
            text => Self::Text(text.to_owned()),
        };
        Ok(())
    }

    /// The variable that it is to be read from. There is none once it has been resolved.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Env(name) => Some(name),
            _ => None,
        }
    }

    /// The text. It is empty until the secret has been resolved, which loading does.
    pub fn expose(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Source {
            env: Option<String>,
            file: Option<PathBuf>,
        }
        match TextOr::<Source>::deserialize(deserializer)? {
            TextOr::Text(text) => Ok(Self::Text(text)),
            TextOr::Table(source) => match (source.env, source.file) {
                (Some(name), None) => Ok(Self::Env(name)),
                (None, Some(path)) => Ok(Self::File(path)),
                _ => Err(D::Error::custom("give either `env` or `file`")),
            },
        }
    }
}

/// A string or a table. An untagged enum would lose the table's own errors, and their lines.
#[derive(Clone, Debug)]
pub enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a table")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Table)
            }
        }
        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}

/// A UTF-8 file, less the byte order mark that some editors put first.
pub fn read_text(path: &Path) -> Result<String, String> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(cause) => Err(format!("cannot read {}: {cause}", path.display())),
    }
}
