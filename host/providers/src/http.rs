//! `http`: read-only polls of an operator's URL template.

use loopx_kernel::policy::Call;

use crate::fault::{CallResult, probe_result};
use crate::provider::Kind;
use crate::{Provider, Reading, template, web};

pub(crate) struct Http;

impl Kind for Http {
    fn probe(&self, provider: &Provider) -> Vec<String> {
        let mut urls = provider
            .entry
            .operations
            .values()
            .filter_map(|operation| operation.url.as_deref());
        probe_result(urls.try_for_each(|url| web::check_reachable(provider, url)))
    }

    fn read(&self, provider: &Provider, call: &Call) -> CallResult<Reading> {
        let (operation, params) = template::of(provider, call)?;
        let url = template::fill_url(operation.url.as_deref().unwrap_or_default(), params)?;
        web::get(provider, &url)?.into_success().map(Reading::Bytes)
    }
}
