//! Accepts connections, within limits, until a shutdown.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Limits;
use crate::metrics;

/// The most bytes of a request's line and headers.
const HEAD: usize = 64 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    content-length: 43\r\n\r\nThe gateway has too many connections open.\n";

/// Ends once `stopping` is cancelled and every connection has had its answer. An axum router is a
/// service inside `hyper_util::service::TowerToHyperService`.
pub async fn accept<S>(
    listener: TcpListener,
    service: S,
    limits: Limits,
    stopping: CancellationToken,
) where
    S: Service<Request<Incoming>, Response = Response<Body>, Error = Infallible>,
    S: Clone + Send + 'static,
    S::Future: Send,
{
    let places = Arc::new(Semaphore::new(limits.connections));
    let connections = TaskTracker::new();
    let mut builder = http1::Builder::new();
    (builder.timer(TokioTimer::new()).max_buf_size(HEAD))
        .header_read_timeout(limits.read_timeout.to_std());
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                // As when the process is out of descriptors, which takes a while to pass.
                tracing::error!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            metrics::get().turned_away();
            drop(stream.into_std().and_then(|mut it| it.write_all(BUSY)));
            continue;
        };
        drop(stream.set_nodelay(true));
        let connection = builder.serve_connection(TokioIo::new(stream), service.clone());
        let stopping = stopping.clone();
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if (stopping.run_until_cancelled(&mut connection).await).is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
            drop(place);
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
