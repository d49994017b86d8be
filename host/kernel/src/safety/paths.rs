//! Paths that lead out of the project: rooted, home, Windows, UNC and parent-directory.

use std::ops::Range;

use super::scan::{
    IDEOGRAPH, LETTER, SYMBOL, Scan, is_alphanumeric, is_one_of, is_path_byte, is_quote,
};

/// Top folders of file systems. Web routes seldom start with one.
const ROOTS: &str = "home Users srv data mnt tmp var etc opt root workspace workspaces scratch \
                     nfs usr private Volumes Library System Applications lustre gpfs ceph cephfs \
                     beegfs hdfs afs efs fsx nas raid ssd hdd nvme disk vol proc sys cygdrive \
                     autofs vepfs dbfs gcs mlx sbin";
/// Top folders that are also common routes or commands, so they count only with something under
/// them.
const AMBIGUOUS_ROOTS: &str = "app apps bin boot builds checkpoints cluster code content datasets \
                               dev export global input kaggle lib local media models net nix \
                               output outputs proj project projects repo run share shared snap \
                               src storage work";
/// First steps of web routes, which no file system has at its top.
const ROUTES: &str = "api apis v1 v2 v3 graphql oauth oauth2 auth static assets .well-known";
/// The same on every machine.
const DEVICES: &str =
    "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom";
/// Chinese and Japanese words that often precede a path, and seldom end a folder's name.
const LEAD_INS: &str = "在 到 于 於 是 从 從 见 見 至 和 把 为 為 了 使用 路径 路徑 目录 目錄 \
                        读取 写入 加载 保存 打开 查看 は を に";
const HOME_VARIABLES: [&str; 5] = [
    "$HOME",
    "${HOME}",
    "%USERPROFILE%",
    "%APPDATA%",
    "%LOCALAPPDATA%",
];

/// The private path that matches at this byte, if any.
pub fn at(scan: &Scan, at: usize) -> Option<Range<usize>> {
    let start = match scan.byte(at) {
        b'/' if is_rooted(scan, at) => at,
        b'~' | b'$' | b'%' if is_home(scan, at) => at,
        b'\\' if is_backslashed(scan, at) => at,
        b'.' if is_parent(scan, at) => {
            at - scan
                .run_back(at, |byte| is_name(byte) || is_separator(byte))
                .len()
        }
        letter if letter.is_ascii_alphabetic() && is_drive(scan, at) => at,
        _ => return None,
    };
    let mut found = scan.extent(start, is_path_byte);
    found.end = found.end.max(at + 1);
    // A folder's name may hold a space, and the path then goes on in the next word.
    while scan.byte(found.end) == b' ' {
        let name = scan.run(found.end + 1, is_name);
        if name.is_empty() || !is_separator(scan.byte(found.end + 1 + name.len())) {
            break;
        }
        found.end = scan.extent(found.end + 1, is_path_byte).end;
    }
    Some(found)
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

fn is_name(byte: u8) -> bool {
    is_alphanumeric(byte) || matches!(byte, b'_' | b'-' | b'.' | b'+' | b'@' | IDEOGRAPH)
}

fn is_rooted(scan: &Scan, at: usize) -> bool {
    let previous = scan.before(at, 1);
    let after_flag =
        previous.is_ascii_alphabetic() && scan.before(at, 2) == b'-' && scan.before(at, 3) == b' ';
    let in_rule = previous == b'/' && scan.byte(at + 1) == b'/';
    if at == 0 || in_rule || !(scan.starts_word(at) || after_flag) {
        return at == 0;
    }
    let path = scan.run(at, |byte| is_name(byte) || b"/*${}".contains(&byte));
    let end = at + path.len();
    let path = &path[..path
        .iter()
        .rposition(|byte| !b".*}".contains(byte))
        .map_or(0, |last| last + 1)];
    let mut segments = path
        .split(|byte| *byte == b'/')
        .filter(|segment| !segment.is_empty());
    let Some(first) = segments.next() else {
        return false;
    };
    let depth = 1 + segments.count();
    let is_share = path.starts_with(b"//") && depth > 1;
    if is_one_of(path, DEVICES) || (is_one_of(first, ROUTES) && !is_share) {
        return false;
    }
    let under_known_root = depth > 1 && is_root(first);
    let under_root = under_known_root || (depth > 1 && is_one_of(first, AMBIGUOUS_ROOTS));
    // A lone `/robots.txt` names no folder.
    let is_file = (depth > 1 && has_extension(path)) || first.starts_with(b".");
    let folder = scan.run_back(at, is_in_folder);
    let is_nested = is_separator(scan.before(at, folder.len() + 1)) && is_balanced(folder);
    let in_prose = under_root
        || is_root(first)
        || is_file
        || is_share
        || (depth > 2 && !follows_http_method(scan, at));
    match previous {
        _ if scan.has_boundary(at) && in_prose => true,
        // A model registry's own names, such as `runs:/ID/model`, are no paths on a disk.
        b':' if is_one_of(scan.run_back(at - 1, is_name), "runs models") => under_root || is_share,
        b'=' | b':' => under_root || !ends_message_id(scan, at),
        // A closing tag.
        b'<' if depth == 1 && scan.byte(end) == b'>' => false,
        b' ' | b'(' | b'[' | b'{' | b'<' | b',' | b';' | b'|' | SYMBOL => in_prose,
        _ if is_quote(previous) => in_prose,
        // Chinese has no space before a path, but its characters also occur in folder names and in
        // alternatives separated by slashes.
        IDEOGRAPH if LEAD_INS.split(' ').any(|word| scan.follows(at, word)) => {
            under_root || (first.is_ascii() && depth > 1 && (is_file || depth > 2))
        }
        IDEOGRAPH => {
            under_known_root
                && !(is_nested && folder[0] == IDEOGRAPH && is_one_of(first, "data tmp"))
        }
        // `./data/x`, `**/data/x` and `${OUT}/data/x` are relative.
        b'.' => under_root && (is_alphanumeric(scan.before(at, 2)) || scan.before(at, 2) == b'.'),
        // In `app/(auth)/home`, `src/__tests__/lib` and `c++/src`, the slash is mid-path.
        _ if is_nested && !folder.is_empty() => false,
        b'_' | b'+' | b'#' if folder.iter().copied().any(is_alphanumeric) => false,
        b'*' | b'}' | b'/' => depth > 1 && is_one_of(first, "home Users"),
        b'_' | b'+' | b'@' | b')' | b']' => under_known_root,
        b'>' if is_balanced(folder) => under_known_root,
        _ => under_root,
    }
}

fn is_in_folder(byte: u8) -> bool {
    is_name(byte) || b"()[]<>{}$*#%".contains(&byte)
}

/// Whether the brackets are balanced, as in a folder's name but not in `5]` or a redirection.
fn is_balanced(folder: &[u8]) -> bool {
    let count = |brackets: &[u8]| folder.iter().filter(|byte| brackets.contains(byte)).count();
    count(b"([<{") == count(b")]>}")
}

/// Disks are often numbered or qualified: `/data2`, `/scratch-fast`.
fn is_root(segment: &[u8]) -> bool {
    let stem = &segment[..segment
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count()];
    let numbered = segment[stem.len()..]
        .iter()
        .all(|byte| byte.is_ascii_digit() || b"_-".contains(byte));
    is_one_of(
        stem,
        if numbered {
            ROOTS
        } else {
            "scratch nfs mnt lustre gpfs ssd nvme"
        },
    )
}

fn has_extension(path: &[u8]) -> bool {
    let mut parts = path.rsplitn(2, |byte| *byte == b'.');
    let (Some(extension), Some(_)) = (parts.next(), parts.next()) else {
        return false;
    };
    extension.first().is_some_and(u8::is_ascii_alphabetic)
        && extension.iter().all(u8::is_ascii_alphanumeric)
}

fn follows_http_method(scan: &Scan, at: usize) -> bool {
    let word = scan.run_back(at.saturating_sub(1), |byte| byte.is_ascii_alphabetic());
    is_one_of(word, "GET HEAD POST PUT PATCH DELETE OPTIONS")
}

/// Mail servers put base64, and so `=/`, into ids such as `<a=/b@mail.example>`.
fn ends_message_id(scan: &Scan, at: usize) -> bool {
    let rest = scan.run(at, is_path_byte);
    rest.contains(&b'@') && scan.byte(at + rest.len()) == b'>'
}

fn is_home(scan: &Scan, at: usize) -> bool {
    if scan.byte(at) != b'~' {
        let follows = |name: &&str| {
            scan.rest(at).starts_with(name.as_bytes()) && is_separator(scan.byte(at + name.len()))
        };
        return HOME_VARIABLES.iter().any(follows);
    }
    let user = scan.run(at + 1, |byte| is_name(byte) && byte != IDEOGRAPH);
    scan.starts_word(at)
        && user.first().is_none_or(u8::is_ascii_alphabetic)
        && is_separator(scan.byte(at + 1 + user.len()))
}

fn is_drive(scan: &Scan, at: usize) -> bool {
    scan.byte(at + 1) == b':'
        && is_separator(scan.byte(at + 2))
        && scan.starts_word(at)
        && !is_escape(scan, at + 2)
}

/// `\n`, `\t`, `\r` or `\"` in a quoted string, unlike the start of `\new` or `\Users`.
fn is_escape(scan: &Scan, at: usize) -> bool {
    let escapes = scan.run(at, |byte| b"\\ntr".contains(&byte));
    let next = scan.byte(at + escapes.len());
    let ends = match escapes.last() {
        None => false,
        Some(b'\\') => is_quote(next),
        Some(_) => !next.is_ascii_lowercase() && !next.is_ascii_digit(),
    };
    ends && escapes
        .split(|byte| *byte == b'\\')
        .all(|letters| letters.len() <= 1)
}

/// `\\server\share`, `\\?\C:\x`, or `\Users\name` on the current drive.
fn is_backslashed(scan: &Scan, at: usize) -> bool {
    let slashes = scan.run(at, |byte| byte == b'\\').len();
    let first = scan.run(at + slashes, |byte| is_name(byte) || b"?$".contains(&byte));
    let goes_on = !first.is_empty() && scan.byte(at + slashes + first.len()) == b'\\';
    goes_on && scan.starts_word(at) && (slashes > 1 || first == b"Users")
}

/// `..` as a whole segment, unlike a range or an ellipsis.
fn is_parent(scan: &Scan, at: usize) -> bool {
    let (previous, next) = (scan.before(at, 1), scan.byte(at + 2));
    let opens = scan.has_boundary(at)
        || !(previous.is_ascii_alphanumeric() || matches!(previous, b'.' | LETTER));
    let closes_path = is_separator(previous) && !is_name(next);
    scan.byte(at + 1) == b'.' && opens && (is_separator(next) || closes_path || scan.len() == 2)
}
