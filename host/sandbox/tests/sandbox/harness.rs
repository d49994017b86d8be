use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use loopx_kernel::pack::limits::Limits;
use loopx_kernel::{Code, Error, Result, Time, digest};
use loopx_sandbox::{Cache, Call, Component, Export, Imports, Outcome, Request, Response, Sandbox};
use serde_json::Value;

use crate::packs;

/// The defaults, with time to spare on a loaded machine.
pub static LIMITS: LazyLock<Limits> = LazyLock::new(|| Limits {
    wall_seconds: 600,
    ..Limits::default()
});

pub static PACK: LazyLock<Component> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-cache");
    fs::create_dir_all(&dir).unwrap();
    compile(
        &Sandbox::new(Cache::new(Some(dir))).unwrap(),
        &bytes_of("misbehaving"),
    )
    .unwrap()
});

pub fn bytes_of(name: &str) -> Vec<u8> {
    fs::read(packs::component(name)).unwrap()
}

pub fn compile(sandbox: &Sandbox, bytes: &[u8]) -> Result<Component> {
    sandbox.compile("rogue", &digest::of_bytes(bytes), bytes, &LIMITS)
}

struct Answering<F>(F);

impl<F: FnMut(&Request) -> Result<Response>> Imports for Answering<F> {
    fn answer(&mut self, request: &Request) -> Result<Response> {
        self.0(request)
    }
}

pub fn answering(answer: impl FnMut(&Request) -> Result<Response>) -> impl Imports {
    Answering(answer)
}

pub fn nothing() -> impl Imports {
    answering(|_| Ok(Response::Refused("nothing here".into())))
}

/// Every handle reads `content`.
pub fn one_file(content: &[u8]) -> impl Imports {
    answering(move |request| match *request {
        Request::ReadFile { offset, length, .. } => {
            let rest = &content[offset as usize..];
            Ok(Response::Bytes(
                rest[..rest.len().min(length as usize)].to_vec(),
            ))
        }
        _ => Ok(Response::Refused("only a file here".into())),
    })
}

pub const FILE_ARGUMENT: &str = r#"{"file": {"handle": 0}}"#;

pub fn call(export: Export<'_>) -> Call<'_> {
    Call {
        pack: "rogue",
        export,
        context: "{}",
        limits: &LIMITS,
        now: Time::from_millis(1_800_000_000_123),
        seed: 7,
    }
}

pub fn command<'a>(name: &'a str, arguments: &'a str) -> Call<'a> {
    call(Export::Command { name, arguments })
}

pub fn run(name: &str, arguments: &str) -> Outcome {
    PACK.call(&command(name, arguments), &mut nothing())
}

pub fn run_within(
    limits: Limits,
    name: &str,
    arguments: &str,
    mut imports: impl Imports,
) -> Outcome {
    PACK.call(
        &Call {
            limits: &limits,
            ..command(name, arguments)
        },
        &mut imports,
    )
}

pub fn body(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.answer.as_ref().unwrap().body).unwrap()
}

pub fn output(outcome: &Outcome) -> Value {
    body(outcome)["output"].take()
}

/// Checks that the error has this code, names the pack, and holds these words.
#[track_caller]
pub fn assert_error<T>(result: Result<T>, code: Code, words: &str) -> Error {
    let error = result.err().expect("an error");
    assert_eq!(error.code, code, "{error}");
    assert!(
        error.message.contains("`rogue`") && error.message.contains(words),
        "{error}"
    );
    assert!(!error.hint.is_empty());
    error
}
