//! Checks a project, and says how to mend what is wrong. One broken part does not hide the others.

mod content;
mod machine;
mod projections;

mod work;

use loopx_api::{CheckStatus, DoctorCheck, DoctorReport, RunDoctor};
use loopx_kernel::{Error, Result};
use loopx_store::{FORMAT_VERSION, Store};

use crate::authority::holds::Holds;
use crate::authority::trust::Trust;
use crate::backup::automatic::AutomaticBackup;
use crate::backup::check_sound;
use crate::backup::last_seen::StoreWatch;
use crate::change_sets::ChangeSets;
use crate::collaboration::queue::Queues;
use crate::commands::Commands;
use crate::context::RequestContext;
use crate::goals::Goals;
use crate::outside::providers::Providers;
use crate::overview::page::Projections;
use crate::packs::catalog::Catalog;
use crate::registry::source::RegistrySource;
use crate::storage::Storage;

/// The findings in one part.
struct Findings {
    name: &'static str,
    checks: Vec<DoctorCheck>,
}

impl Findings {
    fn add(&mut self, status: CheckStatus, message: impl Into<String>, hint: impl Into<String>) {
        self.checks.push(DoctorCheck {
            name: self.name,
            status,
            message: message.into(),
            hint: Some(hint.into()),
        });
    }

    fn fail(&mut self, error: Error) {
        self.add(CheckStatus::Failed, error.message, error.hint);
    }
}

/// One check. It adds its findings, and returns the summary to show if there are none.
type Examine = fn(&Doctor<'_>, &mut Findings) -> Result<String>;

/// Each check, with the checks that it needs. The cache is first, since loading a pack repairs its
/// cache entry.
const PARTS: [(&str, &[&str], Examine); 12] = [
    ("cache", &[], machine::cache),
    ("registry", &[], registry),
    ("store", &[], store),
    ("authority", &["registry", "store"], authority),
    ("content", &[], content::examine),
    ("pins", &["registry"], machine::pins),
    ("providers", &["registry"], machine::providers),
    ("isolation", &["registry", "store"], machine::isolation),
    ("projections", &["store"], projections::examine),
    ("turns", &["store"], work::turns),
    ("writes", &["store"], work::writes),
    ("backup", &["store"], backup),
];

fn registry(doctor: &Doctor<'_>, _: &mut Findings) -> Result<String> {
    doctor.storage.require_registry()?;
    Ok(format!(
        "valid, with {} goal(s)",
        doctor.registry.current()?.goals.len()
    ))
}

fn authority(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let (held, store) = (
        doctor.registry.current()?.held().len(),
        doctor.storage.store()?,
    );
    let inherited = doctor.trust.inherited(store)?.len();
    if held > 0 {
        let why = doctor
            .holds
            .reason()
            .map_or(String::new(), |why| format!(", because {why}"));
        findings.fail(Error::pending(format!(
            "{held} widening(s) of the registry are held{why}"
        )));
    }
    if inherited > 0 {
        findings.fail(Error::pending(format!(
            "{inherited} command(s) or grant(s) are in a store that this user has not accepted"
        )));
    }
    if let Err(error) = doctor.trust.require_folder() {
        findings.add(
            CheckStatus::Warning,
            format!("no widening can be held, as {error}"),
            error.hint,
        );
    }
    let future = store.count_future_spends(doctor.context.now())?;
    if future > 0 {
        let message =
            format!("{future} slot(s) were spent more than a day from now, and are not counted");
        findings.add(CheckStatus::Warning, message, "Check this machine's clock.");
    }
    Ok("nothing is held".into())
}

fn store(doctor: &Doctor<'_>, _: &mut Findings) -> Result<String> {
    let folder = doctor.context.location.folder();
    doctor.watch.check_store_is_not_lost()?;
    if !Store::exists(&folder) {
        return Ok("nothing is stored yet".into());
    }
    // Use a new connection: the request's own would rebuild the projections from a damaged store.
    check_sound(&doctor.watch.open_checked_store()?)?;
    Ok(format!("intact, in format {FORMAT_VERSION}"))
}

fn backup(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    if !Store::exists(&doctor.context.location.folder()) {
        return Ok("nothing is stored yet".into());
    }
    let kept = doctor
        .automatic_backup
        .keep_backed_up(doctor.storage.store()?)
        .unwrap_or_else(|error| {
            let hint = "Set XDG_STATE_HOME to a folder that only you can write to.";
            let message = format!("no automatic backup is kept: {error}");
            findings.add(CheckStatus::Warning, message, hint);
            Default::default()
        });
    Ok(format!("a recent one is {}", kept.display()))
}

/// Carries out `doctor`.
pub struct Doctor<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) watch: &'a StoreWatch<'a>,
    pub(crate) storage: &'a Storage<'a>,
    pub(crate) automatic_backup: &'a AutomaticBackup<'a>,
    pub(crate) goals: &'a Goals<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) projections: &'a Projections<'a>,
    pub(crate) queues: &'a Queues<'a>,
    pub(crate) trust: &'a Trust<'a>,
    pub(crate) holds: &'a Holds<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) commands: &'a Commands<'a>,
    pub(crate) change_sets: &'a ChangeSets<'a>,
}

handles!(Doctor: RunDoctor => examine_all);

impl Doctor<'_> {
    /// Changes nothing but the projections, which any command brings up to date.
    fn examine_all(&self, _: RunDoctor) -> Result<DoctorReport> {
        let mut checks: Vec<DoctorCheck> = Vec::new();
        for (name, needs, examine) in PARTS {
            let plain = |status, message| DoctorCheck {
                name,
                status,
                message,
                hint: None,
            };
            if let Some(broken) = checks
                .iter()
                .find(|check| check.status == CheckStatus::Failed && needs.contains(&check.name))
            {
                checks.push(plain(
                    CheckStatus::Skipped,
                    format!("mend the {} first", broken.name),
                ));
                continue;
            }
            let mut findings = Findings {
                name,
                checks: Vec::new(),
            };
            match examine(self, &mut findings) {
                Ok(summary) if findings.checks.is_empty() => {
                    checks.push(plain(CheckStatus::Ok, summary))
                }
                Ok(_) => {}
                Err(error) => findings.fail(error),
            }
            checks.append(&mut findings.checks);
        }
        Ok(DoctorReport { checks })
    }
}

/// A command line that a shell reads back as these words.
fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).unwrap_or_default()
}
