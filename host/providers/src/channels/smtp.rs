//! `smtp`: a delivery is one mail with an attachment. It cannot be looked up afterwards.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Attachment, Body, MultiPart, SinglePart};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{
    Certificate, SmtpConnection, TlsParameters, TlsParametersBuilder,
};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::ClientId;
use lettre::{Address, Message};
use loopx_kernel::policy::Call;
use loopx_kernel::provider::ProviderEntry;

use super::Payload;
use crate::fault::{CallResult, Fault, probe_result};
use crate::provider::Kind;
use crate::{Provider, os, tls, web};

pub(crate) struct Smtp;

struct Email {
    from: Address,
    to: Address,
    text: Vec<u8>,
}

struct Server {
    host: String,
    port: u16,
    helo_name: String,
    security: Security,
    login: Option<Credentials>,
    timeout: Duration,
}

#[derive(PartialEq, Eq)]
enum Security {
    Tls,
    StartTls,
    /// Only to this machine.
    None,
}

impl Kind for Smtp {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        probe_result(run_session(provider, None))
    }

    fn preflight(&self, provider: &Provider, call: &Call) -> CallResult<()> {
        Email::of(provider, call)?;
        run_session(provider, None)
    }

    fn write(&self, provider: &Provider, call: &Call) -> CallResult<String> {
        run_session(provider, Some(Email::of(provider, call)?))
            .map(|()| call.effect_ref.to_string())
    }

    fn look_up(&self, _: &Provider, call: &Call) -> CallResult<Option<String>> {
        Err(Fault::unsure(format!(
            "SMTP has no readback; look for a mail whose Message-ID starts with {}",
            call.effect_ref
        )))
    }
}

impl Email {
    fn of(provider: &Provider, call: &Call) -> CallResult<Self> {
        let payload = Payload::of(provider, call)?;
        let address = |text: Option<&str>| {
            text.and_then(|text| text.parse::<Address>().ok())
                .ok_or_else(|| Fault::refused("a mail address is malformed"))
        };
        let (from, to) = (
            address(provider.entry.from.as_deref())?,
            address(payload.target)?,
        );
        let unwritable = || Fault::refused("the content cannot be written as a mail");
        let message = Message::builder()
            .from(from.clone().into())
            .to(to.clone().into())
            .message_id(Some(format!("<{}@{}>", call.effect_ref, from.domain())));
        if call.is_notification() {
            let text = String::from_utf8_lossy(&payload.verified_bytes(provider)?).into_owned();
            let message = message
                .subject(text.lines().next().unwrap_or_default())
                .singlepart(SinglePart::plain(text));
            return Ok(Self {
                from,
                to,
                text: message.map_err(|_| unwritable())?.formatted(),
            });
        }
        // Any other encoding would change line ends, and with them the digest.
        let body = Body::new_with_encoding(
            payload.verified_bytes(provider)?,
            ContentTransferEncoding::Base64,
        );
        let binary = ContentType::parse("application/octet-stream").map_err(|_| unwritable())?;
        let attachment =
            Attachment::new(payload.name.clone()).body(body.map_err(|_| unwritable())?, binary);
        let cover = SinglePart::plain(format!(
            "Attached: {}\nSHA-256: {}\n",
            payload.name, payload.digest
        ));
        let message = message
            .subject(payload.name)
            .multipart(MultiPart::mixed().singlepart(cover).singlepart(attachment));
        Ok(Self {
            from,
            to,
            text: message.map_err(|_| unwritable())?.formatted(),
        })
    }
}

impl Server {
    fn of(provider: &Provider) -> CallResult<Self> {
        let url = web::parse(provider.entry.url.as_deref().unwrap_or_default())?;
        let (security, port) = match url.scheme() {
            "smtps" => (Security::Tls, 465),
            _ if web::is_loopback(&url) => (Security::None, 25),
            _ => (Security::StartTls, 587),
        };
        let login = provider.entry.username.clone().zip(provider.secret()?);
        Ok(Self {
            host: web::host_of(&url).into(),
            port: url.port().unwrap_or(port),
            helo_name: helo_name(provider.entry, &os::host_name()),
            security,
            login: login.map(|(name, password)| Credentials::new(name, password)),
            timeout: provider.timeout(),
        })
    }

    fn connect(self, tls: TlsParametersBuilder) -> Result<SmtpConnection, SmtpError> {
        let (hello, tls) = (ClientId::Domain(self.helo_name), tls.build()?);
        let wrapper = (self.security == Security::Tls).then_some(&tls);
        let mut connection = SmtpConnection::connect(
            (self.host, self.port),
            Some(self.timeout),
            &hello,
            wrapper,
            None,
        )?;
        if self.security == Security::StartTls {
            connection.starttls(&tls, &hello)?;
        }
        if let Some(login) = &self.login {
            connection.auth(DEFAULT_MECHANISMS, login)?;
        }
        Ok(connection)
    }
}

/// Relays reject a greeting that is not a full domain name. On a machine without one, the sender's
/// domain is used.
fn helo_name(entry: &ProviderEntry, host: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    let is_full =
        host.contains('.') && !host.starts_with("localhost") && host.chars().all(is_plain);
    let sender_domain = entry.from.as_deref().and_then(|it| it.rsplit('@').next());
    let given = entry.helo_name.as_deref();
    let name = given.or(sender_domain.filter(|_| !is_full));
    name.unwrap_or(host).into()
}

/// Logs in, and sends the mail if there is one. The library only has per-read timeouts, so a worker
/// thread runs the session while this one enforces the overall deadline.
fn run_session(provider: &Provider, email: Option<Email>) -> CallResult<()> {
    let server = Server::of(provider)?;
    // Taken once: by the worker to send the mail, or by this thread to prevent that.
    let send_permit = Arc::new(AtomicBool::new(true));
    let (report, reported) = mpsc::channel();
    let may_send = Arc::clone(&send_permit);
    let mut tls = TlsParameters::builder(server.host.clone());
    if server.security != Security::None {
        tls = tls::system_roots()
            .iter()
            .filter_map(|root| Certificate::from_der(root.to_vec()).ok())
            .fold(tls, TlsParametersBuilder::add_root_certificate);
    }
    let session = move || match server.connect(tls) {
        Ok(mut connection) => {
            let _ =
                report.send(email.map_or(Ok(()), |email| send(&mut connection, email, &may_send)));
            connection.abort();
        }
        Err(cause) => drop(report.send(Err(cause))),
    };
    thread::Builder::new()
        .spawn(session)
        .map_err(Fault::io("talk to the mail server"))?;

    let ended = reported.recv_timeout(provider.timeout());
    let unsent = send_permit.swap(false, Ordering::SeqCst);
    let message = match ended {
        Ok(Ok(())) => return Ok(()),
        Err(_) => provider.too_slow(),
        Ok(Err(cause)) => {
            provider.note("smtp", &cause.to_string());
            match cause.status() {
                Some(code) => {
                    return Err(Fault::refused(format!(
                        "the mail server refused with code {code}"
                    )));
                }
                None if cause.is_timeout() => provider.too_slow(),
                None if unsent => "the mail server cannot be reached, or not safely; the \
                                   provider's log has the cause"
                    .into(),
                None => "the mail server did not confirm the mail".into(),
            }
        }
    };
    Err(if unsent {
        Fault::down(message)
    } else {
        Fault::unsure(message)
    })
}

fn send(
    connection: &mut SmtpConnection,
    email: Email,
    may_send: &AtomicBool,
) -> Result<(), SmtpError> {
    connection.command(Mail::new(Some(email.from), Vec::new()))?;
    connection.command(Rcpt::new(email.to, Vec::new()))?;
    connection.command(Data)?;
    if may_send.swap(false, Ordering::SeqCst) {
        connection.message(&email.text)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpStream;

    use super::*;
    use crate::test_tls::{CERTIFICATE, secure, serve_once};

    /// Answers until the client asks for TLS, has logged in, or has left. Returns the commands that
    /// it heard.
    fn session(stream: impl Read + Write, greets: bool, offer: &str) -> Vec<String> {
        let (mut stream, mut heard) = (BufReader::new(stream), Vec::new());
        let mut answer = if greets {
            "220 hello\r\n".to_owned()
        } else {
            String::new()
        };
        while stream
            .get_mut()
            .write_all(answer.as_bytes())
            .and_then(|()| stream.get_mut().flush())
            .is_ok()
        {
            let mut line = String::new();
            if heard.last().is_some_and(|last| last != "EHLO")
                || stream.read_line(&mut line).unwrap_or(0) == 0
            {
                break;
            }
            let command = line.split_whitespace().next().unwrap();
            answer = match command {
                "EHLO" => format!("250-hello\r\n250 {offer}\r\n"),
                "STARTTLS" => "220 go on\r\n".into(),
                _ => "235 ok\r\n".into(),
            };
            heard.push(command.to_owned());
        }
        heard
    }

    /// Whether the login succeeded, and what the server heard.
    fn log_in(
        security: Security,
        trusted: bool,
        serve: fn(TcpStream) -> Vec<String>,
    ) -> (bool, String) {
        let (port, heard) = serve_once(serve);
        let (host, login) = (
            "127.0.0.1".to_owned(),
            Some(Credentials::new("ann".into(), "word".into())),
        );
        let mut tls = TlsParameters::builder(host.clone());
        if trusted {
            tls = tls.add_root_certificate(Certificate::from_pem(CERTIFICATE).unwrap());
        }
        let logged_in = Server {
            host,
            port,
            helo_name: "lab.example.com".into(),
            security,
            login,
            timeout: Duration::from_secs(120),
        }
        .connect(tls)
        .is_ok();
        (logged_in, heard.join().unwrap().join(" "))
    }

    #[test]
    fn the_greeting_is_a_full_domain_name() {
        let entry = serde_json::json!({"kind": "smtp", "from": "loopx@example.com"});
        let entry: ProviderEntry = serde_json::from_value(entry).unwrap();
        for (host, expected) in [
            ("gpu1.lab.example", "gpu1.lab.example"),
            ("gpu1", "example.com"),
            ("localhost.localdomain", "example.com"),
            ("Ann's laptop.local", "example.com"),
        ] {
            assert_eq!(helo_name(&entry, host), expected);
        }
    }

    #[test]
    fn the_password_goes_only_inside_tls_to_a_trusted_server() {
        let wrapped = |stream| session(secure(stream), true, "AUTH PLAIN");
        assert_eq!(
            log_in(Security::Tls, true, wrapped),
            (true, "EHLO AUTH".into())
        );
        assert_eq!(
            log_in(Security::Tls, false, wrapped),
            (false, String::new())
        );

        let upgraded = |stream: TcpStream| {
            let plain = session(&stream, true, "STARTTLS");
            [plain, session(secure(stream), false, "AUTH PLAIN")].concat()
        };
        assert_eq!(
            log_in(Security::StartTls, true, upgraded),
            (true, "EHLO STARTTLS EHLO AUTH".into())
        );
        assert_eq!(
            log_in(Security::StartTls, false, upgraded),
            (false, "EHLO STARTTLS".into())
        );
        let without_tls = |stream| session(stream, true, "AUTH PLAIN");
        assert_eq!(
            log_in(Security::StartTls, true, without_tls),
            (false, "EHLO".into())
        );
    }
}
