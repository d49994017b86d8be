//! Finds the named numbers in one printed line, such as `[3] valid's auc: 0.7` or `epoch=3
//! acc=0.7`.

use super::{
    names::{self, Role},
    number::{self, Cell, Mark},
};

/// A line is prose or data past this many words.
const MAX_WORDS: usize = 2_000;
const MAX_ROLES: usize = 64;

pub struct Pair<'a> {
    pub name: String,
    pub value: &'a str,
    pub role: Role,
}

/// The roles of the names seen so far. A log repeats a few names, and `names::role` is slow.
#[derive(Default)]
pub struct Roles(Vec<(String, Role)>);

impl Roles {
    fn of(&mut self, name: &str) -> Role {
        if let Some((_, role)) = self.0.iter().rfind(|known| known.0 == name) {
            return *role;
        }
        if self.0.len() == MAX_ROLES {
            self.0.clear();
        }
        let role = names::role(name);
        self.0.push((name.into(), role));
        role
    }
}

struct Word<'a> {
    text: &'a str,
    /// What stands between it and the word before.
    gap: &'a str,
}

impl Word<'_> {
    fn marks(&self) -> impl Iterator<Item = u8> {
        self.gap
            .bytes()
            .filter(|mark| !matches!(mark, b' ' | b'\t' | b'['))
    }

    fn is_assigned(&self) -> bool {
        let mut marks = self.marks();
        matches!((marks.next(), marks.next()), (Some(b':' | b'='), None))
    }

    fn is_adjacent(&self) -> bool {
        self.marks().next().is_none()
    }
}

fn words(line: &str) -> Vec<Word<'_>> {
    let (bytes, mut words) = (line.as_bytes(), Vec::new());
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let (mut at, mut gap_from) = (0, 0);
    while at < bytes.len() && words.len() < MAX_WORDS {
        let start = at;
        while let Some(&byte) = bytes.get(at) {
            match byte {
                // A terminal's colour, as in `ESC[32m`.
                0x1B if at == start => {
                    at += bytes[at..]
                        .iter()
                        .position(u8::is_ascii_alphabetic)
                        .unwrap_or(0);
                    gap_from = at + 1;
                    break;
                }
                // As in `tensor(0.5, device='cuda:0')` and `mAP50(B)`.
                b'(' if at > start && !is_digit(start) => {
                    let inside = bytes[at..].iter().take(200).position(|&byte| byte == b')');
                    at += inside.unwrap_or(0) + 1;
                }
                b',' if at > start && is_digit(start) && is_digit(at + 1) => at += 1,
                ..=b' ' | b':' | b'=' | b',' | b';' | b'|' | b'"' => break,
                b'(' | b')' | b'[' | b']' | b'{' | b'}' => break,
                _ => at += 1,
            }
        }
        if at > start && gap_from <= start {
            let (text, gap) = (&line[start..at], &line[gap_from..start]);
            words.push(Word { text, gap });
            gap_from = at;
        } else {
            at += 1;
        }
    }
    words
}

/// Without a full stop, or the spread in `0.75+0.01`.
fn value(word: &str) -> &str {
    // In UTF-8, `±` begins with 0xC2.
    let end = word
        .as_bytes()
        .windows(2)
        .position(|it| matches!(it, [b'0'..=b'9', b'+' | 0xC2]));
    word[..end.map_or(word.len(), |at| at + 1)].trim_end_matches('.')
}

fn is_number(text: &str) -> bool {
    let cell = number::parse(text.as_bytes(), Mark::Unknown);
    !matches!(cell, Cell::Text | Cell::Missing)
}

/// Such as `3` or `3/100`.
fn is_progress(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && text.split('/').all(is_number)
}

fn is_phase(word: &str) -> bool {
    let may_be = word.starts_with(['t', 'v', 'd', 'e']);
    may_be && (names::is_in(word, names::TRAINING) || names::is_in(word, names::VALIDATION))
}

/// A line of `step name value`.
pub fn triple(line: &str) -> Option<[&str; 3]> {
    let mut fields = line.split_ascii_whitespace();
    let found = [fields.next()?, fields.next()?, fields.next()?];
    let [step, name, value] = found;
    let fits = step.bytes().all(|byte| byte.is_ascii_digit())
        && name.starts_with(char::is_alphabetic)
        && !is_number(name)
        && is_number(value);
    (fits && fields.next().is_none()).then_some(found)
}

/// A phase just before a name is part of it and of the line's later names, as in `val loss: 1
/// acc: 0.5`. One that stands apart, as in `[val] acc: 0.5`, is the row's `phase`.
pub fn scan<'a>(line: &'a str, roles: &mut Roles) -> Vec<Pair<'a>> {
    let words = words(line);
    let mut pairs: Vec<Pair> = Vec::new();
    let (mut prefix, mut round, mut has_step) = ("", None, false);
    let mut at = 0;
    while let (Some(word), Some(next)) = (words.get(at), words.get(at + 1)) {
        at += 1;
        if !word
            .text
            .starts_with(|first: char| first.is_alphabetic() || first == '_')
        {
            // XGBoost, LightGBM and CatBoost begin a line with their round.
            let is_marked = (word.gap.ends_with('[') && next.gap.starts_with(']'))
                || (at == 1 && next.gap == ":\t");
            if is_marked && pairs.is_empty() && word.text.bytes().all(|it| it.is_ascii_digit()) {
                round = Some(word.text);
            }
            continue;
        }
        let (name, text) = (word.text.to_ascii_lowercase(), value(next.text));
        let may_be_value =
            next.is_assigned() || (next.is_adjacent() && (is_progress(text) || is_number(text)));
        let role = if may_be_value {
            roles.of(&name)
        } else {
            Role::Metric
        };
        let is_pair = match role {
            // Prose mentions steps too: `resumed from epoch 3`.
            Role::Axis(_) => {
                let before = at.checked_sub(2).map_or("", |at| words[at].text);
                is_progress(text) && (next.is_assigned() || !names::is_in(before, "from for of"))
            }
            Role::Metric if next.is_assigned() => is_number(text) && !name.ends_with(".py"),
            Role::Metric => {
                may_be_value && has_step && is_number(text) && names::is_measurement(&name)
            }
            _ => next.is_assigned(),
        };
        if !is_pair {
            if name.ends_with("'s") || name == "best" || (is_phase(&name) && next.gap == " ") {
                let is_prose = words
                    .get(at + 1)
                    .is_some_and(|it| !it.is_assigned() && !is_progress(value(it.text)));
                prefix = if is_prose && is_phase(&name) {
                    prefix
                } else {
                    word.text
                };
            } else if (is_phase(&name) || name == "train_inner")
                && pairs.iter().all(|it| it.role != Role::Split)
            {
                let (name, role) = ("phase".into(), Role::Split);
                pairs.push(Pair {
                    name,
                    value: word.text,
                    role,
                });
            }
            continue;
        }
        at += 1;
        let is_recap = prefix.eq_ignore_ascii_case("best");
        let has_phase = || names::words(&name).next().is_some_and(is_phase);
        let (name, role) =
            if is_recap || (role == Role::Metric && !prefix.is_empty() && !has_phase()) {
                (format!("{prefix} {}", word.text), Role::Metric)
            } else {
                (word.text.to_owned(), role)
            };
        has_step |= matches!(role, Role::Axis(_));
        pairs.push(Pair {
            name,
            value: text,
            role,
        });
    }
    if let Some(value) = round.filter(|_| !has_step && !pairs.is_empty()) {
        let name = "iteration";
        pairs.push(Pair {
            name: name.into(),
            value,
            role: roles.of(name),
        });
    }
    pairs
}
