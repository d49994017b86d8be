//! An OCI registry in memory, with one repository. `.ci/distribution` uses a real one.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use loopx_kernel::digest;
use serde_json::{Value, json};

use crate::support::{PLAIN, Project};

pub const PASSWORD: &str = "correct-horse";
pub const TOKEN: &str = "opaque-bearer-1234";

#[derive(Default)]
pub struct State {
    /// By `manifests/REFERENCE` and `blobs/DIGEST`.
    pub files: HashMap<String, Vec<u8>>,
    /// Each request's method and path.
    pub requests: Vec<String>,
    /// Asks for a token, which `ana` gets for [`PASSWORD`].
    pub needs_login: bool,
    pub has_referrers_api: bool,
    /// Answers every request whose path holds this text with this status and body.
    pub failure: Option<(&'static str, u16, String)>,
    upload: Vec<u8>,
}

pub struct OciRegistry {
    pub host: SocketAddr,
    state: Arc<Mutex<State>>,
}

pub fn oci_digest(bytes: &[u8]) -> String {
    format!("sha256:{}", digest::of_bytes(bytes))
}

pub fn basic(password: &str) -> String {
    BASE64_STANDARD.encode(format!("ana:{password}"))
}

impl OciRegistry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (host, state) = (listener.local_addr().unwrap(), Arc::<Mutex<_>>::default());
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                serve(&stream, &shared);
            }
        });
        Self { host, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The address of the tag `1`.
    pub fn tag(&self) -> String {
        format!("oci://{}/acme/checker:1", self.host)
    }

    /// Pushes to the tag, as an author in another folder does.
    pub fn publish(&self, component: &[u8], key: Option<&str>) -> Value {
        let author = Project::with(PLAIN);
        author.write("pack.wasm", component);
        author.write("cosign.key", key.unwrap_or_default());
        self.log_in(&author, PASSWORD);
        let sign = key.map_or("", |_| "--sign cosign.key");
        author.ok(&format!("pack push pack.wasm {} {sign}", self.tag()))
    }

    /// Stores a login as `docker login` does.
    pub fn log_in(&self, project: &Project, password: &str) {
        let auths = json!({self.host.to_string(): {"auth": basic(password)}});
        set_docker_config(project, &json!({"auths": auths}));
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.state().files[path]).unwrap()
    }

    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.state().files.insert(path.into(), content.into());
    }
}

pub fn set_docker_config(project: &Project, config: &Value) {
    let path = project.home.path().join("docker/config.json");
    project.write(path.to_str().unwrap(), config.to_string());
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let length = header("content-length: ").map_or(0, |it| it.parse().unwrap());
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    let (method, rest) = head.first()?.split_once(' ')?;
    let path = rest.split(' ').next()?;

    let mut state = state.lock().unwrap();
    state.requests.push(format!("{method} {path}"));
    let login = header("authorization: ").unwrap_or_default();
    let mut headers = "Location: /v2/acme/checker/blobs/uploads/1\r\n".to_owned();
    let (status, answer) = match &state.failure {
        Some((part, status, body)) if path.contains(part) => (*status, body.clone().into()),
        _ if path.starts_with("/token") && login == format!("Basic {}", basic(PASSWORD)) => {
            (200, json!({"token": TOKEN}).to_string().into())
        }
        _ if state.needs_login && login != format!("Bearer {TOKEN}") => {
            let host = stream.local_addr().ok()?;
            headers = format!("WWW-Authenticate: Bearer realm=\"http://{host}/token\"\r\n");
            (401, Vec::new())
        }
        _ => state.answer(method, path.trim_start_matches("/v2/acme/checker/"), body),
    };
    let length = answer.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(&[head.into_bytes(), answer].concat()).ok()
}

impl State {
    fn answer(&mut self, method: &str, path: &str, body: Vec<u8>) -> (u16, Vec<u8>) {
        let status = match (method, path.split_once('/')) {
            ("GET", _) if path == "/v2/" => 200,
            ("GET", Some(("referrers", subject))) if self.has_referrers_api => {
                return (200, self.referrers(subject).to_string().into());
            }
            ("GET", _) if self.files.contains_key(path) => return (200, self.files[path].clone()),
            ("POST" | "PATCH", _) => {
                self.upload.extend(body);
                202
            }
            ("PUT", Some(("blobs", _))) => {
                let blob = std::mem::take(&mut self.upload);
                self.files
                    .insert(format!("blobs/{}", oci_digest(&blob)), blob);
                201
            }
            ("PUT", _) => {
                let by_digest = format!("manifests/{}", oci_digest(&body));
                self.files
                    .extend([(by_digest, body.clone()), (path.into(), body)]);
                201
            }
            _ => 404,
        };
        (status, Vec::new())
    }

    fn referrers(&self, subject: &str) -> Value {
        let entries = self.files.values().filter_map(|bytes| {
            let manifest: Value = serde_json::from_slice(bytes).ok()?;
            (manifest["subject"]["digest"] == subject).then(|| {
                json!({"mediaType": manifest["mediaType"], "digest": oci_digest(bytes),
                       "size": bytes.len(), "artifactType": manifest["artifactType"]})
            })
        });
        json!({"schemaVersion": 2, "manifests": entries.collect::<Vec<_>>()})
    }
}
