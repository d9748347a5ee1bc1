//! `[METHODS ]HOST[:PORT][/PATH-GLOB]`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Requests by method, host, port and path, such as `POST api.github.com/repos/me/*`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NetRule {
    /// `None` is every method.
    methods: Option<Vec<String>>,
    host: HostPattern,
    port: Port,
    path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Port {
    /// 80 for http and 443 for https.
    Usual,
    Exact(u16),
    /// `:*`, and what the host `*` has when it names none.
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum HostPattern {
    Any,
    /// The suffix, with its leading dot.
    Subdomains(String),
    Exact(Host),
}

impl NetRule {
    /// The rule for this method at this URL's origin.
    pub fn for_origin(method: &str, url: &Url) -> Option<Self> {
        // Printed and read back, a `*` in the host would be a wildcard.
        url.host_str().filter(|host| !host.contains('*'))?;
        Some(Self {
            methods: Some(parse_methods(method).ok()??),
            host: HostPattern::Exact(normal_host(url)?),
            port: match url.scheme() {
                "https" => Port::Exact(url.port_or_known_default()?),
                _ => url.port().map_or(Port::Usual, Port::Exact),
            },
            path: None,
        })
    }

    pub fn matches(&self, method: &str, url: &Url) -> bool {
        self.methods
            .as_ref()
            .is_none_or(|methods| methods.iter().any(|known| known == method))
            && self.covers_origin(url)
            && self
                .path
                .as_ref()
                .is_none_or(|glob| path_matches(glob, url.path()))
    }

    pub fn covers_origin(&self, url: &Url) -> bool {
        let port_matches = match self.port {
            Port::Exact(port) => url.port_or_known_default() == Some(port),
            Port::Usual => url.port().is_none(),
            Port::Any => true,
        };
        port_matches && normal_host(url).is_some_and(|host| self.host.matches(&host))
    }

    /// Whether its host is `*`.
    pub fn is_for_any_host(&self) -> bool {
        self.host == HostPattern::Any
    }

    /// Only such a rule can lead to a loopback, private or link-local address.
    pub fn exact_host(&self) -> Option<&Host> {
        match &self.host {
            HostPattern::Exact(host) => Some(host),
            _ => None,
        }
    }

    pub fn is_for_loopback(&self) -> bool {
        self.exact_host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => *address == std::net::Ipv4Addr::LOCALHOST,
            Host::Ipv6(address) => address.is_loopback(),
        })
    }

    pub fn exact_port(&self) -> Option<u16> {
        match self.port {
            Port::Exact(port) => Some(port),
            Port::Usual | Port::Any => None,
        }
    }

    /// Whether every request that `other` matches is matched by this rule too.
    pub fn covers(&self, other: &Self) -> bool {
        let methods = match (&self.methods, &other.methods) {
            (Some(own), Some(others)) => others.iter().all(|method| own.contains(method)),
            (own, _) => own.is_none(),
        };
        let host = match (&self.host, &other.host) {
            (own, HostPattern::Exact(host)) => own.matches(host),
            (HostPattern::Subdomains(own), HostPattern::Subdomains(suffix)) => {
                suffix.ends_with(own)
            }
            (own, _) => *own == HostPattern::Any,
        };
        let port = self.port == other.port || self.port == Port::Any;
        let other_path = other.path.as_deref().unwrap_or("/*");
        let path = self
            .path
            .as_ref()
            .is_none_or(|glob| glob_matches(glob, other_path));
        methods && host && port && path
    }
}

impl HostPattern {
    fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Exact(own), _) => own == host,
            (Self::Subdomains(suffix), Host::Domain(name)) => name.ends_with(suffix),
            (Self::Subdomains(_), _) => false,
            (Self::Any, _) => !super::address::names_a_local_address(host),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        if text == "*" {
            return Ok(Self::Any);
        }
        let suffix = text.strip_prefix("*.");
        let name = suffix.unwrap_or(text).trim_end_matches('.');
        ensure!(
            !name.contains('*'),
            "`*` can only be the whole host or its first label"
        );
        match (
            Host::parse(name).with_context(|| format!("`{text}` is not a host"))?,
            suffix,
        ) {
            (host, None) => Ok(Self::Exact(host)),
            (Host::Domain(name), Some(_)) => Ok(Self::Subdomains(format!(".{name}"))),
            _ => bail!("an address has no subdomains"),
        }
    }
}

fn normal_host(url: &Url) -> Option<Host> {
    Some(match url.host()? {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').to_owned()),
        address => address.to_owned(),
    })
}

/// Servers differ on `%2f`, `\` and `;`, so a path that any of them could climb out of matches no glob.
fn path_matches(glob: &str, path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&decoded).decode_utf8_lossy();
    let climbs = twice.split(['/', '\\', ';']).any(|segment| segment == "..");
    !climbs && glob_matches(&percent_decode_str(glob).decode_utf8_lossy(), &decoded)
}

/// `*` is any run of characters, `/` included. Nothing else is special.
fn glob_matches(glob: &str, text: &str) -> bool {
    let mut pieces = glob.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    for piece in pieces {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

fn parse_methods(text: &str) -> Result<Option<Vec<String>>> {
    if text.trim() == "*" {
        return Ok(None);
    }
    let methods: Vec<String> = text
        .split([',', '|', ' '])
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_uppercase)
        .collect();
    ensure!(!methods.is_empty(), "it names no method");
    for method in &methods {
        ensure!(
            METHODS.contains(&method.as_str()),
            "`{method}` is not one of {}",
            METHODS.join(", ")
        );
    }
    Ok(Some(methods))
}

fn parse(text: &str) -> Result<NetRule> {
    ensure!(!text.contains("://"), "leave out the scheme");
    let (methods, target) = text
        .rsplit_once(char::is_whitespace)
        .unwrap_or(("GET,HEAD", text));
    let (authority, path) = target.split_at(target.find('/').unwrap_or(target.len()));
    ensure!(
        !path.contains(['?', '#']),
        "a rule matches the path, not the query"
    );
    let (host, port) = match authority
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
    {
        Some((host, "*")) => (host, Port::Any),
        Some((host, port)) => (
            host,
            Port::Exact(
                port.parse()
                    .with_context(|| format!("`{port}` is not a port"))?,
            ),
        ),
        None if authority == "*" => (authority, Port::Any),
        None => (authority, Port::Usual),
    };
    Ok(NetRule {
        methods: parse_methods(methods)?,
        host: HostPattern::parse(host)?,
        port,
        path: (!path.is_empty()).then(|| path.to_owned()),
    })
}

impl FromStr for NetRule {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).map_err(|error| {
            anyhow::anyhow!(
                "`{text}` is not a rule of the form [METHODS ]HOST[:PORT][/PATH-GLOB]: {error}"
            )
        })
    }
}

impl fmt::Display for NetRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.methods {
            None => f.write_str("* ")?,
            Some(methods) if methods == &["GET", "HEAD"] => {}
            Some(methods) => write!(f, "{} ", methods.join(","))?,
        }
        match &self.host {
            HostPattern::Any => f.write_str("*")?,
            HostPattern::Subdomains(suffix) => write!(f, "*{suffix}")?,
            HostPattern::Exact(host) => write!(f, "{host}")?,
        }
        match self.port {
            Port::Exact(port) => write!(f, ":{port}")?,
            Port::Any if self.host != HostPattern::Any => f.write_str(":*")?,
            _ => {}
        }
        f.write_str(self.path.as_deref().unwrap_or_default())
    }
}

impl TryFrom<String> for NetRule {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<NetRule> for String {
    fn from(rule: NetRule) -> Self {
        rule.to_string()
    }
}
