//! Sets of scopes: what a caller holds, and the least that a set of requirements asks of it.

use std::collections::{BTreeMap, BTreeSet};

use super::options::Options;
use super::requirements::{Alternative, List};
use super::sorted;

/// Choosing among alternatives is set cover, so the search stops after this many scopes.
const SEARCH_BUDGET: usize = 200_000;

/// Up to this many names are scanned, which is faster than sorting them to search.
const FEW: usize = 32;

/// Google grants OpenID Connect's `email` and `profile` under names that begin so.
const GOOGLE_USERINFO: &str = "https://www.googleapis.com/auth/userinfo.";

/// These ask an issuer for something, and no token carries them.
pub(super) fn is_request(scope: &str) -> bool {
    scope == "offline_access" || scope.ends_with("/.default")
}

/// What a caller can show.
pub(super) struct Holder<'a> {
    pub scopes: Vec<&'a str>,
    audiences: Vec<&'a str>,
    schemes: Vec<&'a str>,
    /// From an alias to the granted scope that stands for it.
    aliases: BTreeMap<&'a str, &'a str>,
}

impl<'a> Holder<'a> {
    pub fn new(scopes: Vec<&'a str>, audiences: &'a str, options: &'a Options) -> Self {
        let scopes = searchable(scopes);
        let mut aliases = BTreeMap::new();
        for (granted, names) in &options.aliases {
            if find(&scopes, granted).is_some() {
                aliases.extend(names.iter().map(|name| (name.as_str(), granted.as_str())));
            }
        }
        Self {
            scopes,
            audiences: searchable(audiences.split_ascii_whitespace().collect()),
            schemes: searchable(options.holds.iter().map(String::as_str).collect()),
            aliases,
        }
    }

    /// The granted scope that meets a required one.
    pub fn grant_for(&self, required: &str) -> Option<&'a str> {
        find(&self.scopes, required)
            .or_else(|| self.aliases.get(required).copied())
            .or_else(|| self.short_name_for(required))
            .or_else(|| self.googles_name_for(required))
    }

    fn googles_name_for(&self, required: &str) -> Option<&'a str> {
        match (required, required.strip_prefix(GOOGLE_USERINFO)) {
            ("email" | "profile", _) => find(&self.scopes, &format!("{GOOGLE_USERINFO}{required}")),
            (_, Some(short @ ("email" | "profile"))) => find(&self.scopes, short),
            _ => None,
        }
    }

    /// A granted scope that may be an issuer's own spelling of a required one: in another case, or
    /// with or without its resource's URL. That is a hint for a person, and never meets anything.
    pub fn lookalike_of(&self, required: &str) -> Option<&'a str> {
        let is_short_for = |short: &str, long: &str| {
            (long.rsplit_once('/')).is_some_and(|(_, name)| name.eq_ignore_ascii_case(short))
        };
        self.scopes.iter().copied().find(|granted| {
            granted.eq_ignore_ascii_case(required)
                || is_short_for(granted, required)
                || is_short_for(required, granted)
        })
    }

    /// Entra grants `api://app/read` as `read`, to the audience `api://app` or `app`.
    fn short_name_for(&self, required: &str) -> Option<&'a str> {
        let (resource, name) = required.rsplit_once('/')?;
        let app = resource.strip_prefix("api://")?;
        find(&self.audiences, resource).or(find(&self.audiences, app))?;
        find(&self.scopes, name)
    }

    pub fn lacks(&self, required: &str) -> bool {
        !is_request(required) && self.grant_for(required).is_none()
    }

    /// Whether the right token could pass this alternative.
    fn could_use(&self, alternative: &Alternative) -> bool {
        !alternative.scopes.is_empty()
            || (alternative.schemes.iter()).all(|scheme| find(&self.schemes, scheme).is_some())
    }

    fn can_use(&self, alternative: &Alternative) -> bool {
        self.could_use(alternative) && !alternative.scopes.iter().any(|scope| self.lacks(scope))
    }

    pub fn judge(&self, list: &List) -> Finding {
        if !lists_scopes(list) {
            return Finding::Unchecked;
        }
        let usable = list.iter().filter(|alternative| self.can_use(alternative));
        let findings = usable.map(|alternative| Finding::of_met(&alternative.scopes));
        findings.max().unwrap_or(Finding::Short)
    }
}

/// How a requirement fared. Later is weightier, so several combine by `max`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    /// It passed, but no scope was checked.
    Unchecked,
    Covered,
    Short,
}

impl Finding {
    fn of_met(scopes: &[impl AsRef<str>]) -> Self {
        if scopes.iter().all(|scope| is_request(scope.as_ref())) {
            Self::Unchecked
        } else {
            Self::Covered
        }
    }
}

/// Everything that a piece of work requires.
pub(super) struct Demand<'a> {
    pub lists: Vec<&'a List>,
    /// The scopes of the operations that it may need.
    pub fixed: Vec<&'a str>,
}

impl<'a> Demand<'a> {
    pub fn judge(&self, holder: &Holder) -> Finding {
        if self.fixed.iter().any(|scope| holder.lacks(scope)) {
            return Finding::Short;
        }
        let findings = self.lists.iter().map(|list| holder.judge(list));
        findings.fold(Finding::of_met(&self.fixed), Finding::max)
    }

    /// The requests to an issuer that were counted as met.
    pub fn requests(&self, holder: &Holder) -> Vec<&'a str> {
        let alternatives = self.lists.iter().copied().flatten();
        let scopes = alternatives.flat_map(names);
        let unheld = |scope: &&str| is_request(scope) && holder.grant_for(scope).is_none();
        sorted(scopes.chain(self.fixed.clone()).filter(unheld).collect())
    }

    /// For each list that the holder fails, the sets of schemes that would pass it with no scope.
    pub fn other_ways(&self, holder: &Holder) -> Vec<&'a [String]> {
        let lists = self.lists.iter().copied();
        let failed = lists.filter(|list| holder.judge(list) == Finding::Short);
        let unscoped = failed.flatten().filter(|way| way.scopes.is_empty());
        let ways: BTreeSet<_> = unscoped.map(|way| way.schemes.as_slice()).collect();
        ways.into_iter().collect()
    }

    /// The fewest scopes that the holder must add.
    pub fn missing(&self, holder: &Holder) -> Vec<&'a str> {
        self.fewest(&|way| holder.could_use(way), &|scope| {
            holder.lacks(scope).then_some(scope)
        })
    }

    /// The fewest scopes that would do, of those that the holder has and those that it is `missing`.
    pub fn required(&self, holder: &Holder, missing: &[&str]) -> Vec<&'a str> {
        self.fewest(&|way| within_reach(way, holder, missing), &Some)
    }

    /// As `required`, by the names under which they were granted.
    pub fn granted(&self, holder: &Holder<'a>, missing: &[&str]) -> Vec<&'a str> {
        self.fewest(&|way| within_reach(way, holder, missing), &|scope| {
            holder.grant_for(scope).filter(|_| !is_request(scope))
        })
    }

    /// Takes one `allowed` alternative from each list, so that together they `cost` the least.
    fn fewest(
        &self,
        allowed: &dyn Fn(&Alternative) -> bool,
        cost: &dyn Fn(&'a str) -> Option<&'a str>,
    ) -> Vec<&'a str> {
        let mut fixed = sorted(self.fixed.iter().copied().filter_map(cost).collect());
        let mut choices: Vec<Vec<Vec<&str>>> = Vec::new();
        for list in self.lists.iter().filter(|list| lists_scopes(list)) {
            let mut ways = Vec::new();
            for alternative in list.iter().filter(|alternative| allowed(alternative)) {
                let mut way = sorted(names(alternative).filter_map(cost).collect());
                way.retain(|scope| find(&fixed, scope).is_none());
                ways.push(way);
            }
            // Cards that serve two protocol versions give the same list under two keys.
            if choices.last() != Some(&ways) {
                choices.push(ways);
            }
        }
        fixed.extend(smallest_union(&choices));
        sorted(fixed)
    }
}

fn names(alternative: &Alternative) -> impl Iterator<Item = &str> {
    alternative.scopes.iter().map(String::as_str)
}

fn within_reach(alternative: &Alternative, holder: &Holder, missing: &[&str]) -> bool {
    let at_hand = |scope: &str| !holder.lacks(scope) || find(missing, scope).is_some();
    holder.could_use(alternative) && names(alternative).all(at_hand)
}

/// Starts from each list's smallest way, then tries every combination while the budget lasts.
fn smallest_union<'a>(choices: &[Vec<Vec<&'a str>>]) -> Vec<&'a str> {
    let mut ways = Vec::new();
    for list in choices {
        ways.extend(
            list.iter()
                .min_by_key(|way| way.len())
                .into_iter()
                .flatten(),
        );
    }
    let mut best = sorted(ways);
    let mut spent = 0;
    for combination in 0.. {
        // Each list is one digit of the combination's number.
        let mut rest: usize = combination;
        let mut union = Vec::new();
        for list in choices.iter().filter(|list| !list.is_empty()) {
            union.extend(list.get(rest % list.len()).into_iter().flatten());
            rest /= list.len();
        }
        spent += choices.len() + union.len();
        if rest > 0 || spent > SEARCH_BUDGET {
            break;
        }
        let union = sorted(union);
        if union.len() < best.len() {
            best = union;
        }
    }
    best
}

/// A list with no scope in it is an open agent, or a key agreed beforehand.
fn lists_scopes(list: &List) -> bool {
    list.iter().any(|way| !way.scopes.is_empty())
}

fn searchable(names: Vec<&str>) -> Vec<&str> {
    if names.len() > FEW {
        sorted(names)
    } else {
        names
    }
}

/// `names` must be sorted, or [`searchable`].
fn find<'a>(names: &[&'a str], name: &str) -> Option<&'a str> {
    if names.len() <= FEW {
        return names.iter().copied().find(|held| *held == name);
    }
    names.get(names.binary_search(&name).ok()?).copied()
}
