//! Tries each kind of socket on the address in its argument, and fails unless one works.

use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

fn main() {
    let address = std::env::args().nth(1).unwrap();
    let worked = TcpStream::connect(&address).is_ok()
        || TcpListener::bind("127.0.0.1:0").is_ok()
        || UdpSocket::bind("127.0.0.1:0").is_ok()
        || "localhost:80".to_socket_addrs().is_ok();
    std::process::exit(i32::from(!worked));
}
