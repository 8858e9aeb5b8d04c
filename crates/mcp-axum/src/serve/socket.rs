//! A TCP stream that reports its activity.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

use super::activity::ConnectionActivity;
use super::preface::PrefaceReader;

/// Up to this many bytes, a copy and one plain write cost less than a vectored one.
const GATHERED: usize = 2048;

/// `IOV_MAX`: the kernel refuses a write of more parts.
const MOST_PARTS: usize = 1024;

pub(super) struct Socket {
    stream: TcpStream,
    activity: Arc<ConnectionActivity>,
    pub(super) preface: PrefaceReader,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, activity: Arc<ConnectionActivity>) -> Self {
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "cannot set TCP_NODELAY");
        }
        Self {
            stream,
            activity,
            preface: PrefaceReader::Undecided(0),
        }
    }

    /// tokio's vectored write is a `writev`, which goes through the kernel's file layer first.
    fn poll_send(&self, cx: &mut Context<'_>, parts: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let send = || SockRef::from(&self.stream).send_vectored(parts);
        loop {
            ready!(self.stream.poll_write_ready(cx))?;
            match self.stream.try_io(Interest::WRITABLE, send) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                sent => return Poll::Ready(sent),
            }
        }
    }

    fn report(
        &self,
        mut written: Poll<io::Result<usize>>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // The kernel calls a socket writable only when a third of its buffer is free, which can
        // take a slow reader minutes. A write finds out if any of it is.
        if written.is_pending() && self.activity.retry.swap(false, Relaxed) {
            match SockRef::from(&self.stream).send_vectored(parts) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => written = Poll::Ready(result),
            }
        }
        self.activity.wrote(written.is_pending());
        written
    }

    fn poll_discard_input(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut space = [MaybeUninit::uninit(); 16 * 1024];
        loop {
            let mut buffer = ReadBuf::uninit(&mut space);
            let read = ready!(Pin::new(&mut self.stream).poll_read(cx, &mut buffer));
            if read.is_err() || buffer.filled().is_empty() {
                return Poll::Ready(());
            }
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        ready!(this.preface.poll_read(&mut this.stream, cx, buffer))?;
        this.activity.received();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.report(written, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if parts.iter().map(|part| part.len()).sum::<usize>() <= GATHERED {
            let mut space = [MaybeUninit::uninit(); GATHERED];
            let mut whole = ReadBuf::uninit(&mut space);
            for part in parts {
                whole.put_slice(part);
            }
            return self.poll_write(cx, whole.filled());
        }
        let parts = &parts[..parts.len().min(MOST_PARTS)];
        let written = self.poll_send(cx, parts);
        self.report(written, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// A close with input unread is a reset, and a client that is still uploading would see that
    /// in place of its refusal. So after an error this waits for the client to close first.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.activity.lingering.load(Relaxed) {
            ready!(Pin::new(&mut self.stream).poll_shutdown(cx))?;
            if self.activity.replied_ok.load(Relaxed) {
                return Poll::Ready(Ok(()));
            }
            self.activity.lingering.store(true, Relaxed);
        }
        self.poll_discard_input(cx).map(Ok)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Otherwise the kernel keeps megabytes for a client that does not read them.
        if self.activity.blocked.load(Relaxed) {
            SockRef::from(&self.stream)
                .set_linger(Some(Duration::ZERO))
                .ok();
        }
    }
}
