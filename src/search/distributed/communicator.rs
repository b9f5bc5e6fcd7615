//! The timely dataflow that carries messages between the nodes.
//!
//! Nodes run in lockstep: in an exchange, each sends one message to every other, and waits for one from each. So no
//! node is more than one message ahead of another. Counting messages also ends an exchange after one network hop, where
//! waiting for a timestamp's frontier would take two.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Concat, Operator};
use timely::worker::Worker;

use super::checkpoints::CheckpointId;
use super::link::{Link, LinkStream};
use super::{LostNode, NodeFailureCause};
use crate::support::cancellation::CancellationToken;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);
/// Most messages arrive in less time than it takes to wake a thread.
const SPIN_DURATION: Duration = Duration::from_micros(300);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Time for the other nodes to receive the report of a lost node.
const FAILURE_LINGER_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
struct Envelope {
    from: usize,
    to: usize,
    payload: Payload,
}

/// An error is the sender's last message: it disconnects because it has lost that node.
type Payload = Result<Message, LostNode>;

#[serde_with::serde_as]
#[derive(Clone, Serialize, Deserialize)]
struct Message(#[serde_as(as = "serde_with::Bytes")] Vec<u8>);

type Input = InputHandle<u64, CapacityContainerBuilder<Vec<Envelope>>>;

pub struct Communicator {
    pub rank: usize,
    /// The total size of the messages sent since the start.
    pub bytes_sent: u64,
    /// The id of the latest checkpoint that the nodes have resumed, or begun to save.
    pub checkpoint_id: Option<CheckpointId>,
    pub waits_after_cancellation: bool,
    worker: Worker,
    input: Input,
    /// Holds a timestamp before that of all messages, so that timely sends no progress updates.
    _idle_input: Input,
    /// The received payloads, indexed by the sender's rank.
    inboxes: Rc<RefCell<Vec<VecDeque<Payload>>>>,
    links: Vec<Option<Link>>,
    timeout: Duration,
    /// Mirrors the cancellation token. The heartbeat thread updates it.
    is_cancelled: Arc<AtomicBool>,
    lost_node: Option<LostNode>,
}

thread_local! {
    /// Timely's worker is bound to its thread, so it cannot be part of a `SearchContext`, which threads share.
    static COMMUNICATOR: RefCell<Option<Communicator>> = const { RefCell::new(None) };
}

/// Panics outside [`run_connected`].
pub fn with_communicator<T>(operation: impl FnOnce(&mut Communicator) -> T) -> T {
    COMMUNICATOR
        .with_borrow_mut(|communicator| operation(communicator.as_mut().expect("this thread has joined a cluster")))
}

/// Starts the dataflow, runs `operation`, and disconnects from the other nodes.
pub fn run_connected<T>(
    streams: Vec<Option<TcpStream>>,
    timeout: Duration,
    cancellation: &CancellationToken,
    operation: impl FnOnce() -> T,
) -> io::Result<T> {
    let rank = streams.iter().position(Option::is_none).expect("a node has no stream to itself");
    let create_link = |stream: Option<TcpStream>| stream.map(|stream| Link::new(stream, rank)).transpose();
    let links: Vec<_> = streams.into_iter().map(create_link).collect::<io::Result<_>>()?;
    let link_streams = links.iter().map(|link| link.clone().map(LinkStream::from)).collect();
    let hooks = Hooks::default();
    let process_builder = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, threads) = initialize_networking_from_sockets(process_builder, link_streams, rank, 1, hooks)?;
    let worker = Worker::new(WorkerConfig::default(), Allocator::Tcp(builders.remove(0).build()), None);
    let result = thread::scope(|scope| {
        let (linger_sender, linger_receiver) = channel();
        let communicator = Communicator::new(worker, links.clone(), timeout);
        let links = &links[..];
        let is_cancelled = communicator.is_cancelled.clone();
        scope.spawn(move || {
            send_heartbeats(links, &linger_receiver, || {
                is_cancelled.store(cancellation.is_cancelled(), Ordering::Relaxed)
            })
        });
        COMMUNICATOR.set(Some(communicator));
        // Dropped during a panic, timely's queues would make its own threads panic too.
        let result = catch_unwind(AssertUnwindSafe(operation));
        let communicator = COMMUNICATOR.take().expect("the communicator was set above");
        _ = linger_sender.send(if communicator.lost_node.is_some() { FAILURE_LINGER_TIMEOUT } else { timeout });
        communicator.disconnect();
        drop(threads);
        result
    });
    Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Sends heartbeats until `linger_receiver` receives the linger duration. Shuts the links down when that has elapsed,
/// or when the other nodes have disconnected.
fn send_heartbeats(links: &[Option<Link>], linger_receiver: &Receiver<Duration>, on_heartbeat: impl Fn()) {
    loop {
        on_heartbeat();
        match linger_receiver.recv_timeout(HEARTBEAT_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => links.iter().flatten().for_each(Link::send_heartbeat),
            linger => {
                _ = linger_receiver.recv_timeout(linger.unwrap_or_default());
                links.iter().flatten().for_each(Link::shut_down);
                return;
            }
        }
    }
}

impl Communicator {
    fn new(mut worker: Worker, links: Vec<Option<Link>>, timeout: Duration) -> Self {
        let mut input = Input::new();
        let mut idle_input = Input::new();
        let inboxes = Rc::new(RefCell::new(vec![VecDeque::new(); links.len()]));
        worker.dataflow::<u64, _, _>(|scope| {
            let inboxes = inboxes.clone();
            let route_by_recipient = Exchange::new(|envelope: &Envelope| envelope.to as u64);
            input.to_stream(scope).concat(idle_input.to_stream(scope)).sink(
                route_by_recipient,
                "inboxes",
                move |(incoming, _)| {
                    incoming.for_each(|_, envelopes: &mut Vec<Envelope>| {
                        envelopes
                            .drain(..)
                            .for_each(|envelope| inboxes.borrow_mut()[envelope.from].push_back(envelope.payload));
                    });
                },
            );
        });
        input.advance_to(1);
        Self {
            _idle_input: idle_input,
            rank: worker.index(),
            bytes_sent: 0,
            checkpoint_id: None,
            waits_after_cancellation: false,
            worker,
            input,
            inboxes,
            links,
            timeout,
            is_cancelled: Arc::default(),
            lost_node: None,
        }
    }

    pub fn node_count(&self) -> usize {
        self.links.len()
    }

    /// Sends `messages[rank]` to each rank, and returns the message from each. Always fails once a node is lost.
    pub fn all_to_all(&mut self, mut messages: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, LostNode> {
        if let Some(lost_node) = self.lost_node {
            return Err(lost_node);
        }
        let peers = (0..self.node_count()).filter({
            let rank = self.rank;
            move |&peer| peer != rank
        });
        for to in peers.clone() {
            self.bytes_sent += messages[to].len() as u64;
            self.input.send(Envelope { from: self.rank, to, payload: Ok(Message(std::mem::take(&mut messages[to]))) });
        }
        self.flush_messages();
        for from in peers {
            let Message(bytes) = self.receive_message(from).map_err(|lost_node| self.record_lost_node(lost_node))?;
            messages[from] = bytes;
        }
        Ok(messages)
    }

    /// Every node's value, by rank.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&mut self, local_value: &T) -> Result<Vec<T>, LostNode> {
        let messages = self.all_to_all(vec![
            postcard::to_stdvec(local_value).expect("the value is serializable");
            self.node_count()
        ])?;
        let decode_message = |(rank, message): (usize, &Vec<u8>)| {
            postcard::from_bytes(message).map_err(|_| self.record_malformed_message(rank))
        };
        messages.iter().enumerate().map(decode_message).collect()
    }

    /// Returns the `local_value` of `root_rank` on every node.
    pub fn broadcast<T: Serialize + DeserializeOwned>(
        &mut self,
        root_rank: usize,
        local_value: Option<T>,
    ) -> Result<T, LostNode> {
        self.all_gather(&local_value)?.swap_remove(root_rank).ok_or_else(|| self.record_malformed_message(root_rank))
    }

    /// Marks `rank` as lost because it sent a malformed message.
    pub fn record_malformed_message(&mut self, rank: usize) -> LostNode {
        self.record_lost_node(LostNode { rank, cause: NodeFailureCause::Malformed })
    }

    fn record_lost_node(&mut self, lost_node: LostNode) -> LostNode {
        *self.lost_node.get_or_insert(lost_node)
    }

    fn flush_messages(&mut self) {
        self.input.flush();
        self.worker.step();
    }

    fn receive_message(&mut self, from: usize) -> Result<Message, LostNode> {
        let start_time = Instant::now();
        let mut cancellation_time = None;
        loop {
            let close_cause = self.links[from].as_ref().and_then(Link::get_close_cause);
            self.worker.step();
            if let Some(payload) = self.inboxes.borrow_mut()[from].pop_front() {
                return payload;
            }
            // A peer that sends only heartbeats, for example because a plugin hangs, must not block cancellation.
            let is_overdue = !self.waits_after_cancellation
                && self.is_cancelled.load(Ordering::Relaxed)
                && cancellation_time.get_or_insert_with(Instant::now).elapsed() > self.timeout;
            if let Some(cause) = close_cause.or(is_overdue.then_some(NodeFailureCause::Timeout)) {
                return Err(LostNode { rank: from, cause });
            }
            if start_time.elapsed() < SPIN_DURATION { thread::yield_now() } else { thread::park_timeout(POLL_INTERVAL) }
        }
    }

    fn disconnect(mut self) {
        if let Some(lost_node) = self.lost_node {
            (0..self.node_count())
                .for_each(|to| self.input.send(Envelope { from: self.rank, to, payload: Err(lost_node) }));
            self.flush_messages();
        }
        self.worker.installed_dataflows().into_iter().for_each(|dataflow| self.worker.drop_dataflow(dataflow));
    }
}
