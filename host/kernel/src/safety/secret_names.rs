//! Classifies a name, such as `db_password`, by the kind of secret that its value may be.

const PASSWORD_ENDINGS: [&str; 4] = ["password", "passwd", "passphrase", "passcode"];
const KEY_ENDINGS: [&str; 19] = [
    "token",
    "secret",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "apikey",
    "accesskey",
    "accesskeyid",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "licensekey",
    "masterkey",
    "appkey",
    "authkey",
    "subscriptionkey",
];
/// Suffixes that distinguish related secrets, as in `API_KEY_PROD`.
const QUALIFIERS: [&str; 14] = [
    "base",
    "prod",
    "production",
    "dev",
    "staging",
    "test",
    "live",
    "ci",
    "old",
    "new",
    "backup",
    "value",
    "ro",
    "rw",
];
/// After these words, `key` means a credential and not a cache or table key.
const ISSUERS: &str = "wandb openai anthropic gemini hf huggingface comet neptune kaggle aws gcp \
                       azure stripe sendgrid jwt fernet";
/// After these words, `pass` means a password.
const ACCOUNTS: &str =
    "db database sql mysql pg postgres redis mongo smtp mail ftp ssh ldap proxy admin root login";
/// After these words, `pass` means a pass over data, even in a variable's name.
const PASSES: &str = "forward backward first second third last single multi low high band";

/// The kind of secret that a name suggests, which decides what values count.
#[derive(Clone, Copy, PartialEq)]
pub enum Secret {
    /// Chosen by a person, so it may be short.
    Password,
    Key,
    /// A password or a key, unless the value is a quantity.
    PasswordOrKey,
    /// The name has ordinary uses too, so words and quantities do not count.
    MaybePassword,
    MaybeKey,
    /// Only a value that does not read as words counts.
    IfRandom,
    /// The name is rarely a secret's, so only a mix of both cases and digits counts.
    IfMixed,
}

/// Only a name's ending counts: `db_password` holds a secret, and `password_reset_ctr` does not.
pub fn secret_named(name: &[u8]) -> Option<Secret> {
    let (stem, word) = last_word(name);
    by_ending(name, stem, word).or_else(|| {
        let is_qualifier = word.iter().all(u8::is_ascii_digit)
            || QUALIFIERS
                .iter()
                .any(|known| word.eq_ignore_ascii_case(known.as_bytes()));
        let (rest, word) = is_qualifier.then(|| last_word(stem))?;
        match by_ending(stem, rest, word)? {
            Secret::Password => Some(Secret::MaybePassword),
            Secret::Key => Some(Secret::IfRandom),
            _ => None,
        }
    })
}

/// Whether `word` names a service or a role that has a login, such as `db`.
pub fn is_account(word: &[u8]) -> bool {
    is_among(word, ACCOUNTS)
}

fn is_among(word: &[u8], words: &str) -> bool {
    words
        .split(' ')
        .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// What comes before the last word's separator, and that word.
fn last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let separator = name.iter().rposition(|byte| !byte.is_ascii_alphanumeric());
    separator.map_or((&[], name), |at| (&name[..at], &name[at + 1..]))
}

fn by_ending(name: &[u8], stem: &[u8], word: &[u8]) -> Option<Secret> {
    let letters = || {
        name.iter()
            .rev()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
    };
    let last = letters().next()?;
    // This runs for every key of every row, so compare the last letter first.
    let ends_with = |ending: &&str| {
        ending.as_bytes().last() == Some(&last)
            && letters().take(ending.len()).eq(ending.bytes().rev())
    };
    let is_word = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
    if PASSWORD_ENDINGS.iter().any(ends_with) || is_word("pwd") {
        Some(Secret::Password)
    } else if KEY_ENDINGS.iter().any(ends_with) || is_word("ak") || is_word("sk") {
        Some(Secret::Key)
    } else if is_word("pass") {
        let before = last_word(stem).1;
        Some(match (is_account(before), name.ends_with(b"_PASS")) {
            (true, true) => Secret::Password,
            (false, true) if !is_among(before, PASSES) => Secret::PasswordOrKey,
            (false, false) => Secret::IfMixed,
            _ => Secret::MaybePassword,
        })
    } else if is_word("key") && is_among(last_word(stem).1, ISSUERS) {
        Some(if name.ends_with(b"_KEY") {
            Secret::Key
        } else {
            Secret::MaybeKey
        })
    } else if name.ends_with(b"BASIC_AUTH") || name.ends_with(b"NEO4J_AUTH") {
        Some(Secret::Key)
    } else {
        (is_word("auth") || name.ends_with(b"_KEY")).then_some(Secret::MaybeKey)
    }
}
