//! Provider calls whose answers a scenario gives. Receipts and observations come about as in
//! earnest.

use loopx_kernel::intent::Intent;
use loopx_kernel::pack::context::Observation;
use loopx_kernel::policy::Cleared;
use loopx_kernel::provider::JobReport;
use loopx_kernel::{Code, EffectRef, Error, Result};
use loopx_providers::{Outcome, Reading};

use super::dispatch::Dispatcher;
use crate::packs::files::Files;

/// What a provider is to answer to a poll or a fetch.
pub enum SimulatedRead {
    Job(JobReport),
    Body(Vec<u8>),
    Failure(String),
}

impl Dispatcher<'_> {
    /// Ends a stored write as done, or with this failure. One that has ended stays as it is.
    pub fn simulate_write(&self, id: &EffectRef, failure: Option<String>) -> Result<Observation> {
        let mut intent: Intent = self.storage.store()?.get(id)?;
        if !intent.is_settled() {
            let external_id = intent.receipt.key.clone();
            let outcome = failure.map_or(Outcome::Done { external_id }, Outcome::Failed);
            self.conclude(&mut intent, outcome)?;
        }
        Ok(Observation::of_write(intent.receipt))
    }

    /// A body is added to `files`.
    pub fn simulate_read(
        &self,
        key: &str,
        call: &Cleared,
        answer: SimulatedRead,
        files: &mut Files,
    ) -> Result<Observation> {
        let reading = match answer {
            SimulatedRead::Job(report) => Ok(Reading::Job(report)),
            SimulatedRead::Body(bytes) => Ok(Reading::Bytes(bytes)),
            SimulatedRead::Failure(why) => Err(Error::new(Code::ProviderFailed, why, "")),
        };
        self.observe(key, call, reading, files)
    }
}
