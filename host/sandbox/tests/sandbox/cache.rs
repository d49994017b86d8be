//! The cache, sound and damaged.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use loopx_kernel::digest;
use loopx_sandbox::{Cache, Component, Sandbox};

use crate::harness::*;

fn entries(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "xxh3")
        })
        .collect()
}

fn damaged_copies(sound: &[u8]) -> Vec<Vec<u8>> {
    let flipped = |at: usize| {
        let mut bytes = sound.to_vec();
        bytes[at] ^= 1;
        bytes
    };
    let (half, last) = (sound.len() / 2, sound.len() - 1);
    vec![
        flipped(0),
        flipped(half),
        flipped(last),
        sound[..half].to_vec(),
        [sound, b"x"].concat(),
        Vec::new(),
    ]
}

fn assert_works(component: &Component) {
    assert_eq!(
        output(&component.call(&command("put", r#"{"key": "k"}"#), &mut nothing()))["key"],
        "k"
    );
}

#[test]
fn a_damaged_entry_is_a_miss_until_it_is_written_again() {
    let dir = tempfile::tempdir().unwrap();
    let cache = Cache::new(Some(dir.path().into()));
    assert_eq!(cache.get("../any key"), None);
    cache.put("../any key", b"value");
    let entry = entries(dir.path()).remove(0);
    for damaged in damaged_copies(&fs::read(&entry).unwrap()) {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(
            (cache.get("../any key"), cache.damaged_entries()),
            (None, vec![entry.clone()])
        );
        cache.put("../any key", b"value");
        assert_eq!(
            (cache.get("../any key"), cache.damaged_entries()),
            (Some(b"value".to_vec()), Vec::new())
        );
    }

    cache.put("another", b"");
    assert_eq!(cache.get("another"), Some(Vec::new()));
    let another = entries(dir.path())
        .into_iter()
        .find(|path| *path != entry)
        .unwrap();
    fs::copy(&entry, another).unwrap();
    assert_eq!(cache.get("another"), None, "one entry stood in for another");
}

#[test]
fn racing_compilers_store_once_and_damaged_code_is_never_loaded() {
    let (dir, bytes) = (tempfile::tempdir().unwrap(), bytes_of("misbehaving"));
    let sandbox = || Sandbox::new(Cache::new(Some(dir.path().into()))).unwrap();
    let cached = || sandbox().cached(&digest::of_bytes(&bytes));
    assert!(cached().is_none());

    // Each opens the lock file for itself, as a process would.
    let compile_and_date = || {
        assert_works(&compile(&sandbox(), &bytes).unwrap());
        fs::metadata(&entries(dir.path())[0])
            .unwrap()
            .modified()
            .unwrap()
    };
    let written: Vec<SystemTime> = thread::scope(|scope| {
        let racers: Vec<_> = (0..4).map(|_| scope.spawn(compile_and_date)).collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .collect()
    });
    assert_eq!(written, [written[0]; 4]);
    assert_works(&cached().unwrap());

    let entry = entries(dir.path()).remove(0);
    for damaged in damaged_copies(&fs::read(&entry).unwrap()) {
        fs::write(&entry, damaged).unwrap();
        assert!(cached().is_none());
    }
    compile_and_date();
    assert_works(&cached().unwrap());
}

#[test]
fn an_unwritable_cache_is_no_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache::new(Some(file.path().join("below a file")));
    cache.put("key", b"value");
    assert_eq!(
        (cache.get("key"), cache.damaged_entries()),
        (None, Vec::new())
    );
    assert_works(&compile(&Sandbox::new(cache).unwrap(), &bytes_of("misbehaving")).unwrap());
}

#[test]
fn an_entry_is_a_miss_once_its_basis_has_changed() {
    let dir = tempfile::tempdir().unwrap();
    let cache = Cache::new(Some(dir.path().into()));
    cache.put_based_on("key", "12", b"value");
    assert_eq!(
        ["12", "1", "13"].map(|basis| cache.get_based_on("key", basis)),
        [Some(b"value".to_vec()), None, None]
    );
}

#[test]
fn compiling_drops_the_entries_that_nothing_has_used_for_months() {
    let dir = tempfile::tempdir().unwrap();
    let cache = Cache::new(Some(dir.path().into()));
    let ago = |days: u64| SystemTime::now() - Duration::from_secs(days * 86_400);
    let mut paths = Vec::new();
    for (name, days_since_read) in [
        (digest::of_bytes("old"), 91),
        (digest::of_bytes("read"), 89),
        ("other".into(), 91),
    ] {
        paths.push(dir.path().join(name).with_extension("entry"));
        let times = fs::FileTimes::new()
            .set_modified(ago(400))
            .set_accessed(ago(days_since_read));
        fs::File::create(paths.last().unwrap())
            .unwrap()
            .set_times(times)
            .unwrap();
    }
    compile(&Sandbox::new(cache).unwrap(), &bytes_of("misbehaving")).unwrap();
    assert_eq!(
        paths.iter().map(|path| path.exists()).collect::<Vec<_>>(),
        [false, true, true]
    );
}
