//! A binary file in a patch: both sides whole, deflated, in git's own base 85.

use std::io::Write;

use gix::zlib::Compression;
use gix::zlib::stream::deflate;

const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line starts with the letter for the number of bytes that it holds, from 1.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The old side comes second, and serves `git apply --reverse`.
pub(super) fn write(out: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    out.extend(b"GIT binary patch\n");
    for content in [new, old] {
        out.extend(format!("literal {}\n", content.len()).bytes());
        for line in deflated(content).chunks(LENGTHS.len()) {
            out.push(LENGTHS[line.len() - 1]);
            out.extend(line.chunks(4).flat_map(base85));
            out.push(b'\n');
        }
        out.push(b'\n');
    }
}

fn deflated(content: &[u8]) -> Vec<u8> {
    let mut stream = deflate::Write::new(Vec::new(), Compression::DEFAULT);
    stream.write_all(content).and_then(|()| stream.flush()).expect("compressing into memory cannot fail");
    stream.into_inner()
}

fn base85(group: &[u8]) -> [u8; 5] {
    let value = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
    [4, 3, 2, 1, 0].map(|power| DIGITS[(value / 85u32.pow(power) % 85) as usize])
}
