//! Random file operations give the same tree in a workspace as in a plain folder.

use proptest::prelude::*;

use super::odd_files::assert_applies_like_plain_folder;
use super::*;

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&["a", "b", "c"][..]), 1..4)
        .prop_map(|names| format!("out/{}", names.join("/")))
}

/// One operation. Most of those that cannot be done, fail in the same way in both trees.
fn operation() -> impl Strategy<Value = String> {
    (0..11, path(), path(), 0..3usize).prop_map(|(kind, one, other, number)| match kind {
        0 | 1 => format!("mkdir -p $(dirname {one}) && echo {number} > {one}"),
        2 => format!("echo {number} >> {one}"),
        3 => format!("mkdir -p {one}"),
        4 | 5 => format!("rm -rf {one}"),
        6 => format!("test ! -e {other} && test ! -L {other} && case {other} in {one}/*) ;; *) mv {one} {other};; esac"),
        7 => format!("chmod {} {one}", ["700", "755", "750"][number]),
        8 => format!("ln -sn {} {one}", ["a", "b", "nowhere"][number]),
        9 => format!("rm -rf {one} && mkdir {one}"),
        _ => format!("rm -rf {one} && echo {number} > {one}"),
    })
}

fn operations(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(operation(), 1..most).prop_map(|all| {
        all.iter()
            .map(|it| format!("({it}) 2> /dev/null || true\n"))
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(16, |cases| cases.parse().unwrap()),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..ProptestConfig::default()
    })]

    #[test]
    fn applying_gives_the_plain_folders_tree_and_undoing_the_first(setup in operations(24), bodies in prop::collection::vec(operations(16), 1..3)) {
        let bodies: Vec<&str> = bodies.iter().map(String::as_str).collect();
        in_each_workspace(|project| assert_applies_like_plain_folder(&project, &setup, &bodies));
    }
}
