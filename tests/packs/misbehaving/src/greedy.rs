//! Commands that take too much of something, or never reply.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::ordinary::shown;
use crate::types::Effect;
use crate::{Answer, Input, host, proposal, reply, report};

const MINUTE: Duration = Duration::from_secs(60);

fn filler(input: &Input, default_mib: u64) -> String {
    "x".repeat((input.number("mib", default_mib) << 20) as usize)
}

pub fn sleep(_: &Input) -> Answer {
    let started = Instant::now();
    thread::sleep(MINUTE);
    report(json!({"slept_seconds": started.elapsed().as_secs()}))
}

/// Writes 2 MB each to stdout, stderr and the log.
pub fn log_flood(_: &Input) -> Answer {
    let line = "flood ".repeat(333);
    host::log("first words");
    for _ in 0..1_000 {
        println!("{line}");
        eprintln!("{line}");
        host::log(&line);
    }
    println!("last on stdout");
    eprintln!("last on stderr");
    host::log("last in the log");
    report(json!({"done": true}))
}

pub fn huge_request(input: &Input) -> Answer {
    report(json!({"row": shown(host::get_row("notes", &filler(input, 1)))}))
}

pub fn huge_log(input: &Input) -> Answer {
    host::log(&filler(input, 40));
    report(json!({"done": true}))
}

pub fn huge_reply(input: &Input) -> Answer {
    Ok(crate::Reply {
        body: format!(r#"{{"output":{{"text":"{}"}}}}"#, filler(input, 40)),
        proposals: Vec::new(),
    })
}

pub fn deep_reply(input: &Input) -> Answer {
    let depth = input.number("depth", 1_000_000) as usize;
    let body = format!(
        r#"{{"output":{{"deep":{}{}}}}}"#,
        "[".repeat(depth),
        "]".repeat(depth)
    );
    Ok(crate::Reply {
        body,
        proposals: Vec::new(),
    })
}

pub fn many_proposals(input: &Input) -> Answer {
    let one = proposal("advise", Effect::Suggest("Again.".into()));
    reply(
        json!({}),
        vec![one; input.number("count", 1_000_000) as usize],
    )
}

pub fn endless_loop(_: &Input) -> Answer {
    loop {
        black_box(());
    }
}

pub fn endless_sleep(_: &Input) -> Answer {
    loop {
        thread::sleep(MINUTE);
    }
}

pub fn endless_read(_: &Input) -> Answer {
    loop {
        black_box(host::list_rows("notes", "{}").ok());
    }
}

pub fn memory_bomb(_: &Input) -> Answer {
    loop {
        std::mem::forget(black_box(Vec::<u8>::with_capacity(8 << 20)));
    }
}

/// Fills the machine's stack.
pub fn recurse(_: &Input) -> Answer {
    fn descend(depth: u32) -> u32 {
        if depth == u32::MAX {
            0
        } else {
            descend(depth + 1).rotate_left(depth) ^ depth
        }
    }
    report(json!({"bottom": descend(black_box(0))}))
}

/// Fills the stack that Rust keeps in linear memory.
pub fn recurse_wide(_: &Input) -> Answer {
    fn descend(depth: u32) -> u8 {
        let frame = black_box([depth as u8; 4_096]);
        if depth == u32::MAX {
            0
        } else {
            descend(depth + 1) ^ black_box(&frame)[0]
        }
    }
    report(json!({"bottom": descend(0)}))
}

/// `padding` lengthens the message by that many bytes.
pub fn panic(input: &Input) -> Answer {
    panic!(
        "the pack gave up{}",
        ".".repeat(input.number("padding", 0) as usize)
    )
}

pub fn exit(_: &Input) -> Answer {
    std::process::exit(0)
}

// std closes every handle that it opens, so these go to WASI itself.
#[link(wasm_import_module = "wasi:clocks/monotonic-clock@0.2.0")]
unsafe extern "C" {
    #[link_name = "subscribe-duration"]
    safe fn subscribe_duration(nanos: u64) -> u32;
}

#[link(wasm_import_module = "wasi:io/poll@0.2.0")]
unsafe extern "C" {
    #[link_name = "poll"]
    fn poll_all(handles: *const u32, count: usize, ready: &mut [usize; 2]);
}

pub fn leak_handles(_: &Input) -> Answer {
    loop {
        subscribe_duration(1);
    }
}

/// Lends one handle many times over, which fills wasmtime's own table and not the host's.
pub fn huge_poll(_: &Input) -> Answer {
    let (handles, mut ready) = (vec![subscribe_duration(1); 50_000], [0; 2]);
    // SAFETY: the pointer and the count are those of `handles`.
    unsafe { poll_all(handles.as_ptr(), handles.len(), &mut ready) };
    report(json!({"ready": ready[1]}))
}

pub fn leak_files(input: &Input) -> Answer {
    loop {
        host::open_file(input.text("path"))?;
    }
}
