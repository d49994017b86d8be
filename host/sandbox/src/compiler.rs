//! Compiles a third-party component in a process of its own, under limits of time and memory.

use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use loopx_kernel::pack::limits::{Limit, Limits, MIB};
use loopx_kernel::{Error, Result};
use loopx_os::Exhausted;
use wasmtime::Engine;

use crate::engine;

/// The first argument of the program that [`compile_in_process`] starts.
pub const COMPILER_FLAG: &str = "--loopx-compile";
const STACK: usize = 16 << 20;

/// How compiling ended.
pub(crate) enum Compilation {
    Code(Vec<u8>),
    /// The bytes are no valid component.
    Malformed(String),
    Exceeded(Limit),
}

/// Uses a thread of its own, so that neither a small stack nor a compiler's panic ends the caller.
pub(crate) fn compile_here(engine: &Engine, bytes: &[u8]) -> Compilation {
    let compiled = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK);
        let compiler = builder.spawn_scoped(scope, || engine.precompile_component(bytes))?;
        compiler
            .join()
            .unwrap_or_else(|_| Err(wasmtime::format_err!("the compiler gave up on it")))
    });
    compiled.map_or_else(
        |cause| Compilation::Malformed(format!("{cause:#}")),
        Compilation::Code,
    )
}

/// Starts this program again, which must then call [`run_compiler`].
pub(crate) fn compile_in_process(bytes: &[u8], limits: &Limits) -> Result<Compilation> {
    let failed = |cause: io::Error| Error::internal(format!("cannot run the compiler: {cause}"));
    let mut command = Command::new(loopx_os::own_program().map_err(failed)?);
    command
        .arg(COMPILER_FLAG)
        .args([limits.compile_seconds, limits.compile_mib].map(|n| n.to_string()));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().map_err(failed)?;
    // It prints nothing before it has read all. If it dies first, its status says why.
    child.stdin.take().map(|mut stdin| stdin.write_all(bytes));
    let output = child.wait_with_output().map_err(failed)?;
    Ok(
        match (output.status.code(), loopx_os::exhausted(output.status)) {
            (Some(0), _) => Compilation::Code(output.stdout),
            (Some(_), _) => Compilation::Malformed(String::from_utf8_lossy(&output.stdout).into()),
            (None, Some(Exhausted::Time)) => Compilation::Exceeded(Limit::CompileTime),
            (None, Some(Exhausted::Memory)) => Compilation::Exceeded(Limit::CompileMemory),
            (None, None) => return Err(failed(io::Error::other(output.status.to_string()))),
        },
    )
}

/// The compiler's process: a component on stdin, and its code or the reason on stdout.
/// `limits` are the arguments after [`COMPILER_FLAG`].
pub fn run_compiler(limits: &[u64]) -> ExitCode {
    let compile = || -> wasmtime::Result<Compilation> {
        let (engine, mut bytes) = (engine::start()?, Vec::new());
        io::stdin().read_to_end(&mut bytes)?;
        if let [seconds, mib] = *limits {
            loopx_os::limit_this_process(seconds, mib.saturating_mul(MIB))?;
        }
        Ok(compile_here(&engine, &bytes))
    };
    let (output, status) = match compile() {
        Ok(Compilation::Code(code)) => (code, ExitCode::SUCCESS),
        Ok(Compilation::Malformed(why)) => (why.into_bytes(), ExitCode::FAILURE),
        Ok(Compilation::Exceeded(_)) => (Vec::new(), ExitCode::FAILURE),
        Err(cause) => (cause.to_string().into_bytes(), ExitCode::FAILURE),
    };
    let mut stdout = io::stdout();
    stdout
        .write_all(&output)
        .and_then(|()| stdout.flush())
        .map_or(ExitCode::FAILURE, |()| status)
}
