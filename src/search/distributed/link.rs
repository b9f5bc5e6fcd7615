//! A TCP connection that never returns an error to timely.
//!
//! A socket error makes timely's threads panic. A link instead records the cause, and ends the stream as on a normal
//! shutdown. It also checksums its frames, and sends heartbeats.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use timely::communication::allocator::zero_copy::stream::Stream;

use super::NodeFailureCause;

const MAX_FRAME_BYTES: usize = 1 << 18;
/// Timely's header is six big-endian words: channel, source, the range of targets, length and sequence number.
const HEADER_BYTES: usize = 48;

/// Appends the length, the CRC-32 and `bytes` to `frame`. An empty frame is a heartbeat.
pub fn write_frame(bytes: &[u8], frame: &mut Vec<u8>) {
    frame.extend((bytes.len() as u32).to_le_bytes());
    frame.extend(crc32fast::hash(bytes).to_le_bytes());
    frame.extend_from_slice(bytes);
}

/// Reads frames, and returns only complete timely messages that are addressed to this node.
pub struct FrameReader<R> {
    source: R,
    rank: u64,
    bytes: Vec<u8>,
    /// The unread range of the complete message in `bytes`.
    ready: std::ops::Range<usize>,
}

impl<R: Read> FrameReader<R> {
    pub fn new(source: R, rank: usize) -> Self {
        Self { source, rank: rank as u64, bytes: Vec::new(), ready: 0..0 }
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, NodeFailureCause> {
        if self.ready.is_empty() {
            self.bytes.drain(..self.ready.end);
            self.ready = 0..0;
            while self.bytes.len() < self.get_message_length()? {
                self.read_frame()?;
            }
            self.ready.end = self.get_message_length()?;
        }
        let length = self.ready.len().min(buffer.len());
        buffer[..length].copy_from_slice(&self.bytes[self.ready.start..][..length]);
        self.ready.start += length;
        Ok(length)
    }

    /// The length of the first buffered message, or `HEADER_BYTES` while its header is incomplete.
    fn get_message_length(&self) -> Result<usize, NodeFailureCause> {
        let Some(header) = self.bytes.first_chunk::<HEADER_BYTES>() else { return Ok(HEADER_BYTES) };
        let (words, _) = header.as_chunks();
        let [target_start, target_end, length] = [2, 3, 4].map(|index| u64::from_be_bytes(words[index]));
        match u32::try_from(length) {
            Ok(0) => Err(NodeFailureCause::Disconnected),
            Ok(length) if (target_start, target_end) == (self.rank, self.rank + 1) => {
                Ok(HEADER_BYTES + length as usize)
            }
            _ => Err(NodeFailureCause::Malformed),
        }
    }

    fn read_frame(&mut self) -> Result<(), NodeFailureCause> {
        let classify_error = |error: io::Error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => NodeFailureCause::Timeout,
            _ => NodeFailureCause::Disconnected,
        };
        let mut header = [[0; 4]; 2];
        self.source.read_exact(header.as_flattened_mut()).map_err(classify_error)?;
        let [length, checksum] = header.map(u32::from_le_bytes);
        let start = self.bytes.len();
        if length as usize > MAX_FRAME_BYTES {
            return Err(NodeFailureCause::Malformed);
        }
        self.bytes.resize(start + length as usize, 0);
        self.source.read_exact(&mut self.bytes[start..]).map_err(classify_error)?;
        if crc32fast::hash(&self.bytes[start..]) == checksum { Ok(()) } else { Err(NodeFailureCause::Malformed) }
    }
}

#[derive(Clone)]
pub struct Link {
    state: Arc<LinkState>,
}

struct LinkState {
    socket: TcpStream,
    reader: Mutex<FrameReader<BufReader<TcpStream>>>,
    /// The frame that is being written.
    write_buffer: Mutex<Vec<u8>>,
    close_cause: OnceLock<NodeFailureCause>,
}

impl Link {
    /// The read timeout of `socket` is the heartbeat timeout.
    pub fn new(socket: TcpStream, local_rank: usize) -> io::Result<Self> {
        let reader = Mutex::new(FrameReader::new(BufReader::new(socket.try_clone()?), local_rank));
        Ok(Self {
            state: Arc::new(LinkState { socket, reader, write_buffer: Mutex::default(), close_cause: OnceLock::new() }),
        })
    }

    /// Why the link has closed. Once it is set, all received data has been passed to timely.
    pub fn get_close_cause(&self) -> Option<NodeFailureCause> {
        self.state.close_cause.get().copied()
    }

    /// Skips the heartbeat while another frame is being written, since that frame serves as one.
    pub fn send_heartbeat(&self) {
        if let Some(mut frame) = self.state.write_buffer.try_lock() {
            self.send_frame(&[], &mut frame);
        }
    }

    /// Unblocks all pending reads and writes.
    pub fn shut_down(&self) {
        _ = self.state.socket.shutdown(Shutdown::Both);
    }

    /// A write error is not returned: reading soon fails too, and the reader reports it.
    fn send_frame(&self, bytes: &[u8], frame: &mut Vec<u8>) {
        frame.clear();
        write_frame(bytes, frame);
        if (&self.state.socket).write_all(frame).is_err() {
            _ = self.state.socket.shutdown(Shutdown::Write);
        }
    }
}

/// The stream that timely uses. Its buffer may have any size, so `closing_header` may be read in parts.
#[derive(Clone)]
pub struct LinkStream {
    pub link: Link,
    closing_header: io::Cursor<[u8; HEADER_BYTES]>,
}

impl From<Link> for LinkStream {
    fn from(link: Link) -> Self {
        Self { link, closing_header: io::Cursor::new([0; _]) }
    }
}

impl Read for LinkStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let LinkState { reader, close_cause, .. } = &*self.link.state;
        if close_cause.get().is_none() {
            match reader.lock().read(buffer) {
                Ok(length) => return Ok(length),
                Err(cause) => _ = close_cause.set(cause),
            }
            if self.link.get_close_cause() != Some(NodeFailureCause::Disconnected) {
                self.link.shut_down();
            }
        }
        self.closing_header.read(buffer)
    }
}

impl Write for LinkStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_FRAME_BYTES)];
        self.link.send_frame(bytes, &mut self.link.state.write_buffer.lock());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for LinkStream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        _ = self.link.state.socket.shutdown(how);
        Ok(())
    }
}
