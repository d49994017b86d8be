//! The replies of `pack push`, `pack sync` and `pack outdated`.

use loopx_api::{PinnedTag, PushedPack, SyncedPack, SyncedPacks, TagReport, TagStatus};
use loopx_kernel::digest;

use crate::draw::Draw;

impl Draw for PushedPack {
    fn draw(&self) -> String {
        let Self {
            pack,
            version,
            source,
            ..
        } = self;
        let mut text = format!("Pushed {pack} {version}. To use it: `loopx pack add {source}`.\n");
        if let Some(key) = &self.public_key {
            text += &format!("It is signed. The key for `trusted_keys` is:\n{key}\n");
        }
        text
    }
}

impl Draw for SyncedPacks {
    fn draw(&self) -> String {
        let line = |it: &SyncedPack| {
            let done = if it.fetched { "Fetched" } else { "Already had" };
            let signed = if it.verified {
                ", signed by a trusted key"
            } else {
                ""
            };
            let (pack, digest) = (&it.pack, digest::short(&it.sha256));
            format!("{done} {pack} ({digest}){signed}.\n")
        };
        self.packs.iter().map(line).collect::<String>() + &self.acceptance.draw()
    }
}

impl Draw for TagReport {
    const DRAWN_ON_FAILURE: bool = true;

    fn draw(&self) -> String {
        if self.packs.is_empty() {
            return "No pack is pinned.\n".into();
        }
        self.packs.iter().map(tag_text).collect()
    }
}

fn tag_text(tag: &PinnedTag) -> String {
    let status = match tag.status {
        TagStatus::Current => "up to date",
        TagStatus::Moved => "its tag has moved",
        TagStatus::Untagged => "not pinned from a tag",
        TagStatus::Unknown => "its tag could not be read",
    };
    let mut text = format!("{}: {status}.\n", tag.pack);
    if let (Some(addition), Some(latest)) = (&tag.addition, &tag.latest) {
        text += &format!(
            "It now names version {}.\n{}To upgrade: `loopx pack add {latest}`.\n\n",
            addition.version,
            addition.terms()
        );
    }
    if let Some(problem) = &tag.problem {
        text += &format!("Problem: {}\n\n", problem.with_hint());
    }
    text
}
