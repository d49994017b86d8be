//! Misbehaviour that ends the call, each kind with its own error.

use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use loopx_kernel::Code;
use loopx_kernel::pack::context::{FileFacts, Page};
use loopx_kernel::pack::limits::{Limits, MIB};
use loopx_sandbox::{Call, Export, Response};

use crate::harness::*;

fn one_second() -> Limits {
    Limits {
        wall_seconds: 1,
        fuel: u64::MAX,
        ..*LIMITS
    }
}

#[test]
fn an_endless_loop_runs_out_of_fuel() {
    let outcome = run_within(
        Limits {
            fuel: 1_000_000_000,
            ..*LIMITS
        },
        "endless-loop",
        "{}",
        nothing(),
    );
    assert_eq!(outcome.fuel, 1_000_000_000);
    assert_error(outcome.answer, Code::PackFuelExhausted, "`limits.fuel`");
}

#[test]
fn wall_time_ends_a_loop_endless_sleep_and_slow_imports() {
    for name in ["endless-loop", "endless-sleep", "endless-read"] {
        let slow = answering(|_| {
            thread::sleep(Duration::from_millis(300));
            Ok(Response::Page(Page::default()))
        });
        assert_error(
            run_within(one_second(), name, "{}", slow).answer,
            Code::PackTimedOut,
            "`limits.wall_seconds`",
        );
    }
}

#[test]
fn one_timeout_does_not_end_another_call() {
    let ((started, wait_for_start), (timed_out, wait_for_timeout)) = (channel(), channel());
    let patient = thread::spawn(move || {
        let mut waiting = answering(|_| {
            started.send(()).unwrap();
            wait_for_timeout.recv().unwrap();
            Ok(Response::Row(None))
        });
        PACK.call(&command("increment", r#"{"spin": 1000000}"#), &mut waiting)
    });
    wait_for_start.recv().unwrap();
    assert_error(
        run_within(one_second(), "endless-loop", "{}", nothing()).answer,
        Code::PackTimedOut,
        "1 s",
    );
    timed_out.send(()).unwrap();
    assert_eq!(output(&patient.join().unwrap())["value"], 1);
}

#[test]
fn a_memory_bomb_is_not_taken_for_a_panic() {
    let outcome = run("memory-bomb", "{}");
    assert!(
        (500 * MIB..=512 * MIB).contains(&outcome.memory_bytes),
        "{}",
        outcome.memory_bytes
    );
    assert_error(
        outcome.answer,
        Code::PackMemoryExceeded,
        "512 MiB of memory (`limits.memory_mib`)",
    );
    let no_room_to_start = run_within(
        Limits {
            memory_mib: 0,
            ..*LIMITS
        },
        "echo",
        "{}",
        nothing(),
    );
    assert_error(no_room_to_start.answer, Code::PackMemoryExceeded, "0 MiB");
}

#[test]
fn deep_recursion_overflows_either_stack() {
    for name in ["recurse", "recurse-wide"] {
        assert_error(
            run(name, "{}").answer,
            Code::PackStackOverflow,
            "recursed too deeply",
        );
    }
}

#[test]
fn a_panic_shows_its_message_and_line() {
    let source = include_str!("../../../../tests/packs/misbehaving/src/greedy.rs");
    let (before_message, _) = source.split_once("the pack gave up").unwrap();
    let (before_macro, _) = before_message.rsplit_once("panic!").unwrap();
    let line = before_macro.lines().count();
    let expected =
        format!("pack `rogue` panicked at greedy.rs:{line}:5 and says: the pack gave up");
    assert_eq!(
        assert_error(run("panic", "{}").answer, Code::PackPanicked, "").message,
        expected
    );

    let longer_than_the_log = run("panic", r#"{"padding": 200000}"#).answer;
    assert!(
        assert_error(longer_than_the_log, Code::PackPanicked, &expected)
            .message
            .len()
            < 1_000
    );

    let view = Call {
        context: r#"{"settings": {"panic_in_view": true}}"#,
        ..call(Export::View)
    };
    assert_error(
        PACK.call(&view, &mut nothing()).answer,
        Code::PackPanicked,
        "told to panic",
    );
}

#[test]
fn exiting_is_no_reply() {
    assert_error(
        run("exit", "{}").answer,
        Code::PackTrapped,
        "exited with status 0",
    );
}

/// This also pins the text by which wasmtime's hostcall-fuel error is known.
#[test]
fn a_huge_reply_is_not_copied_out() {
    let error = assert_error(
        run("huge-reply", "{}").answer,
        Code::PackReplyTooLarge,
        "4 MiB",
    );
    assert!(error.message.ends_with("(`limits.reply_mib`)"), "{error}");
    assert_error(
        run("huge-reply", r#"{"mib": 4}"#).answer,
        Code::PackReplyTooLarge,
        "4 MiB",
    );
    assert!(run("huge-reply", r#"{"mib": 3}"#).answer.is_ok());
}

#[test]
fn nor_is_a_huge_argument_to_an_import() {
    for name in ["huge-log", "huge-request"] {
        assert_error(
            run(name, r#"{"mib": 40}"#).answer,
            Code::PackReplyTooLarge,
            "one call to the host",
        );
    }
}

#[test]
fn proposals_are_counted() {
    assert_eq!(
        run("many-proposals", r#"{"count": 1000}"#)
            .answer
            .unwrap()
            .proposals
            .len(),
        1_000
    );
    assert_error(
        run("many-proposals", r#"{"count": 1001}"#).answer,
        Code::PackTooManyProposals,
        "`limits.proposals`",
    );
    // A million do not even fit in a reply.
    assert_error(
        run("many-proposals", "{}").answer,
        Code::PackReplyTooLarge,
        "`limits.reply_mib`",
    );
}

#[test]
fn reading_is_metered_over_all_responses() {
    let (limits, mut pages) = (
        Limits {
            read_mib: 1,
            ..*LIMITS
        },
        0,
    );
    let rows = answering(|_| {
        pages += 1;
        Ok(Response::Page(Page {
            items: vec!["1".repeat(1 << 16); 4],
            next: None,
        }))
    });
    assert_error(
        run_within(limits, "endless-read", "{}", rows).answer,
        Code::PackReadExceeded,
        "`limits.read_mib`",
    );
    assert_eq!(pages, 5);

    let read = |size| {
        run_within(
            limits,
            "sum-csv",
            FILE_ARGUMENT,
            one_file(&vec![b'x'; size]),
        )
        .answer
    };
    assert!(read(1 << 20).is_ok());
    assert_error(read((1 << 20) + 1), Code::PackReadExceeded, "1 MiB read");
}

#[test]
fn leaked_handles_are_capped() {
    for name in ["leak-handles", "huge-poll"] {
        assert_error(
            run(name, "{}").answer,
            Code::PackTooManyHandles,
            "`limits.handles`",
        );
    }

    let mut handle = 0;
    let files = answering(|_| {
        handle += 1;
        Ok(Response::File(FileFacts {
            external: false,
            handle,
            name: "a".into(),
            size: 0,
        }))
    });
    let outcome = run_within(
        Limits {
            handles: 20,
            ..*LIMITS
        },
        "leak-files",
        "{}",
        files,
    );
    assert_error(outcome.answer, Code::PackTooManyHandles, "20 open handles");
    assert_eq!(handle, 21);
}

#[test]
fn a_malformed_effect_is_named_by_its_position() {
    let error = assert_error(
        run("malformed-effect", "{}").answer,
        Code::PackReplyInvalid,
        "proposal 2 of 3",
    );
    assert!(
        error.message.contains("unknown field `approved`"),
        "{error}"
    );
}

#[test]
fn a_refusal_is_shown_as_the_packs_words_and_made_safe() {
    let error = assert_error(
        run("refuse", "{}").answer,
        Code::PackRefused,
        "pack `rogue` says: not today",
    );
    assert_eq!(error.details["pack_error_code"], "not_today");
    for text in [error.message, error.hint] {
        assert!(
            text.chars().count() < 2_100
                && !text.contains(char::is_control)
                && !text.contains("/home/"),
            "{text}"
        );
    }
}
