//! The words that statements use. Each list is one text, which takes the least room.

/// A heading or a cell, as lower-case words: "orderId", "Order ID" and "order_id" are alike.
pub(super) struct Words(pub Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let (mut spaced, mut after_lower) = (String::new(), false);
        for c in text.chars() {
            if after_lower && c.is_ascii_uppercase() {
                spaced.push(' ');
            }
            after_lower = c.is_ascii_lowercase();
            match c {
                // An accent that is typed as a character of its own.
                '\u{300}'..='\u{36f}' => {}
                'ä' | 'Ä' | 'à' | 'á' | 'ã' => spaced.push('a'),
                'é' | 'É' | 'è' | 'ê' => spaced.push('e'),
                'ó' | 'ö' => spaced.push('o'),
                'ü' | 'Ü' | 'û' | 'ú' => spaced.push('u'),
                c if c.is_alphanumeric() => spaced.push(c.to_ascii_lowercase()),
                _ => spaced.push(' '),
            }
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    /// Whether any word is in the list.
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    /// Whether there are words, and all of them are in the list.
    pub fn are_all(&self, list: &str) -> bool {
        !self.0.is_empty() && self.0.iter().all(|word| is_in(list, word))
    }

    pub fn begin_with(&self, list: &str) -> bool {
        self.0.first().is_some_and(|word| is_in(list, word))
    }

    pub fn without(&self, list: &str) -> Self {
        let kept = self.0.iter().filter(|word| !is_in(list, word));
        Self(kept.cloned().collect())
    }
}

/// In a list, "refund*" stands for every word that begins so, and "*datum" for every one that ends so.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(
        |entry| match (entry.strip_suffix('*'), entry.strip_prefix('*')) {
            (Some(start), _) => word.starts_with(start),
            (_, Some(end)) => word.ends_with(end),
            _ => entry == word,
        },
    )
}

/// A cell without its padding, or what keeps a spreadsheet from taking it for a number.
pub(super) fn bare(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{1a}')
    });
    let formula = cell.strip_prefix("=\"").and_then(|it| it.strip_suffix('"'));
    formula.or(cell.strip_prefix('\'')).unwrap_or(cell)
}
