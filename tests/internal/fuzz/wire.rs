//! Fuzzes the decoders of cluster messages.

use bircheck::search::WireReader;
use fastrand::Rng;
use strum::VariantArray;

use crate::tests::fuzz::runner;

/// A decoder, its input bytes, and a hex dump for the file that is written on failure.
#[derive(Clone)]
struct Input {
    reader: WireReader,
    bytes: Vec<u8>,
    text: String,
}

impl AsRef<str> for Input {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

fn mutate_bytes(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let range = start..bytes.len().min(start + rng.usize(..12));
        let replacement = match rng.u8(..6) {
            0 => Vec::new(),
            1 => bytes[range.clone()].repeat(rng.usize(..40)),
            2 => [vec![0xff; rng.usize(..10)], vec![rng.u8(..2)]].concat(),
            3 => range.clone().map(|_| rng.u8(..)).collect(),
            _ => range.clone().map(|index| bytes[index] ^ u8::from(index == start) << rng.u8(..8)).collect(),
        };
        bytes.splice(range, replacement);
    }
    bytes
}

#[test]
fn mutated_cluster_messages_never_crash_the_decoder() {
    let samples = Vec::from_iter(WireReader::VARIANTS.iter().map(|&reader| (reader, reader.make_valid_input())));
    // Every sample is accepted except the authentication proof, which must not be replayable.
    assert!(
        samples
            .iter()
            .all(|(reader, sample)| reader.accepts_input(sample) != matches!(reader, WireReader::Authentication))
    );
    let generate = move |rng: &mut Rng| {
        let (reader, sample) = samples[rng.usize(..samples.len())].clone();
        let bytes = mutate_bytes(rng, sample);
        let text = format!("{reader:?} {bytes:02x?}");
        Input { reader, bytes, text }
    };
    runner::run_fuzzer("cluster", 2_000, generate, |_, Input { reader, bytes, .. }| {
        let is_accepted = reader.accepts_input(bytes);
        assert!(!(is_accepted && matches!(reader, WireReader::Authentication)));
        is_accepted
    });
}
