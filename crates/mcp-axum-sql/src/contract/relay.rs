use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// A TCP relay on loopback that can go silent, as a network does.
#[derive(Debug)]
pub struct Relay {
    address: SocketAddr,
    silent: watch::Sender<bool>,
}

impl Relay {
    /// Starts to pass connections on to `server`.
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("its address");
        let (silent, is_silent) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut server = TcpStream::connect(server).await.expect("the server");
                let mut is_silent = is_silent.clone();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_silent.wait_for(|silent| *silent) => {}
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                    }
                    std::future::pending().await
                });
            }
        });
        Self { address, silent }
    }

    /// Where to connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A connection that has gone silent stays so, and stays open.
    pub fn set_silent(&self, silent: bool) {
        self.silent.send_replace(silent);
    }
}
