//! One JSON-RPC message a line. Unlike rmcp's transport, it answers a line that is not JSON.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Write};
use std::thread::JoinHandle;
use std::time::Duration;

use loopx_api::{fields_of, json_line};
use loopx_kernel::error::IoContext;
use loopx_kernel::{Code, Error, Result};
use loopx_os::Cancellation;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode,
    JsonRpcRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use tokio::sync::mpsc;

const MAX_LINE_BYTES: usize = 1 << 20;
const SIGNAL_POLL: Duration = Duration::from_millis(200);

pub struct Stdio {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    cancellation: Cancellation,
    /// Lines for the thread that writes to stdout.
    lines: std::sync::mpsc::Sender<String>,
    /// The requests that wait for their answers. The server outlasts its input for these.
    unanswered: HashSet<RequestId>,
}

impl Stdio {
    /// Also gives the thread that writes. It ends once the transport is dropped and all is written.
    pub fn start(cancellation: Cancellation) -> Result<(Self, JoinHandle<Result<()>>)> {
        let (sender, messages) = mpsc::channel(16);
        std::thread::Builder::new()
            .spawn(move || read_lines(&sender))
            .map_err(Error::internal)?;
        let (lines, to_write) = std::sync::mpsc::channel::<String>();
        let writer = std::thread::Builder::new()
            .spawn(move || to_write.iter().try_for_each(|line| write_out(&line)));
        Ok((
            Self {
                messages,
                cancellation,
                lines,
                unanswered: HashSet::new(),
            },
            writer.map_err(Error::internal)?,
        ))
    }

    fn note(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            ClientJsonRpcMessage::Request(request)
                if matches!(request.request, ClientRequest::CallToolRequest(_)) =>
            {
                self.unanswered.insert(request.id.clone());
            }
            ClientJsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification {
                    self.unanswered
                        .retain(|id| json!(id) != json!(cancelled.params.request_id));
                }
            }
            _ => {}
        }
    }
}

fn read_lines(sender: &mpsc::Sender<ClientJsonRpcMessage>) -> Option<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        stdin
            .by_ref()
            .take(MAX_LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|read| *read > 0)?;
        let parsed = if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n').ok()?;
            Err((
                ErrorCode::INVALID_REQUEST,
                "the line is longer than 1 MiB; put long content in a file".into(),
            ))
        } else {
            parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line))
        };
        match parsed {
            Ok(Some(message)) => sender.blocking_send(message).ok()?,
            Ok(None) => {}
            Err((code, message)) => {
                let error = json!({"code": code, "message": message});
                let error = json!({"jsonrpc": "2.0", "id": id_in(&line), "error": error});
                write_out(&json_line(&fields_of(&error))).ok()?;
            }
        }
    }
}

/// None for what needs no answer: a blank line, a response, or a notification that cannot be used.
fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, (ErrorCode, String)> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    // Most lines are calls, and rmcp would first try each of them as a dozen other requests.
    if let Ok(call) = serde_json::from_slice::<JsonRpcRequest<CallToolRequest>>(line) {
        let request = ClientRequest::CallToolRequest(call.request);
        return Ok(Some(ClientJsonRpcMessage::request(request, call.id)));
    }
    let value: Value = serde_json::from_slice(line).map_err(|cause| {
        (
            ErrorCode::PARSE_ERROR,
            format!("the line is not one JSON value: {cause}"),
        )
    })?;
    let has = |field: &str| value.get(field).is_some();
    let is_response = has("result") || has("error");
    let is_notification = value["method"].is_string() && !has("id");
    match serde_json::from_slice(line) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => Ok(Some(request)),
        Ok(notice @ ClientJsonRpcMessage::Notification(_)) if is_notification => Ok(Some(notice)),
        _ if is_response || is_notification => Ok(None),
        _ => {
            let shape = "a request is one object with `jsonrpc` 2.0, a string or whole `id`, a \
                         `method` and its `params`";
            Err((ErrorCode::INVALID_REQUEST, shape.into()))
        }
    }
}

/// The request's id if it can be read, even from a line that is cut off, so that its sender stops
/// waiting.
fn id_in(line: &[u8]) -> Value {
    struct IdVisitor<'a>(&'a mut Value);

    impl<'de> Visitor<'de> for IdVisitor<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while map.next_key::<String>()?.is_some_and(|key| key != "id") {
                map.next_value::<IgnoredAny>()?;
            }
            map.next_value().map(|id| *self.0 = id)
        }
    }

    let mut id = Value::Null;
    serde_json::Deserializer::from_slice(line)
        .deserialize_map(IdVisitor(&mut id))
        .ok();
    if id.is_string() || id.is_i64() {
        id
    } else {
        Value::Null
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        let fields = fields_of(&message);
        if let Some(id) = fields
            .get("id")
            .and_then(|id| RequestId::deserialize(id).ok())
        {
            self.unanswered.remove(&id);
        }
        std::future::ready(self.lines.send(json_line(&fields)).map_err(|_| {
            Error::new(
                Code::IoFailed,
                "stdout is closed",
                "Start it from an MCP client.",
            )
        }))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        // Once a command has run, a signal only sets a flag, which must end the server too.
        while !self.cancellation.is_cancelled() {
            match tokio::time::timeout(SIGNAL_POLL, self.messages.recv()).await {
                Ok(Some(message)) => {
                    self.note(&message);
                    return Some(message);
                }
                Ok(None) if self.unanswered.is_empty() => break,
                Ok(None) => tokio::time::sleep(SIGNAL_POLL).await,
                Err(_) => {}
            }
        }
        None
    }

    async fn close(&mut self) -> Result<()> {
        self.messages.close();
        Ok(())
    }
}

fn write_out(line: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout
        .write_all(line.as_bytes())
        .and_then(|()| stdout.flush());
    written.doing("write to", "stdout".as_ref())
}
