//! Which proxy a URL goes through. ureq's own choice ignores the URL's scheme.

use ureq::Proxy;
use ureq::http::Uri;

use crate::web::{host_of, is_loopback};

pub(crate) fn proxy_for(uri: &Uri) -> Option<Proxy> {
    Proxy::new(&address_for(uri, |name| std::env::var(name).ok())?).ok()
}

fn address_for(uri: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let setting = |stem: &str| {
        let name = format!("{stem}_proxy");
        [variable(&name), variable(&name.to_uppercase())]
            .into_iter()
            .flatten()
            .find(|value| !value.is_empty())
    };
    let host = format!(".{}", host_of(uri).to_lowercase());
    let covers = |entry: &str| {
        entry == "*" || host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.'])))
    };
    let is_exempt =
        setting("no").is_some_and(|list| list.to_lowercase().split(',').map(str::trim).any(covers));
    if is_exempt || is_loopback(uri) {
        None
    } else {
        setting(uri.scheme_str()?).or_else(|| setting("all"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_chooses_the_variable_and_a_domain_exempts_its_hosts() {
        let set = [
            ("HTTPS_PROXY", "secure"),
            ("all_proxy", "any"),
            ("NO_PROXY", "head, Corp.example,*.lab.example,"),
        ];
        let variable = |name: &str| {
            set.iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| (*value).to_owned())
        };
        for (url, expected) in [
            ("https://hooks.example/x", Some("secure")),
            ("http://hooks.example/x", Some("any")),
            ("https://notcorp.example", Some("secure")),
            ("http://head:8265", None),
            ("https://git.corp.example", None),
            ("https://a.lab.example", None),
            ("http://localhost:1", None),
        ] {
            assert_eq!(
                address_for(&url.parse().unwrap(), variable).as_deref(),
                expected,
                "{url}"
            );
        }
    }
}
