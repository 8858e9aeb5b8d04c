//! A connection's first bytes, which say whether it speaks HTTP/2.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::TcpStream;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

pub(super) enum PrefaceReader {
    /// All that has come is this much of HTTP/2's preface. It is held back, since hyper would
    /// refuse a part as bad HTTP/1.
    Undecided(usize),
    /// What was read as HTTP/1, to be read again as HTTP/2.
    Again(Bytes),
    Past,
}

impl PrefaceReader {
    /// A first `buffer` must have room for the preface.
    #[inline]
    pub(super) fn poll_read(
        &mut self,
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        while let Self::Undecided(held) = *self {
            buffer.put_slice(&PREFACE[..held]);
            if Pin::new(&mut *stream).poll_read(cx, buffer)?.is_pending() {
                buffer.set_filled(start);
                return Poll::Pending;
            }
            let so_far = &buffer.filled()[start..];
            if !(held + 1..PREFACE.len()).contains(&so_far.len()) || !PREFACE.starts_with(so_far) {
                *self = Self::Past;
                return Poll::Ready(Ok(()));
            }
            *self = Self::Undecided(so_far.len());
            buffer.set_filled(start);
        }
        let Self::Again(bytes) = self else {
            return Pin::new(stream).poll_read(cx, buffer);
        };
        buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
        if bytes.is_empty() {
            *self = Self::Past;
        }
        Poll::Ready(Ok(()))
    }
}
