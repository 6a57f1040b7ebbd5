//! Serves one HTTP connection. No route sees a request before its sender is known.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;

use crate::trust::refuse_relayed;
use crate::{Error, Peer, Result};

/// How long the next request's head may take. It is longer than clients keep an idle connection, so they close first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn serve(stream: TcpStream, peer: Result<Peer>, routes: Router) -> Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        let answer = refuse_relayed(request.headers()).and_then(|()| peer.clone()).map(|peer| {
            request.extensions_mut().insert(peer);
            routes.call(request)
        });
        async move {
            match answer {
                Ok(answer) => answer.await,
                Err(refusal) => Ok::<_, Infallible>(refusal.into_response()),
            }
        }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).title_case_headers(true);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(|error| Error::io(error.to_string()))
}
