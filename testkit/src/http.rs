//! As much HTTP/1.1 as the server needs. It writes its own bytes, because it has to break them on purpose.

use std::io::{self, BufRead, Read, Write};
use std::time::Instant;

use serde_json::Value;

pub(crate) type Headers = Vec<(String, String)>;

pub(crate) struct Request {
    pub(crate) method: String,
    /// Without the query.
    pub(crate) path: String,
    /// With names in lower case.
    pub(crate) headers: Headers,
    pub(crate) body: Vec<u8>,
    pub(crate) arrived: Instant,
}

pub(crate) fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

pub(crate) fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let start = read_line(reader)?;
    let arrived = Instant::now();
    let [method, target, _version] = start.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut headers = Headers::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let mut body = Vec::new();
    if header(&headers, "transfer-encoding") == Some("chunked") {
        while read_chunk(reader, &mut body)? > 0 {}
    } else if let Some(length) = header(&headers, "content-length") {
        read_exactly(reader, length.parse().map_err(io::Error::other)?, &mut body)?;
    }
    let path = target.split_once('?').map_or(target, |(path, _query)| path).to_owned();
    Ok(Request { method: method.to_owned(), path, headers, body, arrived })
}

/// Appends one chunk to `body`, and returns its length.
pub(crate) fn read_chunk(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<usize> {
    let length = usize::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)?;
    read_exactly(reader, length, body)?;
    read_line(reader)?;
    Ok(length)
}

fn read_exactly(reader: &mut impl BufRead, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    let complete = reader.take(length as u64).read_to_end(body)? == length;
    if complete { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

pub(crate) fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match reader.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}

fn head(status: u16, framing: &str, extra: &[(String, String)]) -> String {
    let extra: String = extra.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let reason = if status == 200 { "OK" } else { "Error" };
    format!("HTTP/1.1 {status} {reason}\r\n{framing}\r\n{extra}\r\n")
}

pub(crate) fn write_json(
    out: &mut impl Write,
    status: u16,
    extra: &[(String, String)],
    body: &Value,
) -> io::Result<()> {
    let body = body.to_string();
    let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    out.write_all((head(status, &framing, extra) + &body).as_bytes())
}

pub(crate) fn start_stream(out: &mut impl Write, extra: &[(String, String)]) -> io::Result<()> {
    let framing = "content-type: text/event-stream; charset=utf-8\r\ntransfer-encoding: chunked";
    out.write_all(head(200, framing, extra).as_bytes())
}

/// Sends each event as two chunks, parted inside a UTF-8 character if it has a long one.
pub(crate) fn write_events(out: &mut impl Write, events: &[String]) -> io::Result<()> {
    for event in events {
        let middle = (0..event.len()).find(|at| !event.is_char_boundary(*at)).unwrap_or(event.len() / 2);
        let (first, second) = event.as_bytes().split_at(middle);
        write_chunk(out, first)?;
        write_chunk(out, second)?;
    }
    Ok(())
}

pub(crate) fn end_stream(out: &mut impl Write) -> io::Result<()> {
    write_chunk(out, b"")
}

fn write_chunk(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
}
