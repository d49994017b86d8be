//! A running `loopx serve`, and a client that sends exactly the headers that it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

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

impl Server {
    pub fn start(project: &Project, flags: &str) -> Self {
        let mut child = project
            .command(&format!("serve --port 0 {flags}"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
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

    pub fn get(&self, path: &str) -> Response {
        let joint = if path.contains('?') { '&' } else { '?' };
        self.send(
            &format!("GET {path}{joint}token={}", self.token),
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

    /// As a browser posts a form on the goal's page.
    pub fn post(&self, form: &str) -> Response {
        let origin = format!("http://{}", self.host);
        self.send(
            &format!("POST /goals/g?token={}", self.token),
            &[("Host", &self.host), ("Origin", &origin)],
            form,
        )
    }

    /// What pressing `act` in the form about `id`, as `path` draws it now, would send.
    #[track_caller]
    pub fn form(&self, path: &str, id: &str, act: &str) -> String {
        let page = self.page(path);
        let start = format!(r#"name="id" value="{id}"><input type="hidden" name="seen" value=""#);
        let mut forms = page
            .split(&start)
            .skip(1)
            .map(|rest| rest.split_once("</form>").unwrap().0);
        let form = forms.find(|form| form.contains(&format!(r#"name="act" value="{act}""#)));
        let seen = form
            .unwrap_or_else(|| panic!("no form to {act} {id} in {page}"))
            .split_once('"')
            .unwrap()
            .0;
        format!(
            "act={act}&id={}&seen={seen}",
            utf8_percent_encode(id, NON_ALPHANUMERIC)
        )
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
