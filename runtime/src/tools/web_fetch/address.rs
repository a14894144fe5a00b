//! Which addresses the web tools may reach. A page must not be able to point the model at this machine or its network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::Url;

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        [0 | 10 | 127 | 224.., ..]
            | [100, 64..128, ..]
            | [169, 254, ..]
            | [172, 16..32, ..]
            | [192, 168, ..]
            | [192, 0, 0 | 2, _]
            | [198, 18 | 19, ..]
            | [198, 51, 100, _]
            | [203, 0, 113, _]
    );
    !is_special
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to an IPv4 one.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        [0x2001, 0 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

/// `allowed` holds hosts, each perhaps with a port. `addresses` is what the URL's host resolves to.
pub(super) fn check(url: &Url, addresses: &[SocketAddr], allowed: &[String]) -> Result<(), String> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let names_it =
        |entry: &String| entry.eq_ignore_ascii_case(host) || entry.eq_ignore_ascii_case(&format!("{host}:{port}"));
    match addresses.iter().find(|address| !is_public(address.ip())) {
        Some(address) if !allowed.iter().any(names_it) => Err(format!(
            "{host} is a private or loopback address ({}). The user can allow it in the setting web.allow_private",
            address.ip()
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It opens no socket: each host is a literal address.
    fn verdict(url: &str, allowed: &[&str]) -> Result<(), String> {
        let url: Url = url.parse().unwrap();
        check(&url, &url.socket_addrs(|| None).unwrap(), &allowed.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 \
            100.64.0.1 224.0.0.1 255.255.255.255 [::1] [::] [::ffff:127.0.0.1] [::127.0.0.1] [64:ff9b::10.0.0.1] \
            [2002:c0a8:1::] [fc00::1] [fe80::1] [ff02::1] user@10.0.0.1";
        for host in hosts.split_whitespace() {
            assert!(verdict(&format!("http://{host}/"), &[]).is_err(), "{host}");
        }
        for host in ["8.8.8.8", "172.32.0.1", "100.128.0.1", "[2606:4700::1]", "[::ffff:8.8.8.8]"] {
            assert_eq!(verdict(&format!("https://{host}/"), &[]), Ok(()), "{host}");
        }
    }

    #[test]
    fn an_allowance_covers_only_its_host_and_port() {
        let allowed = |url| verdict(url, &["127.0.0.1:8080", "10.0.0.1"]).is_ok();
        let urls = ["http://127.0.0.1:8080", "http://10.0.0.1:9", "http://127.0.0.1:8081", "http://127.0.0.2:8080"];
        assert_eq!(urls.map(allowed), [true, true, false, false]);
    }

    #[test]
    fn one_private_address_among_public_ones_refuses_the_name() {
        let addresses = ["8.8.8.8:80", "10.0.0.1:80"].map(|address| address.parse().unwrap());
        assert!(check(&"http://example.test".parse().unwrap(), &addresses, &[]).is_err());
    }
}
