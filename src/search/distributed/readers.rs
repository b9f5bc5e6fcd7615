//! The parsers of network input, and a valid input for each, for the fuzz tests to mutate.

use std::io::{self, Read, Write};

use super::cursor::{ClusterCursor, NodeStatus, RoundStatus};
use super::handshake::{HandshakeRole, authenticate, exchange_node_info};
use super::join::NodeInfo;
use super::link::{FrameReader, write_frame};
use super::packet::{self, PacketEncoding, PacketHeader, SuccessorPacket};
use super::{NodeStatistics, node};
use crate::engine::successors::BatchEnd;
use crate::search::bfs::LocalPredecessor;
use crate::search::options::Secret;
use crate::support::cancellation::CancelReason;
use crate::{Checker, Source};

const ENCODINGS: [PacketEncoding; 4] =
    [PacketEncoding::Portable, PacketEncoding::Packed(1), PacketEncoding::Packed(2), PacketEncoding::Delta(5)];

#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum WireReader {
    Authentication,
    NodeInfo,
    Frames,
    /// Timely's messages, in frames with valid checksums.
    TimelyMessages,
    RoundMessage,
}

/// A mock stream that yields `bytes`, and discards writes.
struct MockStream<'b> {
    bytes: &'b [u8],
}

impl Read for MockStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

impl Write for MockStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WireReader {
    pub fn make_valid_input(self) -> Vec<u8> {
        match self {
            Self::Authentication => [&b"bir:call"[..], &[7; 64]].concat(),
            Self::NodeInfo => {
                let json = serde_json::to_vec(&make_node_info(1)).expect("node information is serializable");
                [&(json.len() as u32).to_le_bytes()[..], &json].concat()
            }
            Self::Frames => encode_frames(&Self::TimelyMessages.make_valid_input()),
            Self::TimelyMessages => {
                let make_message =
                    |length: u64| [[3, 1, 0, 1, length, 0].map(u64::to_be_bytes).concat(), vec![9; length as usize]];
                [8, 100, 24].map(make_message).concat().concat()
            }
            Self::RoundMessage => make_round_message(),
        }
    }

    /// Whether the parser accepts `bytes` as valid.
    pub fn accepts_input(self, bytes: &[u8]) -> bool {
        match self {
            Self::Authentication => {
                let secret = Secret::new("secret").expect("the secret is not empty");
                [HandshakeRole::Client, HandshakeRole::Server]
                    .into_iter()
                    .any(|role| authenticate(&mut MockStream { bytes }, &secret, role).is_ok())
            }
            Self::NodeInfo => exchange_node_info(&mut MockStream { bytes }, &make_node_info(0), HandshakeRole::Server)
                .is_ok_and(|peer_info| make_node_info(0).find_mismatch(&peer_info).is_none()),
            Self::Frames => {
                let mut reader = FrameReader::new(bytes, 0);
                let mut buffer = [0; 40];
                let chunks =
                    std::iter::from_fn(|| reader.read(&mut buffer).ok().map(|length| buffer[..length].to_vec()));
                chunks.flatten().eq(Self::TimelyMessages.make_valid_input())
            }
            Self::TimelyMessages => Self::Frames.accepts_input(&encode_frames(bytes)),
            Self::RoundMessage => parse_round_message(bytes).is_some(),
        }
    }
}

fn make_node_info(rank: usize) -> NodeInfo {
    let checker = Checker::new(Source::new("m.bir", "system S {\n const C { N = 1; } }")).define("C.N", "2");
    NodeInfo { rank, node_count: 2, identity: checker.build_identity().expect("the checker has no plugins to load") }
}

fn encode_frames(bytes: &[u8]) -> Vec<u8> {
    let mut frames = Vec::new();
    bytes.chunks(70).flat_map(|part| [part, &[]]).for_each(|part| write_frame(part, &mut frames));
    frames
}

/// A message with one packet of each encoding.
fn make_round_message() -> Vec<u8> {
    let mut message = Vec::new();
    let level = ClusterCursor::new(0).get_level_status();
    let statistics = NodeStatistics::default();
    let batch_end = Some((3, BatchEnd::Adapt));
    let stop = Some(CancelReason::Memory(1 << 30));
    packet::write_value(
        &NodeStatus {
            batch_end,
            stop,
            is_save_due: true,
            has_violation: true,
            requested_chunk_count: 16,
            statistics,
            frontier_size: 5,
            level,
            value_counts: vec![4],
        },
        &mut message,
    );
    for (chunk, encoding) in (0..).zip(ENCODINGS) {
        let mut packet = SuccessorPacket::default();
        let mut packet_bytes = Vec::new();
        for state in 0..6 {
            packet.predecessors.push(LocalPredecessor { parent: state / 2, successor: 50 * state });
            let words = [1 << (10 * state), 7, 0, (state / 3).into(), 1];
            match encoding {
                PacketEncoding::Portable => packet.bytes.push(state as u8),
                PacketEncoding::Packed(width) => packet.words.extend(&words[..width]),
                PacketEncoding::Delta(_) => packet.push_delta(&words),
            }
        }
        packet.write(&mut packet_bytes);
        packet::write_packet(PacketHeader { chunk, first_parent: 1 }, &packet_bytes, &mut message);
    }
    message
}

fn parse_round_message(message: &[u8]) -> Option<()> {
    let mut received_packets = Vec::new();
    let mut packet = SuccessorPacket::default();
    let status = node::parse_message(1, message, 1, &mut received_packets).ok()?;
    ClusterCursor::new(0).advance(
        &RoundStatus::new(vec![status.clone(), status.clone()]),
        status.requested_chunk_count,
        NodeStatistics::default(),
    );
    for (received, encoding) in received_packets.iter().zip(ENCODINGS) {
        packet.read(encoding, 100, received.bytes).ok()?;
        if let PacketEncoding::Delta(width) = encoding {
            let mut word_count = 0;
            packet
                .decode_deltas(width, |states| {
                    word_count += states.len();
                    Ok::<_, ()>(())
                })
                .ok()?;
            assert_eq!(word_count, width * packet.state_count);
        }
    }
    Some(())
}
