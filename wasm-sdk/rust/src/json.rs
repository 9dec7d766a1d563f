//! Just enough JSON for a config or an error's body.

/// A JSON value, read in place. Whatever is missing or of another type gives an
/// absent value or `None`, so look-ups can be chained. Text that is cut short,
/// like a body's prefix, gives what it has.
///
/// ```
/// let config = poolgate::Json::new(r#"{"zones": ["a", "b"], "spill": {"at": 0.8}}"#);
/// assert_eq!(config.get("spill").get("at").number(), Some(0.8));
/// assert_eq!(config.get("zones").items().count(), 2);
/// assert!(!config.get("other").exists());
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn new(mut text: &'a str) -> Self {
        next_value(&mut text).unwrap_or_default()
    }

    pub fn exists(self) -> bool {
        !self.0.is_empty()
    }

    /// An object's member.
    pub fn get(self, name: &str) -> Json<'a> {
        self.members().find(|(key, _)| key == name).unwrap_or_default().1
    }

    /// An object's names and values.
    pub fn members(self) -> impl Iterator<Item = (String, Json<'a>)> {
        let mut values = self.inside('{');
        std::iter::from_fn(move || Some((values.next()?.string()?, values.next()?)))
    }

    /// An array's items.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        self.inside('[')
    }

    /// A number, which may be quoted, as it is when it comes from `${VAR}`.
    pub fn number(self) -> Option<f64> {
        self.0.trim_matches('"').parse().ok().filter(|n: &f64| n.is_finite())
    }

    /// `true` or `false`, which may be quoted.
    pub fn bool(self) -> Option<bool> {
        self.0.trim_matches('"').parse().ok()
    }

    pub fn string(self) -> Option<String> {
        let mut chars = self.0.strip_prefix('"')?.chars();
        let mut units = Vec::new();
        loop {
            let c = match chars.next()? {
                '"' => return Some(String::from_utf16_lossy(&units)),
                '\\' => match chars.next()? {
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'u' => {
                        units.push(u16::from_str_radix(chars.as_str().get(..4)?, 16).ok()?);
                        chars.nth(3);
                        continue;
                    }
                    other => other,
                },
                other => other,
            };
            units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
        }
    }

    fn inside(self, open: char) -> impl Iterator<Item = Json<'a>> {
        let mut rest = self.0.strip_prefix(open).unwrap_or_default();
        std::iter::from_fn(move || next_value(&mut rest))
    }
}

fn is_separator(c: char) -> bool {
    c <= ' ' || c == ',' || c == ':'
}

/// Takes the next value off `rest`, with any separators before it.
fn next_value<'a>(rest: &mut &'a str) -> Option<Json<'a>> {
    let text = rest.trim_start_matches(is_separator);
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    let end = text.find(|c| {
        match c {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' => depth += 1,
            '}' | ']' if depth == 0 => return true,
            '}' | ']' => depth -= 1,
            _ => return depth == 0 && is_separator(c),
        }
        false
    });
    let (value, after) = text.split_at(end.unwrap_or(text.len()));
    *rest = after;
    Some(Json(value)).filter(|value| value.exists())
}
