use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use loopx_kernel::{Code, Error};
use loopx_os::Cancellation;

use super::*;

const FOREVER: Duration = Duration::from_secs(3600);
const BRIEFLY: Duration = Duration::from_millis(200);

/// The error of connecting to a server that treats each connection so.
fn failure(
    (answer, total): (Duration, Duration),
    serve: fn(&mut TcpStream, &Cancellation),
) -> Error {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("{}/acme/audit:1", listener.local_addr().unwrap());
    let cancellation = Cancellation::manual();
    let shared = cancellation.clone();
    thread::spawn(move || {
        let streams = listener.incoming().flatten();
        let open = streams.map(|mut stream| (serve(&mut stream, &shared), stream));
        open.collect::<Vec<_>>()
    });
    let (reference, timeouts) = (
        OciReference::parse(&address).unwrap(),
        Timeouts { answer, total },
    );
    Repository::connect(&reference, Access::Pull, timeouts, &cancellation)
        .err()
        .unwrap()
}

#[test]
fn a_silent_registry_runs_into_each_time_limit() {
    let silent = failure((BRIEFLY, FOREVER), |_, _| {});
    assert!(silent.message.contains("did not answer"), "{silent}");
    let slow = failure((FOREVER, BRIEFLY), |it, _| {
        // An answer before the request would be a fault of another kind.
        it.read_exact(&mut [0]).unwrap();
        it.write_all(b"HTTP/1.1 2").unwrap()
    });
    assert!(slow.message.contains("took more than"), "{slow}");
}

#[test]
fn a_wait_ends_when_it_is_cancelled() {
    let cancelled = failure((FOREVER, FOREVER), |_, token| token.cancel());
    assert_eq!(cancelled.code, Code::Interrupted);
}

#[test]
fn an_address_without_a_host_does_not_mean_docker_hub() {
    for text in ["audit:1", "acme/audit:1", "", "/audit"] {
        let refusal = OciReference::parse(text).unwrap_err();
        assert!(refusal.message.contains("a host and a name"), "{text}");
    }
}
