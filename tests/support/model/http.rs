//! Just enough HTTP/1.1: one request a connection, and a body that ends when it closes.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// Names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub fn read(connection: &TcpStream) -> Option<Incoming> {
    let mut reader = BufReader::new(connection);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ').map(String::from);
    let (method, path) = (words.next()?, words.next()?);
    let headers: BTreeMap<_, _> = lines
        .map_while(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_lowercase(), value.trim().to_owned()))
        })
        .collect();
    let length = headers
        .get("content-length")
        .and_then(|text| text.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(Incoming {
        method,
        path,
        headers,
        body,
    })
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Sent with a pause between them, so that they arrive apart.
    pub chunks: Vec<Vec<u8>>,
    /// Keeps the connection open until the client leaves.
    pub hangs: bool,
    /// Sent after the chunks, again and again, until the client leaves.
    pub endless: Option<Vec<u8>>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, chunks: Vec<Vec<u8>>) -> Self {
        Self {
            status,
            headers: vec![("content-type".into(), content_type.into())],
            chunks,
            hangs: false,
            endless: None,
        }
    }

    pub fn events(chunks: Vec<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream", chunks)
    }

    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}}).to_string();
        Self::new(status, "application/json", vec![body.into_bytes()])
    }

    pub fn write(&self, connection: &mut TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut head = format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        connection.write_all((head + "\r\n").as_bytes())?;
        for (index, chunk) in self.chunks.iter().enumerate() {
            if index > 0 {
                std::thread::sleep(Duration::from_millis(10));
            }
            connection.write_all(chunk)?;
        }
        while let Some(chunk) = &self.endless {
            std::thread::sleep(Duration::from_millis(50));
            connection.write_all(chunk)?;
        }
        if self.hangs {
            io::copy(connection, &mut io::sink())?;
        }
        Ok(())
    }
}
