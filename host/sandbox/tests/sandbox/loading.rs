//! Files that are not packs for this host.

use loopx_kernel::pack::limits::Limits;
use loopx_kernel::{Code, Result, digest};
use loopx_sandbox::{Cache, Component, Sandbox, WIT_VERSION};

use crate::harness::*;

const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

fn uncached() -> Sandbox {
    Sandbox::new(Cache::new(None)).unwrap()
}

fn load(bytes: &[u8]) -> Result<Component> {
    compile(&uncached(), bytes)
}

#[test]
fn other_kinds_of_file_are_named() {
    let pack = bytes_of("misbehaving");
    let cases: [(&[u8], &str); 8] = [
        (b"", "an empty file"),
        (b"(component)\n", "a text file"),
        (b"\x7fELF\0\0", "some other kind of file"),
        (&bytes_of("core_module"), "a core WebAssembly module"),
        (&pack[..6], "truncated"),
        (&pack[..pack.len() / 2], "truncated"),
        (
            b"\0asm\x0d\0\x01\0\x63\x01\0",
            "not a valid WebAssembly component",
        ),
        (EMPTY_COMPONENT, "does not have the exports"),
    ];
    for (bytes, words) in cases {
        assert_error(load(bytes), Code::PackInvalid, words);
    }
}

#[test]
fn a_missing_import_is_named() {
    assert_error(
        load(&bytes_of("missing_import")),
        Code::PackIncompatible,
        "example:weather/forecast@0.1.0",
    );
}

#[test]
fn a_newer_interface_is_refused_with_both_versions() {
    for (name, version) in [("newer_version", "1.99.0"), ("newer_exports", "99.0.0")] {
        let words =
            format!("built for loopx:pack@{version}, and this loopx has loopx:pack@{WIT_VERSION}");
        assert_error(load(&bytes_of(name)), Code::PackIncompatible, &words);
    }
}

#[test]
fn an_oversized_component_is_refused() {
    let (bytes, limits) = (
        vec![0; (1 << 20) + 1],
        Limits {
            component_mib: 1,
            ..*LIMITS
        },
    );
    let refused = uncached().compile("rogue", &digest::of_bytes(&bytes), &bytes, &limits);
    assert_error(refused, Code::PackTooLarge, "`limits.component_mib`");
}

#[test]
fn bytes_are_never_cached_under_another_digest() {
    let refused = uncached().compile(
        "rogue",
        &digest::of_bytes("other"),
        EMPTY_COMPONENT,
        &LIMITS,
    );
    assert_error(refused, Code::PackDigestMismatch, "SHA-256");
}
