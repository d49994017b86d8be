//! Escaping text for Markdown.

use crate::safety::printable;

/// Escapes `text` into one printable line with no Markdown or HTML structure.
///
/// Only characters that could be markup are escaped, so the line stays readable in a terminal.
/// Plain words in backticks are kept as code.
pub fn inline(text: &str) -> String {
    let spaced = printable(&text.replace(char::is_whitespace, " "));
    let line = spaced.split_whitespace().collect::<Vec<_>>().join(" ");
    let (opener, may_close_tag, may_strike) = (
        block_opener(&line),
        line.contains('>'),
        line.matches('~').count() > 1,
    );
    let (keeps_code, mut in_code) = (has_only_plain_code(&line), false);
    let mut escaped = String::with_capacity(line.len());
    let mut previous = ' ';
    let mut underscores_in_word = false;
    for (at, c) in line.char_indices() {
        let rest = &line[at + c.len_utf8()..];
        let next = rest.chars().next();
        if c == '_' && previous != '_' {
            underscores_in_word = previous.is_alphanumeric()
                && rest
                    .trim_start_matches('_')
                    .starts_with(char::is_alphanumeric);
        }
        in_code ^= keeps_code && c == '`';
        let is_markup = match c {
            _ if in_code => false,
            _ if opener == Some(at) => true,
            '`' => !keeps_code,
            '|' => true,
            '*' => previous != ' ' || next != Some(' '),
            '_' => !underscores_in_word,
            '~' => may_strike,
            '(' | '[' => previous == ']',
            '\\' => next.is_none_or(|next| next.is_ascii_punctuation()),
            '<' => next.is_none_or(|next| {
                next.is_ascii_alphabetic() || "/!?".contains(next) || (next != ' ' && may_close_tag)
            }),
            '&' => rest
                .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#')
                .starts_with(';'),
            _ => false,
        };
        match c {
            // Not every renderer honours a backslash before these two.
            '<' if is_markup => escaped += "&lt;",
            '&' if is_markup => escaped += "&amp;",
            _ => escaped.extend(is_markup.then_some('\\').into_iter().chain([c])),
        }
        previous = c;
    }
    escaped
}

/// Whether `text` is safe in a code span, even in a table or if the backticks are ignored.
pub fn is_plain_code(text: &str) -> bool {
    !text.trim().is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " _-.,:=/*@'\"{}[]$+?".contains(c))
}

/// Whether each backtick stands alone, and is one of a pair around plain code.
fn has_only_plain_code(line: &str) -> bool {
    line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && line.split('`').skip(1).step_by(2).all(is_plain_code)
}

/// The offset of a character that would start a heading, quote, list, rule or link definition.
fn block_opener(line: &str) -> Option<usize> {
    let word = line.split(' ').next()?;
    let number = word
        .strip_suffix(['.', ')'])
        .filter(|digits| digits.parse::<u32>().is_ok());
    let is_rule = line.chars().all(|c| "-=: ".contains(c)) && line.contains(['-', '=']);
    let opens = is_rule
        || matches!(word, "-" | "+" | "*")
        || word.chars().all(|c| c == '#')
        || line.starts_with('>')
        || (line.starts_with('[') && (line.contains("]:") || line.get(2..3) == Some("]")));
    if opens { Some(0) } else { number.map(str::len) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{inline, is_plain_code};

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "snake_case__name",
            "a -> b",
            "runs/7/a.csv",
            "-0.5",
            "--goal-id",
            "p<0.05",
            "2 * 3",
            "~5%",
            "R&D",
            "#12",
            "1.5",
            "[0.1, 0.2]",
            "a\\b",
            "特征_交叉",
            "run `compare`, or raise `goals[g].quota` for `_out/**`",
            "",
        ] {
            assert_eq!(inline(text), text);
        }
    }

    #[test]
    fn structure_is_escaped() {
        for (text, escaped) in [
            ("# a\n\n- b\u{1b}", "\\# a - b"),
            ("- [x] a", "\\- [x] a"),
            ("[x] a", "\\[x] a"),
            ("[a]: b", "\\[a]: b"),
            ("12. a", "12\\. a"),
            ("> a", "\\> a"),
            ("---", "\\---"),
            ("* a", "\\* a"),
            ("<b>a</b> <!--", "&lt;b>a&lt;/b> &lt;!--"),
            ("![a](b)", "![a]\\(b)"),
            (
                "**a** _b_ `c` ~~d~~",
                "\\*\\*a\\*\\* \\_b\\_ `c` \\~\\~d\\~\\~",
            ),
            ("a\\|b\\", "a\\\\\\|b\\\\"),
            ("`a` `b", "\\`a\\` \\`b"),
            ("```sh`", "\\`\\`\\`sh\\`"),
            ("`<b>` `a|b`", "\\`&lt;b>\\` \\`a\\|b\\`"),
            ("`[a](b)`", "\\`[a]\\(b)\\`"),
            ("\\`a` [`b`](c)", "\\\\`a` [`b`]\\(c)"),
            ("&#60;", "&amp;#60;"),
        ] {
            assert_eq!(inline(text), escaped);
        }
    }

    proptest! {
        #[test]
        fn unescaping_gives_the_words_back(text in "[ -~é\n]{0,12}|[\\\\*_<>&#;|`a1. -]{0,12}") {
            let escaped = inline(&text);
            let (mut chars, mut read) = (escaped.chars().peekable(), String::new());
            while let Some(c) = chars.next() {
                if c == '`' {
                    let code: String =
                        std::iter::from_fn(|| chars.next_if(|next| *next != '`')).collect();
                    prop_assert!(is_plain_code(&code));
                    prop_assert!(chars.next() == Some('`') && chars.peek() != Some(&'`'));
                    read += &format!("`{code}`");
                    continue;
                }
                prop_assert!(!"|\n".contains(c));
                let unescaped = chars.next_if(|next| c == '\\' && next.is_ascii_punctuation());
                read.push(unescaped.unwrap_or(c));
            }
            let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert_eq!(read.replace("&lt;", "<").replace("&amp;", "&"), words);
        }
    }
}
