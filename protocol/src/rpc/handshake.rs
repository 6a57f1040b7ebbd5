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

/// Both directions of a connection.
pub(super) struct Link {
    pub(super) frames: Frames<OwnedReadHalf>,
    pub(super) output: OwnedWriteHalf,
}

/// Who is at the other end, for as long as the connection lasts.
pub(super) struct Identity {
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
        peer: Result<Peer>,
        tokens: Option<&dyn TokenAuthority>,
    ) -> Result<Identity> {
        let token = match preamble {
            [magic @ .., _, AUTH_NONE] if magic == MAGIC => None,
            [magic @ .., _, AUTH_SASL] if magic == MAGIC => self.challenge(tokens).await?,
            _ => return Err(Error::io("this is not version 9 of Hadoop RPC")),
        };
        let context: ConnectionContext = self.expect(CONTEXT_ID).await?;
        let caller = match token {
            Some(_) => Arc::default(),
            None => peer?.caller(context.user.and_then(|user| user.effective_user).as_deref())?,
        };
        Ok(Identity { caller, token })
    }

    /// The identifier of the token that the client proves it holds. A service without tokens waves the client on.
    async fn challenge(&mut self, tokens: Option<&dyn TokenAuthority>) -> Result<Option<Bytes>> {
        self.expect::<RpcSasl>(SASL_ID).await?;
        let Some(tokens) = tokens else {
            self.reply(step(SaslState::Success, None, vec![])).await?;
            return Ok(None);
        };
        let nonce = sasl::nonce()?;
        self.reply(step(SaslState::Negotiate, None, token_auth(Some(sasl::challenge(&nonce))))).await?;
        let response: RpcSasl = self.expect(SASL_ID).await?;
        let (identifier, proof) = sasl::verify(response.token(), &nonce, |identifier| tokens.password(identifier))?;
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
        let token = credentials.token.as_ref().filter(|token| !token.identifier.is_empty());
        let mut out = [&MAGIC[..], &[0, if token.is_some() { AUTH_SASL } else { AUTH_NONE }]].concat();
        let mut user = Some(UserInformation { effective_user: Some(credentials.user.clone()), real_user: None });
        if let Some(token) = token {
            let offer = self.exchange(&mut out, step(SaslState::Negotiate, None, vec![])).await?;
            if offer.state() != SaslState::Success {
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
