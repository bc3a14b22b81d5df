//! A bare HTTP/1.1 client, so that a test decides when to read the reply and when to hang up.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::harness::patience;

/// A request that has been sent. Dropping it disconnects.
pub struct Pending(TcpStream);

pub fn send(
    address: SocketAddr,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> std::io::Result<Pending> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(patience()))?;
    stream.set_write_timeout(Some(patience()))?;
    let headers =
        String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let head = format!(
        "{method} {path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n{headers}\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat())?;
    Ok(Pending(stream))
}

impl Pending {
    #[track_caller]
    pub fn reply(self) -> Reply {
        self.try_reply().expect("the service did not answer")
    }

    pub fn try_reply(mut self) -> Option<Reply> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).ok()?;
        let body = bytes.split_off(bytes.windows(4).position(|four| four == b"\r\n\r\n")? + 4);
        let head = String::from_utf8(bytes).unwrap();
        Some(Reply { status: head.split(' ').nth(1)?.parse().unwrap(), head, body })
    }
}

pub struct Reply {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn summary(&self) -> (u16, &str) {
        (self.status, self.text())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{:?}", self.summary()))
    }
}
