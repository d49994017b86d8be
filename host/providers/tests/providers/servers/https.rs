//! HTTPS with a private certificate authority, directly and through Squid.

use std::{env, fs};

use loopx_providers::Reading;

use crate::support::{closed_port, eventually, is_host, passes_with, says};
use crate::web::{poll, poller};

const DIRECT: &str = "https://192.0.2.1";

fn variable(name: &str) -> String {
    env::var(name).unwrap()
}

fn assert_answers(url: &str) {
    let Reading::Bytes(page) = poll(&poller(url, 120), "r").unwrap() else {
        panic!("no bytes")
    };
    says(String::from_utf8(page), &["s_server"]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_private_authority_is_trusted_once_it_is_named() {
    if is_host() {
        assert_answers(DIRECT);
        return says(
            poll(&poller("https://127.0.0.1", 120), "r"),
            &["another name"],
        );
    }
    says(
        poll(&poller(DIRECT, 120), "r"),
        &["not trusted", "SSL_CERT_FILE"],
    );
    passes_with(&[("SSL_CERT_FILE", &variable("LOOPX_TEST_CA_FILE"))]);
}

#[test]
#[ignore = "needs .ci/servers"]
fn https_goes_through_squids_tunnel() {
    if is_host() {
        assert_answers("https://tracker.test");
        // Squid allows no tunnel to this port.
        let denied = poller("https://tracker.test:5000", 120);
        return says(poll(&denied, "r"), &["cannot be reached"]);
    }
    passes_with(&[
        ("SSL_CERT_FILE", &variable("LOOPX_TEST_CA_FILE")),
        ("HTTPS_PROXY", &variable("LOOPX_TEST_PROXY_URL")),
    ]);
    let log = || fs::read_to_string(variable("LOOPX_TEST_SQUID_LOG")).unwrap();
    eventually(|| log().contains("CONNECT tracker.test:443"));
}

#[test]
#[ignore = "needs .ci/servers"]
fn no_proxy_can_name_a_port() {
    if is_host() {
        return assert_answers(DIRECT);
    }
    passes_with(&[
        ("SSL_CERT_FILE", &variable("LOOPX_TEST_CA_FILE")),
        ("HTTPS_PROXY", &format!("127.0.0.1:{}", closed_port())),
        ("NO_PROXY", "192.0.2.1:443"),
    ]);
}
