//! Whether an address in a card is one that a client could call.

use std::net::IpAddr;

use crate::limits;

/// An HTTP URL with a host, and with no credentials in it.
pub(super) struct Address {
    pub url: String,
    /// In lower case, and without a default port.
    pub origin: String,
    host: String,
}

/// Why an address cannot be called. It follows "the address".
pub(super) type Fault = &'static str;

/// Whether `url` names the caller's own machine, so that what is sent to it crosses no network.
pub(crate) fn is_local(url: &str) -> bool {
    Address::parse(url).is_ok_and(|address| address.is_local())
}

impl Address {
    /// Reads an address in a card that was served at `card_url`, if that is known.
    pub fn resolve(written: &str, card_url: Option<&str>) -> Result<Self, Fault> {
        let card = card_url.and_then(|url| Self::parse(url).ok());
        // "rpc" is not resolved: it could be beside the card, under the agent, or a host's name.
        let address = match (&card, written.strip_prefix('/')) {
            (_, None) => Self::parse(written)?,
            (None, Some(_)) => return Err("is relative, and the card's own URL is not known"),
            (Some(card), Some(rest)) if rest.starts_with('/') => {
                let scheme = card.origin.split(':').next().unwrap_or_default();
                Self::parse(&format!("{scheme}:{written}"))?
            }
            (Some(card), Some(_)) => Self::parse(&format!("{}{written}", card.origin))?,
        };
        // A server in a container often advertises what it listens on. Calling that would give the
        // work and the token to whatever has the same port on the caller's machine.
        if address.is_local() && card.is_some_and(|card| !card.is_local()) {
            return Err("is local to the agent's machine, and the card came from another host");
        }
        Ok(address)
    }

    fn parse(url: &str) -> Result<Self, Fault> {
        if url.len() > limits::TEXT {
            return Err("is too long for a URL");
        }
        if url.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err("has white space in it");
        }
        let lower = url.to_ascii_lowercase();
        let (scheme, rest, default_port) = match lower.split_once("://") {
            Some((scheme @ "http", rest)) => (scheme, rest, ":80"),
            Some((scheme @ "https", rest)) => (scheme, rest, ":443"),
            _ => return Err("does not begin with http:// or https://"),
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        if authority.contains('@') {
            return Err("has credentials in it");
        }
        if authority.contains(['{', '}', '<', '>', '$', '*', '\\']) {
            return Err("has a placeholder where its host or port belongs");
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (authority, ""),
        };
        let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        if host.is_empty() || (bracketed.is_none() && host.contains([':', '[', ']'])) {
            return Err("has no host");
        }
        if !port.is_empty() && !port.parse::<u16>().is_ok_and(|port| port > 0) {
            return Err("has a port that nobody can listen on");
        }
        let authority = authority.strip_suffix(default_port).unwrap_or(authority);
        Ok(Self {
            url: url.to_owned(),
            origin: format!("{scheme}://{authority}"),
            host: bracketed.unwrap_or(host).to_owned(),
        })
    }

    fn is_local(&self) -> bool {
        let name = self.host.trim_end_matches('.');
        match name.parse::<IpAddr>().map(|ip| ip.to_canonical()) {
            Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
            Err(_) => name == "localhost" || name.ends_with(".localhost"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARD: &str = "https://Shop.example:8443/agents/a/.well-known/agent-card.json";

    fn resolve(written: &str, card_url: &str) -> String {
        Address::resolve(written, Some(card_url)).map_or_else(str::to_owned, |it| it.url)
    }

    #[test]
    fn an_address_is_resolved_only_if_it_can_mean_one_thing() {
        assert_eq!(resolve("/Rpc?x", CARD), "https://shop.example:8443/Rpc?x");
        assert_eq!(resolve("//b.example/rpc", CARD), "https://b.example/rpc");
        assert_eq!(resolve("http://b.example", CARD), "http://b.example");
        for doubtful in ["rpc", "./rpc", "shop.example/rpc", "localhost:8080"] {
            assert!(resolve(doubtful, CARD).contains("does not begin with http"));
        }
    }

    #[test]
    fn a_local_address_is_usable_only_in_a_local_card() {
        for local in [
            "http://localhost:9999/",
            "http://a.LOCALHOST./",
            "http://127.0.0.2",
            "http://0.0.0.0:8000",
            "http://[::]:8000",
            "http://[::1]",
            "http://[::ffff:127.0.0.1]",
        ] {
            assert!(resolve(local, CARD).contains("is local"), "{local}");
            assert_eq!(resolve(local, "http://127.0.0.1:1/card.json"), local);
        }
        for remote in ["http://localhost.example", "http://127.0.0.1.example"] {
            assert!(!is_local(remote), "{remote}");
        }
    }
}
