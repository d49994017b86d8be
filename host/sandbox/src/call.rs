//! One call to one export, in a fresh instance.
//!
//! The pack runs on the caller's thread but on a stack that wasmtime maps for it, so the size of
//! the caller's stack does not matter, and nor does a tokio runtime around it.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use loopx_kernel::pack::limits::Limits;
use loopx_kernel::{Error, Result, Time};
use wasmtime::{Store, UpdateDeadline};

use crate::bindings::types::{Failure, Reply};
use crate::bindings::{Pack, PackPre};
use crate::guest::{Guest, Mailbox};
use crate::imports::Metered;
use crate::limiter::{mib, to_usize};
use crate::{Answer, Imports, fault, reply};

/// The one export that a pack may lack.
const MIGRATE: &str = "migrate";

/// A compiled pack whose imports are resolved.
#[derive(Clone)]
pub struct Component {
    linked: PackPre<Guest>,
}

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The pack's name, for errors.
    pub pack: &'a str,
    pub export: Export<'a>,
    /// A `pack_context_v0`.
    pub context: &'a str,
    pub limits: &'a Limits,
    /// Where the pack's clock starts.
    pub now: Time,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Export<'a> {
    Manifest,
    Detect,
    Command { name: &'a str, arguments: &'a str },
    Step,
    Validate { submission: &'a str },
    View,
    Migrate { collection: &'a str, rows: &'a str },
}

impl Export<'_> {
    /// The export's name, or the command's. It holds none of the call's input.
    fn name(&self) -> &str {
        match self {
            Self::Manifest => "manifest",
            Self::Detect => "detect",
            Self::Command { name, .. } => name,
            Self::Step => "step",
            Self::Validate { .. } => "validate",
            Self::View => "view",
            Self::Migrate { .. } => MIGRATE,
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub answer: Result<Answer>,
    /// Fuel used. After a timeout or a trap, this omits the innermost function's share.
    pub fuel: u64,
    pub memory_bytes: u64,
    /// The printable end of the pack's log, stdout and stderr.
    pub log: String,
}

impl Component {
    pub(crate) fn new(linked: PackPre<Guest>) -> Self {
        Self { linked }
    }

    /// The names of the interfaces that it imports.
    pub fn imports(&self) -> Vec<String> {
        let shape = self.linked.instance_pre().component().component_type();
        let names = shape.imports(self.linked.engine()).map(|(name, _)| name);
        // The types that a world `use`s are imports too, with bare names.
        names
            .filter(|name| name.contains(':'))
            .map(str::to_owned)
            .collect()
    }

    /// The names of its exports.
    pub fn exports(&self) -> Vec<String> {
        let shape = self.linked.instance_pre().component().component_type();
        let exports = shape.exports(self.linked.engine());
        exports.map(|(name, _)| name.to_owned()).collect()
    }

    #[tracing::instrument(
        name = "pack_call", skip_all, fields(pack = call.pack, export = call.export.name())
    )]
    pub fn call(&self, call: &Call<'_>, imports: &mut dyn Imports) -> Outcome {
        let (guest, mailbox) = Guest::new(call);
        let mut store = Store::new(self.linked.engine(), guest);
        let ended = drive(
            self.run(&mut store, call),
            &mailbox,
            &mut Metered::new(call, imports),
        );
        let guest = store.data();
        let answer = ended.and_then(|ended| match ended {
            Ok(Ok(returned)) => reply::answer(call, returned),
            Ok(Err(failure)) => Err(reply::refusal(call.pack, &failure)),
            Err(cause) => Err(fault::explain(call, guest, &cause)),
        });
        let fuel = store
            .get_fuel()
            .map_or(0, |left| call.limits.fuel.saturating_sub(left));
        Outcome {
            answer,
            fuel,
            memory_bytes: guest.memory.used,
            log: guest.log.text(),
        }
    }

    async fn run(
        &self,
        store: &mut Store<Guest>,
        call: &Call<'_>,
    ) -> wasmtime::Result<Result<Reply, Failure>> {
        apply_limits(store, call.limits)?;
        let instance = self
            .linked
            .instance_pre()
            .instantiate_async(&mut *store)
            .await?;
        let pack = Pack::new(&mut *store, &instance)?;
        let only_body = |body| Reply {
            body,
            proposals: Vec::new(),
        };
        let context = &call.context.to_owned();
        Ok(match call.export {
            Export::Manifest => Ok(only_body(pack.call_manifest(store).await?)),
            Export::Detect => pack
                .call_detect(store, context)
                .await?
                .map(|signals| only_body(signals.unwrap_or("null".into()))),
            Export::Command { name, arguments } => {
                pack.call_command(store, name, &arguments.into(), context)
                    .await?
            }
            Export::Step => pack.call_step(store, context).await?,
            Export::Validate { submission } => {
                pack.call_validate(store, &submission.into(), context)
                    .await?
            }
            Export::View => pack.call_view(store, context).await?.map(only_body),
            Export::Migrate { collection, rows } => {
                let migrate = instance
                    .get_typed_func::<_, (Result<String, Failure>,)>(&mut *store, MIGRATE)?;
                migrate
                    .call_async(store, (collection, rows))
                    .await?
                    .0
                    .map(only_body)
            }
        })
    }
}

fn apply_limits(store: &mut Store<Guest>, limits: &Limits) -> wasmtime::Result<()> {
    store.limiter(|guest| &mut guest.memory);
    store.set_hostcall_fuel(to_usize(mib(limits.reply_mib)));
    store.set_max_component_handles(to_usize(limits.handles));
    // All calls share the engine's epoch ticks, and each checks its own deadline on a tick.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        store.data().deadline.check()?;
        Ok(UpdateDeadline::Continue(1))
    });
    store.set_fuel(limits.fuel)
}

/// Resumes the pack until it ends, answering each request in between. Leaving early unwinds its
/// stack.
fn drive<T>(
    running: impl Future<Output = T>,
    mailbox: &Mailbox,
    imports: &mut dyn Imports,
) -> Result<T> {
    let mut running = pin!(running);
    loop {
        if let Poll::Ready(ended) = running
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return Ok(ended);
        }
        let request = mailbox
            .requests
            .try_recv()
            .map_err(|_| Error::internal("a pack found something to wait for"))?;
        mailbox
            .responses
            .send(imports.answer(&request)?)
            .map_err(Error::internal)?;
    }
}
