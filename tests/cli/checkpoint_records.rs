//! Edits the records of a checkpoint file, and gives the result valid checksums.

use std::fs;
use std::path::Path;

use serde_json::Value;

/// The signature and the version.
const PREFIX_BYTES: usize = 19;
const CHECKSUM_BYTES: usize = 4;
const DESCRIPTION_RECORD: usize = 1;

/// Splits a checkpoint into its prefix and its records.
pub fn split_records(file: &[u8]) -> (&[u8], Vec<Vec<u8>>) {
    let (prefix, mut rest) = file.split_at(PREFIX_BYTES);
    let mut records = Vec::new();
    while let Some((&length, after)) = rest.split_first_chunk() {
        let (record, after) = after.split_at(u64::from_le_bytes(length) as usize);
        records.push(record.to_vec());
        rest = &after[CHECKSUM_BYTES..];
    }
    (prefix, records)
}

pub fn join_records(prefix: &[u8], records: &[Vec<u8>]) -> Vec<u8> {
    let mut file = prefix.to_vec();
    let mut checksum = crc32fast::Hasher::new();
    for record in records {
        let framed = [&(record.len() as u64).to_le_bytes()[..], record].concat();
        checksum.update(&framed);
        file.extend(framed.into_iter().chain(checksum.clone().finalize().to_le_bytes()));
    }
    file
}

/// Applies `edit` to the JSON record at `index` of each checkpoint file in `directory`.
pub fn edit_record(directory: &Path, index: usize, edit: impl Fn(&mut Value)) {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "checkpoint")) {
        let file = fs::read(&path).unwrap();
        let (prefix, mut records) = split_records(&file);
        let mut json = serde_json::from_slice(&records[index]).unwrap();
        edit(&mut json);
        records[index] = json.to_string().into_bytes();
        fs::write(path, join_records(prefix, &records)).unwrap();
    }
}

/// Makes the version 2 checkpoint in `directory` one of another revision, which must be migrated.
pub fn change_revision(directory: &Path) {
    edit_record(directory, DESCRIPTION_RECORD, |description| description["fingerprint"]["revision"] = 0.into());
}
