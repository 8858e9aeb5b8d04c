//! At the cap on connections, the longest idle one gives way.

use crate::support::socket::{VERSIONS, in_time, read_to_close};
use crate::support::*;

#[tokio::test]
async fn the_longest_idle_connection_gives_way_and_a_busy_one_never_does() {
    for version in VERSIONS {
        let server = Server::new();
        let listening = server.serve(|serve| serve.connections(3)).await;
        let mut busy = listening.client(version).await;
        let _stream = busy.send(listen().request()).await;
        let mut idle = Vec::new();
        for _ in 0..2 {
            let mut client = listening.client(version).await;
            client.ask(echo("a")).await.assert_result();
            idle.push(client);
        }
        // The older connection is now the one that was used last.
        tokio::time::sleep(millis(20)).await;
        idle[0].ask(echo("a")).await.assert_result();

        let mut newcomer = listening.client(version).await;
        newcomer.ask(echo("a")).await.assert_result();

        in_time(idle.pop().unwrap().closed).await.unwrap().unwrap();
        idle[0].ask(echo("a")).await.assert_result();
        assert!(!busy.closed.is_finished());
    }
}

#[tokio::test]
async fn a_connection_that_never_asks_gives_way_too() {
    let server = Server::new();
    let listening = server
        .serve(|serve| serve.connections(1).header_timeout(secs(3600)))
        .await;
    let mut silent = listening.connect().await;
    tokio::time::sleep(secs(1)).await;

    let mut newcomer = listening.client(VERSIONS[0]).await;
    newcomer.ask(echo("a")).await.assert_result();
    assert_eq!(read_to_close(&mut silent).await, "");
}
