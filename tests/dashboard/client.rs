//! A running `loopx serve`, and a client that sends exactly the headers that it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::support::{Project, text};

pub struct Server {
    pub child: Child,
    pub announced: Value,
    /// `127.0.0.1:PORT`.
    pub host: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// A form as a page drew it.
#[derive(Clone, Debug)]
pub struct Form {
    pub path: String,
    pub body: String,
}

impl Form {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
        Self {
            path: self.path.clone(),
            body: format!("{}&{name}={value}", self.body),
        }
    }
}

impl Server {
    pub fn start(project: &Project, flags: &str) -> Self {
        Self::run(project.command(&format!("serve --port 0 {flags}")))
    }

    pub fn run(mut serve: Command) -> Self {
        let mut child = serve.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let announced: Value = serde_json::from_str(&line).unwrap();
        let (host, token) = text(&announced["url"])
            .strip_prefix("http://")
            .unwrap()
            .split_once("/?token=")
            .unwrap();
        Self {
            child,
            host: host.into(),
            token: token.into(),
            announced: announced.clone(),
        }
    }

    pub fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let headers: String = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let kind = "Content-Type: application/x-www-form-urlencoded\r\nConnection: close";
        let message = format!(
            "{request} HTTP/1.1\r\n{headers}{kind}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(message.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    /// `path` with the token.
    pub fn target(&self, path: &str) -> String {
        let joint = if path.contains('?') { '&' } else { '?' };
        format!("{path}{joint}token={}", self.token)
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(
            &format!("GET {}", self.target(path)),
            &[("Host", &self.host)],
            "",
        )
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let Response { status, body, .. } = self.get(path);
        assert_eq!(status, 200, "{body}");
        body
    }

    /// As a browser posts it.
    pub fn post(&self, form: &Form) -> Response {
        let origin = format!("http://{}", self.host);
        self.send(
            &format!("POST {}", self.target(&form.path)),
            &[("Host", &self.host), ("Origin", &origin)],
            &form.body,
        )
    }

    /// The form of the page at `path`, with its hidden field.
    #[track_caller]
    pub fn form(&self, path: &str) -> Form {
        let page = self.page(path);
        let (_, field) = page.split_once(r#"<input type="hidden" name=""#).unwrap();
        let parts: Vec<&str> = field.splitn(4, '"').collect();
        Form {
            path: path.into(),
            body: format!("{}={}", parts[0], parts[2]),
        }
    }

    /// The form that confirms a decision on `id`, as it is drawn now.
    #[track_caller]
    pub fn decision(&self, act: &str, id: &str) -> Form {
        self.form(&format!("/decide?act={act}&id={id}"))
    }
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
