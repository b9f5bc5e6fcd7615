//! Connects all pairs of nodes. Each node connects to the lower ranks, and accepts connections from the higher ones.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::handshake::{HandshakeError, HandshakeRole, authenticate, exchange_node_info};
use super::{Cluster, JoinError, LostNode, NodeFailureCause};
use crate::frontend::diagnostic::Diagnostic;
use crate::search::Identity;
use crate::support::cancellation::CancellationToken;

/// Above this many unauthenticated connections, the oldest is closed.
const MAX_UNAUTHENTICATED: usize = 128;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeInfo {
    pub rank: usize,
    pub node_count: usize,
    pub identity: Identity,
}

/// Shared by the handshake threads. The client threads exit once it is dropped.
struct HandshakeState {
    cluster: Cluster,
    node_info: NodeInfo,
    /// By connection id, which increases in order of acceptance.
    unauthenticated: Mutex<BTreeMap<u64, TcpStream>>,
    /// The latest client that failed authentication.
    rejected_peer: Mutex<Option<IpAddr>>,
    connection_sender: Sender<Result<(NodeInfo, TcpStream), Diagnostic>>,
}

/// Returns a connection for each rank, with `None` at this node's rank.
pub(super) fn join_cluster(
    cluster: &Cluster,
    identity: Identity,
    cancellation: &CancellationToken,
) -> Result<Vec<Option<TcpStream>>, JoinError> {
    let rank = cluster.rank;
    let node_count = cluster.addresses.len();
    let start_time = Instant::now();
    let listener = bind_listener(cluster).map_err(JoinError::Rejected)?;
    let (connection_sender, connection_receiver) = channel();
    let node_info = NodeInfo { rank, node_count, identity };
    let handshake_state = Arc::new(HandshakeState {
        cluster: cluster.clone(),
        node_info,
        unauthenticated: Mutex::default(),
        rejected_peer: Mutex::default(),
        connection_sender,
    });
    for lower_rank in 0..rank {
        let handshake_state = Arc::downgrade(&handshake_state);
        thread::spawn(move || connect_with_retry(&handshake_state, lower_rank));
    }
    let mut streams: Vec<Option<TcpStream>> = (0..node_count).map(|_| None).collect();
    let mut connection_ids = 0..;
    let mut mismatch_error = None;
    let result = loop {
        let Some(missing_rank) = (0..node_count).find(|&peer_rank| peer_rank != rank && streams[peer_rank].is_none())
        else {
            break Ok(streams);
        };
        if cancellation.is_cancelled() {
            break Err(JoinError::Cancelled);
        }
        if start_time.elapsed() > cluster.timeout {
            break Err(JoinError::NodeLost(LostNode {
                rank: missing_rank,
                cause: diagnose_join_failure(&handshake_state, &listener, missing_rank),
            }));
        }
        let incoming = listener.incoming().map_while(Result::ok).take(MAX_UNAUTHENTICATED / 2);
        incoming
            .zip(&mut connection_ids)
            .for_each(|(stream, connection_id)| _ = spawn_server_handshake(&handshake_state, stream, connection_id));
        match connection_receiver.recv_timeout(POLL_INTERVAL) {
            Ok(Ok((node_info, stream))) => {
                // Keep accepting peers after a mismatch, so that they can report it too.
                mismatch_error = mismatch_error.or(handshake_state.node_info.find_mismatch(&node_info));
                match streams
                    .get_mut(node_info.rank)
                    .filter(|_| node_info.node_count == node_count && node_info.rank != rank)
                {
                    Some(slot) => _ = slot.get_or_insert(stream),
                    None => break Err(JoinError::Cancelled),
                }
            }
            Ok(Err(error)) => break Err(JoinError::Rejected(error)),
            Err(_) => {}
        }
    };
    handshake_state.unauthenticated.lock().values().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    mismatch_error.map_or(result, |error| Err(JoinError::Rejected(error)))
}

/// The likely reason why `missing_rank` has not joined.
fn diagnose_join_failure(
    handshake_state: &HandshakeState,
    listener: &TcpListener,
    missing_rank: usize,
) -> NodeFailureCause {
    let Cluster { addresses, rank, .. } = &handshake_state.cluster;
    // Only a higher rank connects to this node.
    if missing_rank < *rank {
        return NodeFailureCause::JoinTimeout;
    }
    if let Some(peer) = *handshake_state.rejected_peer.lock() {
        return NodeFailureCause::SecretMismatch(peer);
    }
    let is_explicit_loopback = |address: &str| {
        address.starts_with("localhost:")
            || address.parse::<SocketAddr>().is_ok_and(|socket_address| socket_address.ip().is_loopback())
    };
    let is_local_cluster = is_explicit_loopback(&addresses[*rank]) && is_explicit_loopback(&addresses[missing_rank]);
    match listener.local_addr() {
        Ok(address) if address.ip().is_loopback() && !is_local_cluster => {
            NodeFailureCause::LoopbackListener(address.ip())
        }
        _ => NodeFailureCause::JoinTimeout,
    }
}

fn bind_listener(cluster: &Cluster) -> Result<TcpListener, Diagnostic> {
    let rank = cluster.rank;
    let node_count = cluster.addresses.len();
    let address = cluster.addresses.get(rank).ok_or_else(|| {
        Diagnostic::error("usage", format!("there is no rank {rank} among {node_count} nodes"))
            .with_help("ranks count from 0")
    })?;
    let listener = cluster.listener.lock().take().map_or_else(|| TcpListener::bind(address), Ok);
    listener.and_then(|listener| listener.set_nonblocking(true).map(|()| listener)).map_err(|error| {
        Diagnostic::error("cannot-listen", format!("rank {rank} cannot listen on `{address}`: {error}"))
            .with_help("the address at this node's rank in the list must be its own, with a free port")
    })
}

fn configure_socket(stream: &TcpStream, cluster: &Cluster) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(cluster.timeout))
}

/// Each connection gets a thread, so that an unresponsive client blocks no other.
fn spawn_server_handshake(
    handshake_state: &Arc<HandshakeState>,
    mut stream: TcpStream,
    connection_id: u64,
) -> io::Result<()> {
    configure_socket(&stream, &handshake_state.cluster)?;
    let peer = stream.peer_addr()?.ip();
    let mut unauthenticated = handshake_state.unauthenticated.lock();
    if unauthenticated.len() == MAX_UNAUTHENTICATED {
        let (_, oldest) = unauthenticated.pop_first().expect("the map is full");
        _ = oldest.shutdown(Shutdown::Both);
    }
    unauthenticated.insert(connection_id, stream.try_clone()?);
    let handshake_state = handshake_state.clone();
    let run_handshake = move || {
        let authentication = authenticate(&mut stream, &handshake_state.cluster.secret, HandshakeRole::Server);
        if authentication == Err(HandshakeError::SecretMismatch) {
            *handshake_state.rejected_peer.lock() = Some(peer);
        }
        if handshake_state.unauthenticated.lock().remove(&connection_id).is_some()
            && let Ok(node_info) = authentication
                .and_then(|()| exchange_node_info(&mut stream, &handshake_state.node_info, HandshakeRole::Server))
        {
            _ = handshake_state.connection_sender.send(Ok((node_info, stream)));
        }
    };
    thread::Builder::new().spawn(run_handshake).map(drop)
}

/// Retries with exponential backoff until `rank` responds, or `handshake_state` is dropped.
fn connect_with_retry(handshake_state: &Weak<HandshakeState>, rank: usize) {
    let mut retry_delay = POLL_INTERVAL;
    while let Some(handshake_state) = handshake_state.upgrade() {
        let address = &handshake_state.cluster.addresses[rank];
        let connection = match connect_to_peer(&handshake_state, address) {
            Ok((node_info, _)) if node_info.rank != rank => Err(make_mismatch_error(format!(
                "rank {rank} should be at `{address}`, but that is rank {}",
                node_info.rank
            ))),
            Ok(connection) => Ok(connection),
            Err(HandshakeError::SecretMismatch) => {
                let error =
                    Diagnostic::error("cluster-secret", format!("rank {rank} at `{address}` has another secret"));
                Err(error.with_help("set BIR_CLUSTER_SECRET to the same value on every node"))
            }
            Err(HandshakeError::ProtocolError) => {
                drop(handshake_state);
                thread::sleep(retry_delay);
                retry_delay = (2 * retry_delay).min(MAX_RETRY_DELAY);
                continue;
            }
        };
        _ = handshake_state.connection_sender.send(connection);
        return;
    }
}

fn connect_to_peer(
    HandshakeState { cluster, node_info, .. }: &HandshakeState,
    address: &str,
) -> Result<(NodeInfo, TcpStream), HandshakeError> {
    let try_connect = |address| TcpStream::connect_timeout(&address, cluster.timeout / 4).ok();
    let mut stream = address.to_socket_addrs()?.find_map(try_connect).ok_or(HandshakeError::ProtocolError)?;
    configure_socket(&stream, cluster)?;
    authenticate(&mut stream, &cluster.secret, HandshakeRole::Client)?;
    Ok((exchange_node_info(&mut stream, node_info, HandshakeRole::Client)?, stream))
}

impl NodeInfo {
    pub fn find_mismatch(&self, other: &Self) -> Option<Diagnostic> {
        let rank = self.rank;
        let peer_rank = other.rank;
        if other.node_count != self.node_count {
            return Some(make_mismatch_error(format!(
                "rank {rank} lists {} nodes, but rank {peer_rank} lists {}",
                self.node_count, other.node_count
            )));
        }
        if peer_rank == rank || peer_rank >= self.node_count {
            return Some(make_mismatch_error(format!("another node says that it is rank {peer_rank}")));
        }
        let difference = self.identity.describe_difference(&other.identity)?;
        Some(make_mismatch_error(format!("rank {peer_rank} was started with {difference}")))
    }
}

fn make_mismatch_error(message: String) -> Diagnostic {
    Diagnostic::error("cluster-mismatch", message)
        .with_help("run the same `bir` with the same model and options on every node, and change only `--rank`")
}
