//! `pack`: what the operator does with packs.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AddPack, AddedPack, Addition, AdditionStatus, BuildPack, CheckPackTags, DisablePack,
    DisabledPack, EnablePack, ExplainPack, Explanation, InspectPack, ListPacks, NewPack,
    PackDetail, PackHistory, PackList, PushPack, RemovePack, RemovedPack, ReplayCalls,
    RollBackPack, ShowPackHistory, SyncPacks, TestPack, fields_of,
};
use loopx_kernel::markdown::inline;
use loopx_kernel::{Code, Error};

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum PackVerb {
    List(ListPacks),
    Inspect(InspectPack),
    Add(AddPack),
    History(ShowPackHistory),
    Rollback(RollBackPack),
    Sync(SyncPacks),
    Outdated(CheckPackTags),
    Remove(RemovePack),
    Enable(EnablePack),
    Disable(DisablePack),
    Explain(ExplainPack),
    /// Run a pack's command: `pack run NAME COMMAND ...` is the long form of `NAME COMMAND ...`.
    Run,
    New(NewPack),
    Build(BuildPack),
    Test(TestPack),
    Replay(ReplayCalls),
    Push(PushPack),
}

impl PackVerb {
    pub fn run(self, client: &Client) -> ExitCode {
        match self {
            Self::List(request) => client.send(request),
            Self::Inspect(request) => client.send(request),
            Self::Add(request) => client.send(request),
            Self::History(request) => client.send(request),
            Self::Rollback(request) => client.send(request),
            Self::Sync(request) => client.send(request),
            Self::Outdated(request) => client.send(request),
            Self::Remove(request) => client.send(request),
            Self::Enable(request) => client.send(request),
            Self::Disable(request) => client.send(request),
            Self::Explain(request) => client.send(request),
            Self::Run => client.fail(Error::new(
                Code::Usage,
                "`pack run` needs a pack and one of its commands",
                "`loopx pack list` shows the packs.",
            )),
            Self::New(request) => client.send_with(request, super::authoring::new_pack),
            Self::Build(request) => client.send_with(request, loopx_authoring::build_pack),
            Self::Test(request) => client.send_with(request, loopx_authoring::test_pack),
            Self::Replay(request) => client.send_with(request, loopx_authoring::replay),
            Self::Push(request) => client.send_with(request, loopx_authoring::push_pack),
        }
    }
}

impl Draw for PackDetail {
    fn draw(&self) -> String {
        let mut fields = fields_of(self);
        fields.retain(|name, _| name != "needs" && name != "settings");
        loopx_render::object(&fields) + &paragraph(self.setup.to_markdown())
    }
}

/// The text after a blank line, unless it is empty.
fn paragraph(text: String) -> String {
    if text.is_empty() {
        text
    } else {
        format!("\n{text}")
    }
}

impl Draw for PackHistory {
    fn draw(&self) -> String {
        let columns = ["version", "sha256", "change", "since", "current"];
        table(&self.versions, &columns, "The pack has no history here.")
    }
}

impl Draw for PackList {
    fn draw(&self) -> String {
        table(
            &self.packs,
            &[
                "name", "version", "built_in", "enabled", "autonomy", "error",
            ],
            "There are no packs.",
        )
    }
}

impl Draw for AddedPack {
    fn draw(&self) -> String {
        let Self {
            addition,
            dry_run,
            run_as,
            ..
        } = self;
        let Addition {
            pack,
            version,
            sha256,
            ..
        } = addition;
        let (done, planned) = match addition.status {
            AdditionStatus::Added => ("Added", "Would add"),
            AdditionStatus::Upgraded => ("Upgraded to", "Would upgrade to"),
            AdditionStatus::Restored => ("Restored", "Would restore"),
            AdditionStatus::RolledBack => ("Rolled back to", "Would roll back to"),
        };
        let verb = if *dry_run { planned } else { done };
        let mut text = format!(
            "{verb} {pack} {version} (sha256 {sha256}).\n{}",
            self.terms()
        );
        if !addition.enabled && !dry_run {
            text += &format!(
                "It is disabled. Next: `loopx pack enable {pack}`, and `{run_as} --help`.\n"
            );
        }
        text
    }
}

impl Draw for RemovedPack {
    fn draw(&self) -> String {
        format!("Removed {}. Its rows are kept.\n", self.pack)
    }
}

impl Draw for DisabledPack {
    fn draw(&self) -> String {
        let place = self
            .goal_id
            .as_ref()
            .map_or("everywhere".into(), |id| format!("for goal {id}"));
        format!(
            "Pack {} is switched off {place}. Its rows are kept.\n",
            self.pack
        )
    }
}

impl Draw for Explanation {
    fn draw(&self) -> String {
        let Explanation {
            pack,
            registry_field,
            enabled,
            autonomy,
            actions,
            ..
        } = self;
        let state = if *enabled {
            format!("enabled, at autonomy {autonomy}")
        } else {
            "not enabled".into()
        };
        let mut text = format!("Pack {pack} is {state} (`{registry_field}`).\n\n");
        for action in actions {
            let verdict = action
                .error_code
                .map_or("allowed".into(), |code| format!("denied ({code})"));
            text += &format!(
                "- {}: {verdict}. At {} it may {}.\n",
                action.action,
                action.needs,
                inline(&action.powers.join("; "))
            );
        }
        if let Some(denied) = actions.iter().find(|action| !action.allowed) {
            text += &format!(
                "\nTo allow {}: {}\n",
                denied.action,
                denied.hint.as_deref().unwrap_or_default()
            );
        }
        text + &paragraph(self.setup.to_markdown())
    }
}
