//! Downloads a file whose digest the caller checks. Only this follows redirects.

use std::time::{Duration, Instant};

use loopx_kernel::{Code, Error, Result};
use reqwest::header::LOCATION;
use reqwest::{Method, Request};

use super::{client, parse};
use crate::fault::{CallResult, Fault};

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 5;

/// Downloads a file of at most `max_bytes`.
pub fn download(url: &str, max_bytes: u64) -> Result<Vec<u8>> {
    match fetch(url, max_bytes) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(Error::new(
            Code::LimitExceeded,
            format!("the download is larger than {max_bytes} bytes"),
            "Check that the URL names the right file.",
        )),
        Err(fault) => Err(Error::new(
            Code::IoFailed,
            format!("cannot download the file: {}", fault.message),
            "Check the URL, then try again.",
        )),
    }
}

/// Each redirect is a request of its own, since its URL may need another proxy.
fn fetch(url: &str, max_bytes: u64) -> CallResult<Option<Vec<u8>>> {
    let (mut url, started) = (parse(url)?, Instant::now());
    let too_slow = || format!("it took more than {} s", TIMEOUT.as_secs());
    let failed = |error| client::classify(&error, too_slow());
    for _ in 0..=MAX_REDIRECTS {
        let request = Request::new(Method::GET, url.clone());
        let time_left = TIMEOUT.saturating_sub(started.elapsed());
        let answer = client::send(request, time_left, max_bytes)?.map_err(failed)?;
        let location = answer.headers.get(LOCATION);
        let location = location.and_then(|it| url.join(it.to_str().ok()?).ok());
        match (answer.status, location) {
            (200..300, _) => return answer.body.map_err(failed),
            (300..400, Some(next)) if matches!(next.scheme(), "http" | "https") => url = next,
            (status, _) => {
                return Err(Fault::refused(format!(
                    "the server answered with status {status}"
                )));
            }
        }
    }
    Err(Fault::refused("the server redirects too often"))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::test_tls::{secure, serve_once};

    #[test]
    fn a_certificate_of_an_unknown_authority_is_refused() {
        let (port, heard) = serve_once(|stream| secure(stream).read(&mut [0]).unwrap_or(0));
        let refusal = download(&format!("https://127.0.0.1:{port}/"), 4).unwrap_err();
        assert!(refusal.message.contains("SSL_CERT_FILE"), "{refusal}");
        assert_eq!(heard.join().unwrap(), 0);
    }
}
