//! HTTP clients that dial public addresses, and only those local ones that a rule names.
//!
//! Behind a proxy, it is the proxy that looks a name up, so where a name leads cannot be checked.

use std::collections::HashMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, OnceLock};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy};
use url::{Host, Url};

use crate::trusted::http_client;
use crate::trusted::policy::address::{is_public, names_a_local_address};
use crate::trusted::policy::{Grants, NetRule};
use crate::trusted::sync::lock;

/// One client for each scheme and route, so that no pooled connection outruns its grant.
#[derive(Default)]
pub struct Clients {
    proxy: OnceLock<Url>,
    made: Mutex<HashMap<(String, Way), Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Way {
    Through(Url),
    /// With the local addresses that may be dialled.
    Direct(Vec<IpAddr>),
}

impl super::Sandbox {
    /// Sends tools' requests through `proxy`, except those to a local address. The first proxy stays.
    pub fn use_proxy(&self, proxy: Url) {
        let _ = self.0.clients.proxy.set(proxy);
    }
}

impl Clients {
    pub fn for_request(&self, grants: &Grants, method: &str, url: &Url) -> reqwest::Result<Client> {
        let way = match self.proxy_for(url) {
            Some(proxy) => Way::Through(proxy.clone()),
            None => Way::Direct(named_local_addresses(grants, method, url)),
        };
        let key = (url.scheme().to_owned(), way.clone());
        let mut clients = lock(&self.made);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let builder = match way {
            Way::Through(proxy) => http_client::builder().proxy(Proxy::all(proxy)?),
            // A proxy from the environment would do the dialling, unchecked.
            Way::Direct(local) => http_client::builder_for(url)
                .no_proxy()
                .dns_resolver(Resolver { local }),
        };
        let client = builder
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    /// Whether the URL's name could lead to a local address without hotcell seeing it.
    pub fn cannot_check(&self, url: &Url) -> bool {
        url.domain().is_some() && self.proxy_for(url).is_some()
    }

    /// A rule for a local address means this machine's, and not the proxy's.
    fn proxy_for(&self, url: &Url) -> Option<&Url> {
        self.proxy.get().filter(|_| !is_known_to_be_local(url))
    }
}

fn is_known_to_be_local(url: &Url) -> bool {
    url.host().is_none_or(|host| match host {
        Host::Domain(name) => {
            names_a_local_address(&Host::Domain(name.trim_end_matches('.').into()))
        }
        address => names_a_local_address(&address.to_owned()),
    })
}

/// The local addresses that this URL's name may lead to. An address in the URL needs no look-up.
fn named_local_addresses(grants: &Grants, method: &str, url: &Url) -> Vec<IpAddr> {
    if url.domain().is_none() {
        return Vec::new();
    }
    if is_known_to_be_local(url) {
        return vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    }
    let named = |rule: &NetRule| {
        let address: IpAddr = match rule.exact_host()? {
            Host::Ipv4(address) => (*address).into(),
            Host::Ipv6(address) => (*address).into(),
            Host::Domain(_) => return None,
        };
        let mut by_address = url.clone();
        by_address.set_ip_host(address).ok()?;
        rule.matches(method, &by_address).then_some(address)
    };
    grants
        .allow_net
        .iter()
        .chain(&grants.ask_net)
        .filter_map(named)
        .collect()
}

struct Resolver {
    local: Vec<IpAddr>,
}

/// The name leads only to addresses that no rule names.
#[derive(Debug)]
pub struct LocalAddress(pub IpAddr);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let local = self.local.clone();
        Box::pin(async move {
            let (allowed, refused): (Vec<SocketAddr>, Vec<SocketAddr>) =
                tokio::net::lookup_host((name.as_str(), 0))
                    .await?
                    .partition(|found| is_public(found.ip()) || local.contains(&found.ip()));
            match refused.first() {
                Some(found) if allowed.is_empty() => Err(LocalAddress(found.ip()).into()),
                _ => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

impl fmt::Display for LocalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the name leads to {}, a local address that no rule names",
            self.0
        )
    }
}

impl std::error::Error for LocalAddress {}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_leads_to_a_local_address_is_not_dialled_unless_a_rule_names_it() {
        let resolve = |local| Resolver { local }.resolve("localhost".parse().unwrap());
        assert!(resolve(vec![]).await.err().unwrap().is::<LocalAddress>());
        let loopback = IpAddr::from([127, 0, 0, 1]);
        let found: Vec<_> = resolve(vec![loopback])
            .await
            .unwrap()
            .map(|found| found.ip())
            .collect();
        assert!(!found.is_empty() && found.iter().all(|found| *found == loopback));
    }

    #[test]
    fn a_rule_lends_its_address_only_to_requests_that_it_matches() {
        let grants = Grants {
            allow_net: vec!["10.1.2.3:8080".parse().unwrap()],
            ..Grants::default()
        };
        let named =
            |method, url: &str| named_local_addresses(&grants, method, &url.parse().unwrap());
        assert_eq!(
            named("GET", "http://wiki.example:8080/"),
            [IpAddr::from([10, 1, 2, 3])]
        );
        assert!(named("POST", "http://wiki.example:8080/").is_empty());
        assert!(named("GET", "http://wiki.example/").is_empty());
    }
}
