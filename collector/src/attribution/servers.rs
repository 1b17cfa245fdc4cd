//! What it means to talk to a server outside the run. `docs/recording.md` states the rules.

use std::net::SocketAddr;

use bstr::ByteSlice;
use rtrace_model::AllConventions;
use rtrace_tracer::Address;

use super::process::Process;

/// The machine's own services, which know nothing of a project, by a part of their socket's path.
const SYSTEM_SERVICES: [&str; 7] = [
    "/nscd/socket",
    "/run/systemd/",
    "/run/dbus/",
    "/var/lib/sss/",
    "/dev/log",
    "/.X11-unix/",
    "/wayland-",
];
const DNS_PORT: u16 = 53;
/// The web, and the usual ports of a proxy or a package mirror.
const WEB_PORTS: [u16; 6] = [80, 443, 3128, 3141, 4873, 8081];

pub enum Server {
    /// It does a build's or a test's own work, out of rtrace's sight.
    WorkDaemon,
    /// The machine's own, or one whose answers all end up in files.
    Harmless,
    Other,
}

/// `name` is the address as it is stored, which for a socket file is its true path.
pub fn judge(client: &Process, address: &Address, name: &[u8], known: AllConventions) -> Server {
    let tool = client.program.tool;
    let is_local = |to: &SocketAddr| to.ip().is_loopback() || to.ip().is_unspecified();
    let names_daemon =
        |name: &[u8]| known.each().flat_map(|it| it.daemon_sockets).any(|it| name.contains_str(it));
    let does_the_work = match address {
        Address::Network(to) => {
            known.each().any(|it| it.daemon_ports.contains(&to.port()))
                || tool.has_daemon && is_local(to)
        }
        // The usual name may be a link. Every program may ask the name service cache.
        Address::Path(lookup) => {
            names_daemon(&lookup.name)
                || names_daemon(name)
                || tool.has_daemon && !name.starts_with(b"/run/nscd/")
        }
        Address::Abstract(_) => names_daemon(name) || tool.has_daemon,
    };
    let is_harmless = match address {
        Address::Network(to) => {
            to.port() == DNS_PORT
                || tool.downloads && !client.is_in_scope() && WEB_PORTS.contains(&to.port())
        }
        _ => (SYSTEM_SERVICES.iter().chain(known.each().flat_map(|it| it.own_sockets)))
            .any(|part| name.contains_str(part)),
    };
    match (does_the_work, is_harmless) {
        (true, _) => Server::WorkDaemon,
        (false, true) => Server::Harmless,
        (false, false) => Server::Other,
    }
}
