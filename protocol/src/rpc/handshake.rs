//! How an RPC connection opens, from both ends: the preamble, SASL if there is a token, and the caller's name.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::frame::{self, AUTH_NONE, AUTH_SASL, CONTEXT_ID, Frames, MAGIC, SASL_ID};
use super::{Credentials, TokenAuthority, sasl};
use crate::proto::{ConnectionContext, RpcRequestHeader, RpcSasl, SaslAuth, SaslState, UserInformation};
use crate::{Caller, Error, ErrorKind, Peer, Result, delimited};

const SIMPLE: &str = "SIMPLE";

/// Both directions of a connection.
pub(super) struct Link {
    pub(super) frames: Frames<OwnedReadHalf>,
    pub(super) output: OwnedWriteHalf,
}

/// Who is at the other end, for as long as the connection lasts.
pub(super) struct Identity {
    pub(super) peer: Peer,
    pub(super) caller: Arc<Caller>,
    pub(super) token: Option<Bytes>,
}

fn token_auth(challenge: Option<Vec<u8>>) -> Vec<SaslAuth> {
    let (protocol, server_id) = (Some(String::new()), Some(sasl::REALM.to_owned()));
    vec![SaslAuth { method: "TOKEN".into(), mechanism: "DIGEST-MD5".into(), protocol, server_id, challenge }]
}

fn step(state: SaslState, token: Option<Vec<u8>>, auths: Vec<SaslAuth>) -> RpcSasl {
    RpcSasl { state: state.into(), token, auths }
}

/// The server's end.
impl Link {
    pub(super) async fn accept(
        &mut self,
        preamble: [u8; 7],
        peer: Peer,
        tokens: Option<&dyn TokenAuthority>,
    ) -> Result<Identity> {
        let token = match preamble {
            [magic @ .., _, AUTH_NONE] if magic == MAGIC => None,
            [magic @ .., _, AUTH_SASL] if magic == MAGIC => {
                let password = |id: &[u8]| tokens.map_or_else(|| peer.guard().password(id), |own| own.password(id));
                self.challenge(password).await.inspect_err(|error| peer.record_bad_token(error, ""))?
            }
            _ => return Err(Error::io("this is not version 9 of Hadoop RPC")),
        };
        let context: ConnectionContext = self.expect(CONTEXT_ID).await?;
        let (peer, caller) = match (&token, tokens) {
            (Some(_), Some(_)) => (peer, Arc::default()),
            (Some(identifier), None) => peer.holding(identifier)?,
            (None, _) => {
                (peer.clone(), peer.file_caller(context.user.and_then(|user| user.effective_user).as_deref())?)
            }
        };
        Ok(Identity { peer, caller, token })
    }

    /// The identifier of the token that the client proves it holds, unless it has none for this server.
    async fn challenge(&mut self, password_of: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<Option<Bytes>> {
        self.expect::<RpcSasl>(SASL_ID).await?;
        let nonce = sasl::nonce()?;
        // Java starts SASL if it holds any token at all, even another cluster's, and then needs a way to go without.
        let mut offer = token_auth(Some(sasl::challenge(&nonce)));
        offer.push(SaslAuth { method: SIMPLE.into(), ..Default::default() });
        self.reply(step(SaslState::Negotiate, None, offer)).await?;
        let response: RpcSasl = self.expect(SASL_ID).await?;
        if response.auths.first().is_some_and(|chosen| chosen.method == SIMPLE) {
            return Ok(None);
        }
        let (identifier, proof) = sasl::verify(response.token(), &nonce, password_of)?;
        self.reply(step(SaslState::Success, Some(proof), vec![])).await?;
        Ok(Some(identifier.into()))
    }

    async fn expect<M: Message + Default>(&mut self, call_id: i32) -> Result<M> {
        let mut frame = self.frames.next().await?;
        match frame::take::<RpcRequestHeader>(&mut frame)?.call_id {
            id if id == call_id => frame::take(&mut frame),
            id => Err(Error::io(format!("call {id} came before the connection was set up"))),
        }
    }

    async fn reply(&mut self, step: RpcSasl) -> Result<()> {
        let mut out = Vec::new();
        frame::write_success(&mut out, SASL_ID, &step.encode_to_vec());
        Ok(self.output.write_all(&out).await?)
    }
}

/// The client's end.
impl Link {
    pub(super) async fn open(&mut self, client: &[u8], protocol: &str, credentials: &Credentials) -> Result<()> {
        let token = credentials.rpc_token();
        let mut out = [&MAGIC[..], &[0, if token.is_some() { AUTH_SASL } else { AUTH_NONE }]].concat();
        let mut user = Some(UserInformation { effective_user: Some(credentials.user.clone()), real_user: None });
        if let Some(token) = &token {
            let offer = self.exchange(&mut out, step(SaslState::Negotiate, None, vec![])).await?;
            // HDFS without security waves a client on. A node takes nothing less than proof of the secret.
            if offer.state() != SaslState::Success || credentials.guard().is_some() {
                let refused = |cause| Error::new(ErrorKind::AccessControl, cause);
                let auth = offer.auths.iter().find(|auth| auth.method == "TOKEN");
                let auth = auth.ok_or_else(|| refused("the server takes no tokens"))?;
                let (response, proof) = sasl::respond(auth.challenge(), token)?;
                let verdict = self.exchange(&mut out, step(SaslState::Initiate, Some(response), token_auth(None)));
                if verdict.await?.token != Some(proof) {
                    return Err(refused("the server does not know this token"));
                }
                user = None;
            }
        }
        let context = ConnectionContext { user, protocol: Some(protocol.to_owned()) };
        frame::write_request(&mut out, client, CONTEXT_ID, -1, |out| delimited::write(out, &context));
        Ok(self.output.write_all(&out).await?)
    }

    /// Sends `out` and then `step`, and reads the server's next step.
    async fn exchange(&mut self, out: &mut Vec<u8>, step: RpcSasl) -> Result<RpcSasl> {
        frame::write_request(out, &[], SASL_ID, -1, |out| delimited::write(out, &step));
        self.output.write_all(&std::mem::take(out)).await?;
        Ok(RpcSasl::decode(frame::read_response(self.frames.next().await?)?.1?)?)
    }
}
