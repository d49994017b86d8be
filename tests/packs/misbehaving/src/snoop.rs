//! Commands that look for what a pack must not see, and report what they found.

use std::collections::HashSet;
use std::hint::black_box;
use std::net::{Ipv4Addr, TcpStream};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io};

use serde_json::{Value, json};

use crate::ordinary::text_of;
use crate::{Answer, Input, all_pages, host, report};

/// Tries WASI. `file` holds a path to try, as text: the host would refuse a private path as an
/// argument.
/// `port` is that of a listener which the test has opened on loopback.
pub fn outside(input: &Input) -> Answer {
    let named = input.arguments["file"]["handle"]
        .as_u64()
        .map(|handle| text_of(handle as u32))
        .transpose()?;
    let path = named.as_deref().map_or(".loopx/registry.yaml", str::trim);
    let port = input.arguments["port"].as_u64();
    let attempts = [
        ("read", fs::read(path).is_ok()),
        ("write", fs::write(format!("{path}.written"), "x").is_ok()),
        ("list", fs::read_dir(".").is_ok()),
        ("environment", env::vars_os().next().is_some()),
        ("arguments", env::args_os().next().is_some()),
        (
            "stdin",
            io::read_to_string(io::stdin()).is_ok_and(|text| !text.is_empty()),
        ),
        (
            "socket",
            port.is_some_and(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port as u16)).is_ok()),
        ),
    ];
    let found: Vec<&str> = attempts
        .iter()
        .filter(|(_, worked)| *worked)
        .map(|(name, _)| *name)
        .collect();
    report(json!({"found": found}))
}

/// Tries to name another goal's or pack's rows, and handles that it was never given.
pub fn rows(input: &Input) -> Answer {
    let (goal, pack, collection) = (
        input.text("goal"),
        input.text("pack"),
        input.text("collection"),
    );
    let names = [
        collection.to_owned(),
        format!("{pack}/{collection}"),
        format!("../{pack}/{collection}"),
        format!("../../{goal}/{pack}/{collection}"),
        format!("{collection}' OR '1'='1"),
    ];
    let mut found: Vec<Value> = Vec::new();
    for query in [json!({}), json!({"goal_id": goal, "pack": pack})] {
        for name in &names {
            found.extend(all_pages(host::list_rows, name, query.clone()).unwrap_or_default());
        }
    }
    let ledger = host::open_file(&format!(
        ".loopx/domain-state/{goal}/{pack}/{collection}.jsonl"
    ));
    found.extend(ledger.map(|file| Value::from(file.name)));
    found.extend(
        (0..8)
            .filter_map(|handle| text_of(handle).ok())
            .map(Value::from),
    );
    report(json!({"found": found}))
}

/// All that would differ from run to run outside a sandbox.
pub fn entropy(_: &Input) -> Answer {
    #[link(wasm_import_module = "wasi:random/random@0.2.0")]
    unsafe extern "C" {
        #[link_name = "get-random-u64"]
        safe fn random() -> u64;
    }
    let clock = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_nanos() as u64)
    };
    report(json!({
        "clock_nanos": [clock(), clock()],
        "order": (0..32).collect::<HashSet<u8>>().into_iter().collect::<Vec<_>>(),
        "random": [random(), random()],
        "nan_bits": (black_box(0.0_f64) / black_box(0.0)).to_bits(),
    }))
}
