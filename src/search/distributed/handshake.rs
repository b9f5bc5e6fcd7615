//! The handshake: each node proves that it knows the secret, and then sends its node information.
//!
//! Before authentication, only fixed-length messages are read, and only a random nonce is disclosed.

use std::io::{self, Read, Write};

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use crate::search::options::Secret;

type Magic = [u8; 8];
type Nonce = [u8; 32];
type AuthenticationTag = [u8; 32];

impl Secret {
    /// The MAC covers `role` and both `nonces`, which prevents reflection and replay attacks.
    fn sign(&self, role: HandshakeRole, nonces: &[Nonce; 2]) -> Hmac<Sha256> {
        let signer = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        signer.chain_update(role.get_magic()).chain_update(nonces.as_flattened())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandshakeRole {
    Client,
    Server,
}

impl HandshakeRole {
    fn get_magic(self) -> Magic {
        if self == Self::Client { *b"bir:call" } else { *b"bir:here" }
    }

    fn get_peer_role(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum HandshakeError {
    /// The peer disconnected, or uses another protocol.
    ProtocolError,
    SecretMismatch,
}

impl From<io::Error> for HandshakeError {
    fn from(_: io::Error) -> Self {
        Self::ProtocolError
    }
}

fn read_array<const N: usize>(stream: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

/// The client authenticates first, so an unauthenticated client gets no tag for an offline attack on the secret.
pub fn authenticate(
    stream: &mut (impl Read + Write),
    secret: &Secret,
    role: HandshakeRole,
) -> Result<(), HandshakeError> {
    let mut local_nonce = Nonce::default();
    getrandom::fill(&mut local_nonce).expect("the system has random numbers");
    stream.write_all(&[&role.get_magic()[..], &local_nonce].concat())?;
    if read_array(stream)? != role.get_peer_role().get_magic() {
        return Err(HandshakeError::ProtocolError);
    }
    let nonces = if role == HandshakeRole::Client {
        [local_nonce, read_array(stream)?]
    } else {
        [read_array(stream)?, local_nonce]
    };
    let local_tag: AuthenticationTag = secret.sign(role, &nonces).finalize().into_bytes().into();
    if role == HandshakeRole::Client {
        stream.write_all(&local_tag)?;
    }
    let peer_tag: AuthenticationTag = read_array(stream)?;
    let is_authenticated = secret.sign(role.get_peer_role(), &nonces).verify_slice(&peer_tag).is_ok();
    if role == HandshakeRole::Server {
        stream.write_all(&if is_authenticated { local_tag } else { AuthenticationTag::default() })?;
    }
    if is_authenticated { Ok(()) } else { Err(HandshakeError::SecretMismatch) }
}

/// The format is JSON, so that any two versions can detect that they differ.
pub fn exchange_node_info<Info: Serialize + DeserializeOwned>(
    stream: &mut (impl Read + Write),
    local_info: &Info,
    role: HandshakeRole,
) -> Result<Info, HandshakeError> {
    let json = serde_json::to_vec(local_info).expect("node information is serializable");
    let message = [&(json.len() as u32).to_le_bytes()[..], &json].concat();
    // The client writes first and the server second, since the data may exceed the socket buffer.
    if role == HandshakeRole::Client {
        stream.write_all(&message)?;
    }
    let length = u32::from_le_bytes(read_array(stream)?);
    let mut peer_info = Vec::new();
    stream.take(length.into()).read_to_end(&mut peer_info)?;
    if role == HandshakeRole::Server {
        stream.write_all(&message)?;
    }
    serde_json::from_slice(&peer_info).map_err(|_| HandshakeError::ProtocolError)
}
