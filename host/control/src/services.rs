//! Builds the services for one request. The table says what each one needs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, Scope, ScopedJoinHandle};

use loopx_kernel::{Error, Result};

use crate::authority::holds::Holds;
use crate::authority::trust::Trust;
use crate::authority::verbs::RegistryVerbs;
use crate::backup::Backups;
use crate::backup::automatic::AutomaticBackup;
use crate::backup::last_seen::StoreWatch;
use crate::backup::restore::Restorer;
use crate::backup::sent::SentLog;
use crate::change_sets::ChangeSets;
use crate::change_sets::verbs::ChangeSetVerbs;
use crate::collaboration::conversations::Conversations;
use crate::collaboration::grants::SourceGrants;
use crate::collaboration::mailbox::Mailbox;
use crate::collaboration::queue::Queues;
use crate::collaboration::receiving::Receivers;
use crate::collaboration::routes::Routes;
use crate::collaboration::sending::Senders;
use crate::collaboration::unattended::UnattendedQueues;
use crate::collaboration::views::RequestViews;
use crate::commands::Commands;
use crate::context::{Envelope, RequestContext};
use crate::dashboard::Dashboard;
use crate::doctor::Doctor;
use crate::evidence::Evidence;
use crate::executors::Executors;
use crate::gates::Gates;
use crate::goals::Goals;
use crate::handler::Handled;
use crate::housekeeping::Housekeeping;
use crate::journal::Journal;
use crate::notifications::Notifications;
use crate::outside::dispatch::Dispatcher;
use crate::outside::jobs::Jobs;
use crate::outside::providers::Providers;
use crate::overview::board::Boards;
use crate::overview::goal::Overview;
use crate::overview::handoff::Handoffs;
use crate::overview::inbox::InboxNotices;
use crate::overview::page::Projections;
use crate::overview::should_run::Advisor;
use crate::overview::status::Statuses;
use crate::packs::catalog::Catalog;
use crate::packs::command::PackCommands;
use crate::packs::component::{Components, Fetches};
use crate::packs::inspect::Inspector;
use crate::packs::install::PackInstaller;
use crate::packs::invocation::PackRunner;
use crate::packs::outdated::PackTags;
use crate::packs::rehearsal::Rehearsals;
use crate::packs::rollback::Rollbacks;
use crate::packs::settings::PackSettings;
use crate::packs::sync::PackSync;
use crate::packs::views::PackViews;
use crate::registry::editor::RegistryEditor;
use crate::registry::source::{RegistryCache, RegistrySource};
use crate::state::Ledgers;
use crate::storage::Storage;
use crate::stores::{Connections, Stores};
use crate::todos::decisions::TodoDecisions;
use crate::todos::definitions::TodoDefinitions;
use crate::todos::import::TodoImport;
use crate::todos::monitors::Monitors;
use crate::todos::verbs::Todos;
use crate::turns::admission::Admission;
use crate::turns::agent_turns::AgentTurns;
use crate::turns::driver::TurnEngine;
use crate::turns::history::TurnHistory;
use crate::turns::prerequisites::Prerequisites;
use crate::turns::recovery::Recovery;
use crate::turns::run::TurnRunner;
use crate::worker::Worker;
use crate::workspaces::Workspaces;

/// What a project keeps between requests.
#[derive(Default)]
pub(crate) struct Caches {
    registry: RegistryCache,
    pub connections: Connections,
    fetches: Fetches,
}

/// A request that one of the [`Services`] carries out.
pub trait Served: loopx_api::Request {
    /// Hands the request to its service.
    fn serve(self, services: &Services<'_>) -> Result<Self::Reply>;
}

impl<R: Handled> Served for R
where
    for<'a> Services<'a>: AsRef<R::Service<'a>>,
{
    fn serve(self, services: &Services<'_>) -> Result<Self::Reply> {
        self.handle(services.as_ref())
    }
}

/// Each line is a struct literal, so a service can only need those above it.
macro_rules! services {
    (
        given $context:ident, $registry_cache:ident, $connections:ident, $fetches:ident;
        $($name:ident: $service:ident { $($needs:ident),* },)*
    ) => {
        /// Every service, for one request.
        pub struct Services<'a> {
            pub context: &'a RequestContext<'a>,
            $(pub $name: &'a $service<'a>,)*
        }

        $(impl<'a> AsRef<$service<'a>> for Services<'a> {
            fn as_ref(&self) -> &$service<'a> {
                self.$name
            }
        })*

        impl Services<'_> {
            pub(crate) fn with<T>(
                $context: &RequestContext<'_>,
                caches: &Caches,
                work: impl FnOnce(&Services<'_>) -> T,
            ) -> T {
                let ($registry_cache, $connections) = (&caches.registry, &caches.connections);
                let $fetches = &caches.fetches;
                $(let $name = &$service { $($needs),* };)*
                work(&Services { context: $context, $($name),* })
            }
        }
    };
}

services! {
    given context, registry_cache, connections, fetches;
    trust: Trust { context },
    catalog: Catalog { context, trust },
    watch: StoreWatch { context },
    stores: Stores { context, connections, trust, watch },
    holds: Holds { context, trust, catalog, stores },
    registry: RegistrySource { context, registry_cache, catalog, holds },
    sent_log: SentLog { context },
    storage: Storage { context, trust, watch, stores, registry, sent_log },
    automatic_backup: AutomaticBackup { context, watch, sent_log },
    editor: RegistryEditor { context, holds, registry, storage },
    goals: Goals { context, registry, storage, editor },
    journal: Journal { context, registry, storage, goals },
    providers: Providers { context, trust, registry, storage },
    change_sets: ChangeSets { context, registry, storage },
    housekeeping: Housekeeping { context, storage },
    workspaces: Workspaces { context, registry },
    commands: Commands { context, trust, registry, storage, providers, workspaces, change_sets },
    evidence: Evidence { context, registry },
    dispatcher: Dispatcher { context, trust, registry, sent_log, storage, providers },
    jobs: Jobs { context, registry, storage, goals, providers, dispatcher },
    monitors: Monitors { context, registry, storage, commands, jobs },
    prerequisites: Prerequisites { trust, registry, storage, providers },
    runner: PackRunner { context, trust, registry, storage, providers, evidence, dispatcher },
    pack_commands: PackCommands { context, registry, goals, runner },
    pack_views: PackViews { context, trust, registry, storage, runner },
    components: Components { context, fetches, catalog, holds, registry },
    inspector: Inspector { context, catalog, registry, providers, components },
    pack_settings: PackSettings { context, registry, editor, inspector },
    rehearsals: Rehearsals { context, catalog, registry, storage, runner },
    installer: PackInstaller {
        context, trust, catalog, registry, editor, components, rehearsals, inspector
    },
    rollbacks: Rollbacks { context, trust, catalog, registry, components, rehearsals, installer },

    engine: TurnEngine {
        context, registry, storage, providers, commands, evidence, prerequisites, runner, change_sets, housekeeping },
    history: TurnHistory { context, storage, goals },
    change_set_verbs: ChangeSetVerbs { context, storage, goals, history, change_sets },
    recovery: Recovery { context, storage, goals, dispatcher, engine, history, change_sets },
    admission: Admission {
        context, registry, storage, goals, providers, commands, prerequisites, recovery, monitors },
    agent_turns: AgentTurns { context, storage, evidence, engine, history, admission },
    mailbox: Mailbox { context },
    routes: Routes { context, trust, registry, storage, goals, providers },
    request_views: RequestViews { registry, storage, mailbox, routes },
    receivers: Receivers { context, registry, storage, mailbox, routes, request_views },
    notices: InboxNotices { context, storage, receivers },
    advisor: Advisor {
        context, registry, storage, goals, monitors, prerequisites, recovery, notices
    },
    boards: Boards { storage, goals, prerequisites },
    unattended: UnattendedQueues { storage, mailbox, routes },
    statuses: Statuses {
        context, trust, registry, storage, prerequisites, advisor, boards, unattended
    },
    projections: Projections {
        context, watch, stores, registry, storage, automatic_backup, prerequisites, statuses
    },
    turn_runner: TurnRunner { engine, admission },
    notifications: Notifications { context, registry, storage, providers, trust },
    worker: Worker { context, registry, storage, goals, monitors, prerequisites, history, recovery, admission, turn_runner, unattended, notifications, projections },
    definitions: TodoDefinitions { context, registry, storage, goals, commands, prerequisites, recovery },
    todo_decisions: TodoDecisions { context, storage, goals, recovery },
    todo_import: TodoImport { context, storage, goals, definitions },
    executors: Executors { context, registry, editor, providers },
    todos: Todos { context, registry, storage, goals, commands, evidence, monitors, recovery, definitions },
    gates: Gates { context, registry, storage, goals, dispatcher },
    senders: Senders { context, registry, storage, mailbox, routes, request_views },
    conversations: Conversations { context, registry, storage, mailbox, request_views },
    source_grants: SourceGrants { context, registry, storage, routes, request_views },
    queues: Queues { context, registry, sent_log, storage, commands, mailbox, routes },
    overview: Overview {
        context, registry, storage, goals, pack_views, notices, statuses, projections
    },
    handoffs: Handoffs { context, storage, goals, prerequisites, pack_views, boards, statuses },
    backups: Backups { context, watch, registry, storage },
    restorer: Restorer { context, watch, stores, holds, registry, sent_log, storage },
    ledgers: Ledgers { context, registry, storage, goals, backups, restorer },
    doctor: Doctor {
        context, trust, catalog, watch, holds, registry, storage, automatic_backup, goals,
        providers, projections, queues, commands, change_sets },
    dashboard: Dashboard {
        context, registry, storage, goals, pack_views, history, request_views, statuses, gates
    },
    registry_verbs: RegistryVerbs { context, trust, catalog, holds, registry, storage, rehearsals },

    pack_sync: PackSync { catalog, registry, storage, components, registry_verbs },
    pack_tags: PackTags { context, registry, components, installer },
}
/// As much as a process's first thread has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on a new thread, with services and a connection of its own. `finish` then gets its
/// result and its warnings, also if it has panicked.
pub(crate) fn in_background<'scope, T, U: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    context: &RequestContext<'scope>,
    envelope: &'scope Envelope,
    work: impl FnOnce(&Services<'_>) -> Result<T> + Send + 'scope,
    finish: impl FnOnce((Result<T>, Vec<String>)) -> U + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, U>> {
    let (host, location) = (context.host, context.location);
    let run = move || {
        let context = RequestContext::new(host, location, envelope, "");
        let done = catch_unwind(AssertUnwindSafe(|| {
            Services::with(&context, &Caches::default(), work)
        }));
        finish((
            done.unwrap_or_else(|_| Err(Error::internal("loopx panicked"))),
            context.take_warnings(),
        ))
    };
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn_scoped(scope, run)
        .map_err(Error::internal)
}
