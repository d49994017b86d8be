//! The proxy variables. Each test runs again in a process that has them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::{io, thread};

use loopx_providers::Reading;

use crate::support::{Project, is_host, listen, passes_with, says};
use crate::web::{Server, poll, poller, reply};

/// A provider whose server only a proxy can find.
fn remote() -> Project {
    let mut project = poller("http://tracker.invalid", 120);
    project.entry.allow_http = true;
    project
}

fn assert_answers(project: &Project) {
    assert_eq!(project.provider().missing(), [""; 0]);
    assert_eq!(poll(project, "r"), Ok(Reading::Bytes(b"fine".into())));
}

#[test]
fn plain_http_is_forwarded_without_a_tunnel_by_its_own_schemes_proxy() {
    if is_host() {
        return assert_answers(&remote());
    }
    let proxy = Server::answering(&[&reply(200, "fine")]);
    passes_with(&[
        ("HTTP_PROXY", &proxy.url.replace("http://", "ann:word@")),
        ("HTTPS_PROXY", "ftp://unused"),
        ("ALL_PROXY", "ftp://unused"),
    ]);
    let login = "proxy-authorization: basic yw5uondvcmq=";
    says(proxy.requests(), &["cache-control: no-cache"]);
    says(
        proxy.requests(),
        &["get http://tracker.invalid/runs/r", login],
    );
}

#[test]
fn a_socks_proxy_carries_the_request() {
    if is_host() {
        return assert_answers(&remote());
    }
    let server = Server::answering(&[&reply(200, "fine")]);
    let address = server.url.replace("http://", "");
    // RFC 1928: no authentication, then CONNECT to a name.
    let port = listen(move |mut client| {
        let mut connect = [0; 22];
        client.read_exact(&mut [0; 3]).unwrap();
        client.write_all(&[5, 0]).unwrap();
        client.read_exact(&mut connect).unwrap();
        assert_eq!(&connect, b"\x05\x01\x00\x03\x0ftracker.invalid\x00\x50");
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let server = TcpStream::connect(&address).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            let _ = io::copy(&mut &server, &mut &client);
            let _ = client.shutdown(Shutdown::Both);
        });
    });
    passes_with(&[("ALL_PROXY", &format!("socks5h://127.0.0.1:{port}"))]);
    says(server.requests(), &["get /runs/r"]);
}

#[test]
fn a_malformed_proxy_stops_the_request() {
    if is_host() {
        let words = ["HTTP_PROXY is not the address"];
        says(remote().provider().missing(), &words);
        return says(poll(&remote(), "r"), &words);
    }
    for address in ["http://RAW:99999", "ftp://RAW", "RAW proxy", "http://"] {
        passes_with(&[("HTTP_PROXY", address)]);
    }
}

#[test]
fn loopback_is_never_sent_through_a_proxy() {
    if is_host() {
        let server = Server::answering(&[&reply(200, "fine")]);
        return assert_answers(&poller(&server.url, 120));
    }
    let proxy = Server::answering(&[&reply(502, "")]);
    passes_with(&[("ALL_PROXY", &proxy.url)]);
    assert_eq!(proxy.requests(), [""; 0]);
}
