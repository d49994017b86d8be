//! What a project needs of this machine: the cache, the pinned components and the providers.

use loopx_api::CheckStatus;
use loopx_kernel::provider::ProviderState;
use loopx_kernel::{Code, Result};
use loopx_providers::os;

use super::{Doctor, Findings, command};
use crate::Host;
use crate::packs::versions::{check_version, find_unreadable_rows};

pub(super) fn cache(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let usable = Host::cache_folder()
        .ok_or_else(|| "this user has no home folder".to_owned())
        .and_then(|folder| {
            let probed =
                os::create_private_dir(&folder).and_then(|()| tempfile::tempfile_in(&folder));
            probed.map_err(|cause| format!("{}: {cause}", folder.display()))
        });
    if let Err(why) = usable {
        let message =
            format!("packs are compiled again by each command, as there is no cache ({why})");
        let hint = "Set XDG_CACHE_HOME to a folder that only you can write to.";
        findings.add(CheckStatus::Failed, message, hint);
    }
    let damaged = doctor.context.host.cache().damaged_entries();
    if !damaged.is_empty() {
        let paths: Vec<_> = damaged.iter().map(|path| path.to_string_lossy()).collect();
        let remove = command(
            ["rm", "-f"]
                .into_iter()
                .chain(paths.iter().map(AsRef::as_ref)),
        );
        let hint = format!("Run `{remove}`; an entry is made again when it is needed.");
        let message = format!("{} cache entry file(s) are damaged", damaged.len());
        findings.add(CheckStatus::Failed, message, hint);
    }
    Ok("private, and every entry is intact".into())
}

pub(super) fn pins(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let registry = doctor.registry.current()?;
    for (name, pin) in &registry.packs {
        // The check of authority reports this one, and it is not compiled before it is accepted.
        let is_here = || {
            doctor
                .catalog
                .verified_file(name, pin, &registry.loading_limits(Some(name)))
                .is_ok()
        };
        if !doctor.trust.knows_component(&pin.sha256) && is_here() {
            continue;
        }
        let error = match doctor
            .registry
            .pack(name)
            .and_then(|pack| pack.component(doctor.context).map(drop).map(|()| pack))
        {
            Ok(pack) => match doctor.storage.store().and_then(|store| {
                match check_version(store, &registry, &pack, doctor.context.now()) {
                    Err(error) if !error.is_fatal() => Ok(Some(error)),
                    _ => find_unreadable_rows(store, &pack.manifest),
                }
            }) {
                Ok(Some(error)) => error,
                // A store that cannot be read is another check's finding.
                Ok(None) | Err(_) => continue,
            },
            Err(error) => error,
        };
        if matches!(error.code, Code::NotFound | Code::PackDigestMismatch) {
            let add = command(["loopx", "pack", "add", &pin.source, "--sha256", &pin.sha256]);
            let hint =
                format!("The owner can run `{add}`, or name another copy of that component.");
            findings.add(CheckStatus::Failed, error.message, hint);
        } else {
            findings.fail(error);
        }
    }
    Ok(format!(
        "{} pinned pack(s) load, and can read their rows",
        registry.packs.len()
    ))
}

pub(super) fn providers(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    let registry = doctor.registry.current()?;
    let reports = doctor.providers.list_providers()?;
    for report in reports
        .iter()
        .filter(|report| report.readiness.state != ProviderState::Ready)
    {
        let (name, state) = (&report.name, report.readiness.state);
        let is_command = matches!(report.kind.as_str(), "executor" | "validator");
        let mut refusal = report
            .readiness
            .refusal(if is_command { &report.kind } else { "provider" }, name);
        if state == ProviderState::Declared && !is_command {
            refusal.hint = format!(
                "The owner can run `loopx provider install {name}`, then `loopx provider enable \
                 {name}`."
            );
        }
        // An entry may be meant for someone else's machine.
        let wanted = state == ProviderState::Enabled
            || registry
                .pack_entries()
                .any(|(_, entry, _)| entry.enabled && entry.providers.contains(name));
        findings.add(
            if wanted {
                CheckStatus::Failed
            } else {
                CheckStatus::Warning
            },
            refusal.message,
            refusal.hint,
        );
    }
    Ok(format!("{} ready", reports.len()))
}
pub(super) fn isolation(doctor: &Doctor<'_>, findings: &mut Findings) -> Result<String> {
    if let Some(why) = doctor.commands.probe_overlay()? {
        let message = format!(
            "commands run in a copy of the project, not an overlay, because {why}. Without \
             namespaces, a copy guards the project against relative paths only"
        );
        let hint = "An overlay needs Linux 5.12 with user namespaces, and a project of your own \
                    on a local disk. On Ubuntu, set the sysctl \
                    kernel.apparmor_restrict_unprivileged_userns to 0. In Docker, add \
                    `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
                    --security-opt systempaths=unconfined`, and keep the project on a volume.";
        findings.add(CheckStatus::Warning, message, hint);
    }
    Ok("commands run in an overlay".into())
}
