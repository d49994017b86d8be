//! `pack`: what the operator does with packs.

use std::process::ExitCode;

use clap::Subcommand;
use loopx_api::{
    AddPack, AddedPack, Addition, AdditionStatus, BuildPack, DisablePack, DisabledPack, EnablePack,
    ExplainPack, Explanation, InspectPack, ListPacks, NewPack, PackDetail, PackList, RemovePack,
    RemovedPack, ReplayCalls, TestPack,
};
use loopx_api::{CheckPackTags, PushPack, SyncPacks};
use loopx_kernel::markdown::inline;
use loopx_kernel::{Code, Error};

use crate::client::Client;
use crate::draw::{Draw, table};

#[derive(Subcommand)]
pub enum PackVerb {
    List(ListPacks),
    Inspect(InspectPack),
    Add(AddPack),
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

impl Draw for PackDetail {}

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
        };
        let verb = if *dry_run { planned } else { done };
        let mut text = format!(
            "{verb} {pack} {version} (sha256 {sha256}).\n{}",
            addition.terms()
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
        text
    }
}
