//! Takes an agent's HTTP requests, one on each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use jar_reducers::limits::{MAX_AGENT_CONNECTIONS, MAX_AGENT_HEADER_BYTES, MAX_AGENT_REQUEST_BYTES};
use serde_json::Value;

/// For a client that has connected, and neither sends nor reads.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Server {
    listener: TcpListener,
    pub port: u16,
    /// A client may connect long before it asks, so each connection is read on a thread of its own.
    readers: Vec<JoinHandle<()>>,
    sender: Sender<Exchange>,
    received: Receiver<Exchange>,
}

/// A request that waits for its answer.
pub(super) struct Exchange {
    /// Without its query.
    pub path: String,
    headers: Vec<(String, String)>,
    /// Null if it is no JSON, or too large.
    pub body: Value,
    stream: TcpStream,
}

impl Server {
    pub(super) fn new(listener: TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (port, (sender, received)) = (listener.local_addr()?.port(), channel());
        Ok(Self { listener, port, readers: Vec::new(), sender, received })
    }

    pub(super) fn next(&mut self, limit: Duration) -> Option<Exchange> {
        self.readers.retain(|reader| !reader.is_finished());
        while self.readers.len() < MAX_AGENT_CONNECTIONS
            && let Ok((stream, _)) = self.listener.accept()
        {
            let sender = self.sender.clone();
            self.readers.push(std::thread::spawn(move || {
                if let Ok(exchange) = Exchange::read(stream) {
                    _ = sender.send(exchange);
                }
            }));
        }
        self.received.recv_timeout(limit).ok()
    }
}

impl Exchange {
    fn read(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut reader = BufReader::new((&stream).take(MAX_AGENT_REQUEST_BYTES));
        let mut lines = reader.by_ref().take(MAX_AGENT_HEADER_BYTES).lines();
        let opening = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let path = opening.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
        let mut headers = Vec::new();
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else { break };
            headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        let length = headers.iter().find(|(name, _)| name == "content-length").and_then(|(_, it)| it.parse().ok());
        let mut body = Vec::new();
        reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
        Ok(Self { path, headers, body: serde_json::from_slice(&body).unwrap_or_default(), stream })
    }

    /// `name` is in lower case.
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    /// A client that has gone is noticed when its process ends.
    pub(super) fn answer(mut self, status: u16, content_type: &str, body: &str) {
        let head = format!("HTTP/1.1 {status} Replay\r\ncontent-type: {content_type}\r\nconnection: close");
        _ = self.stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }
}
