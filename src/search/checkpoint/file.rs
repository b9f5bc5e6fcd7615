//! Files of checksummed records, each of which atomically replaces its predecessor.
//!
//! The framing is a released format, and is the same in every version.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{CheckpointError, TRUNCATED};
use super::schema::VERSION;
use crate::frontend::diagnostic::Diagnostic;
use crate::state::portable::DecodeError;

pub const MAGIC: &[u8; 15] = b"bir-checkpoint\n";
const BUFFER_BYTES: usize = 1 << 18;

/// Creates `path` and its missing parents, accessible only to their owner.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io::Error::other("it is not a directory"),
        _ => error,
    })
}

/// Options that create a file readable only by its owner, since a checkpoint contains the model's text.
fn create_private_open_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// A locked directory for saving checkpoints.
pub struct CheckpointDirectory {
    path: PathBuf,
    /// The operating system releases the lock however the process ends.
    _lock: File,
}

impl CheckpointDirectory {
    /// Creates the directory if it is missing. Only one process at a time can hold the lock `lock_name` in it.
    pub fn lock(path: &Path, lock_name: &str) -> Result<Self, Diagnostic> {
        let try_lock = || {
            create_private_directory(path)?;
            let lock =
                create_private_open_options().create(true).append(true).open(path.join(format!("{lock_name}.lock")))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => Err(io::Error::other("another search is saving there")),
                // Some network file systems have no locks.
                Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Unsupported => Err(error),
                _ => Ok(Self { path: path.into(), _lock: lock }),
            }
        };
        try_lock().map_err(|error| {
            Diagnostic::error("checkpoint-folder", format!("cannot save checkpoints in `{}`: {error}", path.display()))
                .with_help("name another directory with `--checkpoint`")
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file `name` with what `write_records` writes. An error or a kill leaves the old file intact.
    pub fn save_file(&self, name: &str, write_records: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<()> {
        // The name is fixed, so that repeated kills leave at most one temporary file.
        let temporary_path = self.path.join(format!("{name}.draft"));
        let write_file = || {
            _ = fs::remove_file(&temporary_path);
            let file = create_private_open_options().create_new(true).open(&temporary_path)?;
            let mut writer = Writer { output: BufWriter::with_capacity(BUFFER_BYTES, file), checksum: Hasher::new() };
            writer.output.write_all(MAGIC)?;
            writer.output.write_all(&VERSION.to_le_bytes())?;
            write_records(&mut writer)?;
            writer.output.into_inner()?.sync_all()?;
            fs::rename(&temporary_path, self.path.join(name))?;
            if cfg!(unix) { File::open(&self.path)?.sync_all() } else { Ok(()) }
        };
        write_file().inspect_err(|_| _ = fs::remove_file(&temporary_path))
    }
}

/// A record is its length, its bytes, and the checksum of all lengths and bytes so far. A list is a sequence of
/// non-empty records, terminated by an empty one.
pub struct Writer {
    output: BufWriter<File>,
    checksum: Hasher,
}

impl Writer {
    pub fn write_record(&mut self, bytes: &[u8]) -> io::Result<()> {
        for part in [&(bytes.len() as u64).to_le_bytes(), bytes] {
            self.checksum.update(part);
            self.output.write_all(part)?;
        }
        self.output.write_all(&self.checksum.clone().finalize().to_le_bytes())
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write_record(&serde_json::to_vec(value)?)
    }

    /// Appends to a list of words.
    pub fn append_words(&mut self, words: &[u64]) -> io::Result<()> {
        if words.is_empty() {
            return Ok(());
        }
        self.write_record(bytemuck::cast_slice(&words.iter().map(|word| word.to_le()).collect::<Vec<_>>()))
    }

    pub fn end_list(&mut self) -> io::Result<()> {
        self.write_record(&[])
    }

    /// Writes a list of items in postcard's encoding, many to a record.
    pub fn write_list(&mut self, items: impl Iterator<Item: Serialize>) -> io::Result<()> {
        let mut record = Vec::new();
        for item in items {
            record = postcard::to_extend(&item, record).map_err(io::Error::other)?;
            if record.len() >= BUFFER_BYTES {
                self.write_record(&std::mem::take(&mut record))?;
            }
        }
        if !record.is_empty() {
            self.write_record(&record)?;
        }
        self.end_list()
    }
}

/// Returns a record only after verifying its checksum.
pub struct Reader {
    input: io::Take<BufReader<File>>,
    version: u32,
    checksum: Hasher,
    record: Vec<u8>,
}

/// A position between two records.
pub struct ReaderPosition {
    remaining_bytes: u64,
    checksum: Hasher,
}

impl Reader {
    pub fn open(directory: &Path, name: &str) -> Result<Self, CheckpointError> {
        let path = directory.join(name);
        // Opening a named pipe would block.
        DecodeError::ensure(fs::metadata(&path)?.is_file(), "it is not a regular file")?;
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let input = BufReader::with_capacity(BUFFER_BYTES, file).take(length);
        let mut reader = Self { input, version: 0, checksum: Hasher::new(), record: Vec::new() };
        DecodeError::ensure(reader.read_array()? == *MAGIC, "it lacks the checkpoint signature")?;
        reader.version = u32::from_le_bytes(reader.read_array()?);
        match reader.version {
            1..=VERSION => Ok(reader),
            version => Err(CheckpointError::UnsupportedVersion(version)),
        }
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    /// An upper bound for the number of items in the rest of the file.
    pub fn remaining_bytes(&self) -> u64 {
        self.input.limit()
    }

    pub fn get_position(&self) -> ReaderPosition {
        ReaderPosition { remaining_bytes: self.remaining_bytes(), checksum: self.checksum.clone() }
    }

    /// Returns to an earlier `position`.
    pub fn rewind_to(&mut self, position: ReaderPosition) -> io::Result<()> {
        let distance = position.remaining_bytes - self.remaining_bytes();
        self.input.get_mut().seek(SeekFrom::Current(-(distance as i64)))?;
        self.input.set_limit(position.remaining_bytes);
        self.checksum = position.checksum;
        Ok(())
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes)
    }

    pub fn read_record(&mut self) -> Result<&[u8], CheckpointError> {
        let length_bytes = self.read_array()?;
        self.checksum.update(&length_bytes);
        let length = u64::from_le_bytes(length_bytes);
        if length > self.remaining_bytes() {
            return Err(TRUNCATED.into());
        }
        self.record.resize(length as usize, 0);
        self.input.read_exact(&mut self.record)?;
        self.checksum.update(&self.record);
        let checksum = u32::from_le_bytes(self.read_array()?);
        DecodeError::ensure(checksum == self.checksum.clone().finalize(), "a checksum is wrong")?;
        Ok(&self.record)
    }

    pub fn read_json<T: DeserializeOwned>(&mut self) -> Result<T, CheckpointError> {
        serde_json::from_slice(self.read_record()?).map_err(|error| CheckpointError::Damaged(error.to_string()))
    }

    /// Reads a JSON record that has the type `Version1` in a version 1 file.
    pub fn read_versioned_json<Version1: DeserializeOwned + Into<T>, T: DeserializeOwned>(
        &mut self,
    ) -> Result<T, CheckpointError> {
        if self.version == 1 { self.read_json().map(Version1::into) } else { self.read_json() }
    }

    /// Reads one record of a list of words. It is empty at the end of the list.
    pub fn read_words(&mut self) -> Result<Vec<u64>, CheckpointError> {
        let (words, rest) = self.read_record()?.as_chunks();
        DecodeError::ensure(rest.is_empty(), "a record ends inside a word")?;
        Ok(words.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    /// Passes each record of a list of words to `consume`, and returns the number of words.
    pub fn read_word_list(
        &mut self,
        mut consume: impl FnMut(&[u64]) -> Result<(), CheckpointError>,
    ) -> Result<u64, CheckpointError> {
        let mut word_count = 0;
        while let words @ [_, ..] = &self.read_words()?[..] {
            consume(words)?;
            word_count += words.len() as u64;
        }
        Ok(word_count)
    }

    /// Passes each item of a list in postcard's encoding to `consume`.
    pub fn read_list<T: DeserializeOwned>(&mut self, mut consume: impl FnMut(T)) -> Result<(), CheckpointError> {
        while let mut record @ [_, ..] = self.read_record()? {
            while !record.is_empty() {
                let item;
                (item, record) = postcard::take_from_bytes(record).map_err(|_| DecodeError("a list is malformed"))?;
                consume(item);
            }
        }
        Ok(())
    }

    pub fn read_list_to_vec<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, CheckpointError> {
        let mut items = Vec::new();
        self.read_list(|item| items.push(item))?;
        Ok(items)
    }

    pub fn expect_end(&self) -> Result<(), CheckpointError> {
        Ok(DecodeError::ensure(self.remaining_bytes() == 0, "it has data after its last record")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_sample(writer: &mut Writer) -> io::Result<()> {
        writer.write_json(&"text")?;
        writer.append_words(&[1, u64::MAX])?;
        writer.end_list()
    }

    fn read_sample(directory: &Path) -> Result<(String, Vec<u64>, usize), CheckpointError> {
        let mut reader = Reader::open(directory, "file")?;
        let content = (reader.read_json()?, reader.read_words()?, reader.read_record()?.len());
        reader.expect_end().map(|()| content)
    }

    #[test]
    fn every_bit_flip_and_length_change_is_detected() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let directory = temporary_directory.path();
        let path = temporary_directory.path().join("file");
        CheckpointDirectory::lock(directory, "test").unwrap().save_file("file", write_sample).unwrap();
        assert_eq!(read_sample(directory).unwrap(), ("text".into(), vec![1, u64::MAX], 0));
        let original = fs::read(&path).unwrap();
        let flipped = (0..8 * original.len()).map(|bit| {
            let mut bytes = original.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        });
        let truncated = (0..original.len()).map(|length| original[..length].to_vec());
        for bytes in flipped.chain(truncated).chain([[&original[..], &[0]].concat()]) {
            fs::write(&path, &bytes).unwrap();
            let result = read_sample(directory);
            assert!(
                matches!(result, Err(CheckpointError::Damaged(_) | CheckpointError::UnsupportedVersion(_))),
                "{bytes:?}"
            );
        }
    }

    #[test]
    fn a_failed_save_leaves_the_old_file_and_no_temporary_file() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let directory = CheckpointDirectory::lock(temporary_directory.path(), "test").unwrap();
        directory.save_file("file", write_sample).unwrap();
        let result = directory
            .save_file("file", |writer| writer.write_record(&[0; 1 << 20]).and(Err(ErrorKind::StorageFull.into())));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::StorageFull);
        let (_, words, _) = read_sample(temporary_directory.path()).unwrap();
        assert_eq!(words, [1, u64::MAX]);
        assert!(!temporary_directory.path().join("file.draft").exists());
    }

    #[test]
    fn a_lock_has_one_holder_at_a_time() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let _first = CheckpointDirectory::lock(temporary_directory.path(), "one").unwrap();
        let second = CheckpointDirectory::lock(temporary_directory.path(), "one");
        assert!(second.is_err_and(|error| error.message.contains("another search")));
        assert!(CheckpointDirectory::lock(temporary_directory.path(), "two").is_ok());
    }
}
