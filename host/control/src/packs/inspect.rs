//! `pack inspect`, and the needs and settings that other verbs show with it.

use std::path::Path;

use loopx_api::{ActionSummary, CommandSummary, InspectPack, PackDetail, Setup};
use loopx_kernel::names::is_snake_case;
use loopx_kernel::pack::manifest::Manifest;
use loopx_kernel::pack::needs::Supply;
use loopx_kernel::pack::settings;
use loopx_kernel::registry::Registry;
use loopx_kernel::{GoalId, Result};

use super::catalog::Catalog;
use super::component::Components;
use crate::context::RequestContext;
use crate::outside::providers::Providers;
use crate::registry::source::RegistrySource;

/// Describes packs to operators.
pub struct Inspector<'a> {
    pub(crate) context: &'a RequestContext<'a>,
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) registry: &'a RegistrySource<'a>,
    pub(crate) providers: &'a Providers<'a>,
    pub(crate) components: &'a Components<'a>,
}

handles!(Inspector: InspectPack => inspect);

impl Inspector<'_> {
    fn inspect(&self, InspectPack { name }: InspectPack) -> Result<PackDetail> {
        let (path, name) = (Path::new(&name), name.replace('-', "_"));
        let pinned = || self.catalog.pinned(&*self.registry.current()?, &name);
        let pack = match is_snake_case(&name).then(pinned) {
            Some(Ok(pack)) => pack,
            Some(Err(error)) if !path.is_file() => return Err(error),
            _ => self.components.open_component(path)?,
        };
        let registry = self.registry.current().map(|it| Registry::clone(&it));
        let setup = self.setup(&pack.manifest, &registry.unwrap_or_default(), None);
        let manifest = Manifest::clone(&pack.manifest);
        let commands = manifest.commands.into_iter().map(|command| CommandSummary {
            name: command.name,
            description: command.description,
        });
        let actions = manifest.actions.into_iter().map(|action| ActionSummary {
            needs: action.autonomy(),
            powers: action.powers(),
            action: action.name,
        });
        Ok(PackDetail {
            pack: manifest.name,
            version: manifest.version,
            description: manifest.description,
            sha256: pack.digest.clone(),
            imports: pack.component(self.context)?.imports(),
            commands: commands.collect(),
            collections: manifest.collections.into_iter().map(|it| it.name).collect(),
            actions: actions.collect(),
            setup,
        })
    }

    /// For this goal; or the only one; or else for the project-wide entry.
    pub(super) fn setup(
        &self,
        manifest: &Manifest,
        registry: &Registry,
        goal_id: Option<&GoalId>,
    ) -> Setup {
        let goal_id = match registry.goals.as_slice() {
            [only] => Some(&only.id),
            _ => goal_id,
        };
        let entry = registry.authority(&manifest.name, goal_id).entry;
        // While the registry is invalid, nothing is probed.
        let readiness = &self
            .providers
            .readiness_for(&entry, |_| true)
            .unwrap_or_default();
        Setup {
            needs: Supply {
                registry,
                goal_id,
                readiness,
            }
            .check(manifest),
            settings: settings::describe(manifest, &entry.settings),
        }
    }
}
