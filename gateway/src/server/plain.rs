//! The ways in which an HTTP request can be one thing to the gateway and another to the upstream.

use holdback::engine::guard::{Reason, Refusal};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use percent_encoding::percent_decode_str;

use crate::front::Incoming;
use crate::json::fold;

/// Headers by which one framework or another takes another method or path, folded.
const OVERRIDES: [&str; 8] = [
    "xhttpmethodoverride",
    "xhttpmethod",
    "xmethodoverride",
    "xoriginalmethod",
    "xoriginalurl",
    "xoriginaluri",
    "xrewriteurl",
    "xforwardedprefix",
];

impl Incoming {
    /// Refuses an odd path, an override of the method or the path, and a body that is compressed or
    /// is not UTF-8. Whatever is enforced calls this before it judges.
    pub fn check_plain(&self) -> Result<(), Refusal> {
        match self.oddity() {
            Some(what) => Err(Refusal::new(Reason::Invalid, what)),
            None => Ok(()),
        }
    }

    fn oddity(&self) -> Option<&'static str> {
        let is_odd = |segment: &str| {
            let decoded = percent_decode_str(segment).decode_utf8();
            decoded.ok().is_none_or(|it| {
                it.trim() != it || it.contains(|c: char| c.is_control() || "/\\;%?#".contains(c))
            })
        };
        let query = self.query.as_deref().unwrap_or_default().as_bytes();
        let values = |name| self.headers.get_all(name).iter();
        let mut parameters =
            values(CONTENT_TYPE).flat_map(|it| it.as_bytes().split(|b| *b == b';'));
        let is_other_charset = |parameter: &[u8]| {
            let parameter = String::from_utf8_lossy(parameter).to_ascii_lowercase();
            let parameter = parameter.replace([' ', '\t', '"', '-'], "");
            parameter.starts_with("charset") && parameter != "charset=utf8"
        };
        if self.path.contains("//") || self.path.split('/').any(is_odd) {
            Some("The path could be read in more than one way.")
        } else if (self.headers.keys())
            .any(|name| OVERRIDES.contains(&fold(name.as_str()).as_str()))
            || has_method_override(query)
        {
            Some("The request overrides its method or its path.")
        } else if values(CONTENT_ENCODING)
            .any(|it| !it.as_bytes().eq_ignore_ascii_case(b"identity"))
        {
            Some("The gateway cannot judge a compressed body.")
        } else if values(CONTENT_TYPE).count() > 1 || parameters.any(is_other_charset) {
            Some("The body must have one Content-Type, and be UTF-8.")
        } else {
            None
        }
    }
}

/// In a query or a form, whose fields some servers also split at a `;`.
pub fn has_method_override(form: &[u8]) -> bool {
    let mut fields = (form.split(|byte| *byte == b';')).flat_map(url::form_urlencoded::parse);
    fields.any(|(name, _)| is_method_override(&name))
}

/// A parameter by which Rails, Laravel or Google's APIs take another method. PHP reads a dot in a
/// name as an underscore.
pub fn is_method_override(name: &str) -> bool {
    let name = fold(&name.replace('.', "_"));
    matches!(&*name, "_method" | "$httpmethod") || OVERRIDES.contains(&&*name)
}

/// Such a path could climb out from under an upstream's URL.
pub fn has_dot_segment(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    (decoded.split(['/', '\\', ';'])).any(|segment| matches!(segment, "." | ".."))
}
