//! What an unquoted scalar means, and when text needs quotes.

use serde_json::{Number, Value};

pub fn resolve(plain: &str) -> Value {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number(plain).map_or_else(|| plain.into(), Value::Number),
    }
}

/// What overflows, such as the commit `12e45678`, is no number.
pub fn number(plain: &str) -> Option<Number> {
    if !plain.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.'))
    {
        return None;
    }
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = plain
            .strip_prefix(prefix)
            .filter(|digits| !digits.starts_with('+'))
        {
            return u64::from_str_radix(digits, radix).ok().map(Number::from);
        }
    }
    plain
        .parse()
        .ok()
        .and_then(Number::from_i128)
        .or_else(|| Number::from_f64(plain.parse().ok()?))
}

pub fn is_not_finite(plain: &str) -> bool {
    matches!(
        plain.trim_start_matches(['+', '-']),
        ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
    )
}

/// The words that YAML 1.1, and many people, take for booleans.
pub fn boolean_word(plain: &str) -> Option<bool> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| plain.eq_ignore_ascii_case(word));
    if is_any(["yes", "on", "true"]) {
        Some(true)
    } else {
        is_any(["no", "off", "false"]).then_some(false)
    }
}

/// `text` as a scalar that any YAML reader takes for that text, in block and flow style alike.
pub fn write(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !text.ends_with(' ')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " _-./@+()".contains(c))
        && boolean_word(text).is_none()
        && resolve(text).is_string();
    if is_plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            _ if c.is_control()
                || matches!(
                    c,
                    '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
                ) =>
            {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
