//! The checkpoint file: one from the first release, one as another release might have written it, and damaged ones.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bircheck::search::Reductions;
use bircheck::search::{Checkpoints, Engine, Options};
use bircheck::{Checker, Source, Verdict};
use serde_json::{Value, json};

use crate::TestDirectory;
use crate::checkpoint_fixtures::copy_fixture;
use crate::checkpoint_records::{change_revision, edit_record, join_records, split_records};
use crate::checkpoints::{CHECKPOINT_FILE_NAME, GRID_MODEL};

const FIXTURE: &str = "tests/cli/fixtures/checkpoint_1";

/// Returns a directory with the model in `m.bir`, and the checkpoint of one process in `c`.
fn copy_local_fixture() -> TestDirectory {
    let directory = TestDirectory::with_model(fs::read(Path::new(FIXTURE).join("model.bir")).unwrap());
    fs::create_dir(directory.resolve_path("c")).unwrap();
    fs::copy(Path::new(FIXTURE).join(CHECKPOINT_FILE_NAME), directory.resolve_path("c").join(CHECKPOINT_FILE_NAME))
        .unwrap();
    directory
}

/// As [`copy_local_fixture`], with the files of a cluster of two nodes.
pub fn copy_cluster_fixture() -> TestDirectory {
    let directory = copy_local_fixture();
    fs::remove_file(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap();
    for file in fs::read_dir(Path::new(FIXTURE).join("cluster")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), directory.resolve_path("c").join(file.file_name())).unwrap();
    }
    directory
}

/// The fields that do not depend on a release's wording.
fn summarize_report(report: &Value) -> Value {
    let [states, transitions, depth, reductions] =
        ["states", "transitions", "depth", "reductions"].map(|field_name| &report[field_name]);
    json!([states, transitions, depth, reductions, report["violations"][0]["kind"], report["violations"][0]["line"]])
}

/// Never regenerate this fixture: a change that breaks this test breaks users' checkpoints.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    assert_resumes(&copy_local_fixture());
}

/// Saved by `--processes 2 --engine jit --max-depth 22`. It also pins which node owns each state. Never regenerate it.
#[test]
fn a_checkpoint_of_version_1_resumes_on_a_cluster() {
    let report = copy_cluster_fixture().run_json("check m.bir --processes 2 --no-por --resume c");
    let counts = ["resumed_states", "states", "transitions"].map(|field| &report[field]);
    assert_eq!((&report["verdict"], json!(counts)), (&json!("violated"), json!([488, 22_864, 59_498])), "{report}");
}

#[track_caller]
fn assert_resumes(directory: &TestDirectory) {
    let report = directory.run_json("check m.bir --resume c");
    let expected: Value = serde_json::from_slice(&fs::read(Path::new(FIXTURE).join("result.json")).unwrap()).unwrap();
    assert_eq!(summarize_report(&report), expected, "{report}");
    assert!((100..report["states"].as_u64().unwrap() / 2).contains(&report["resumed_states"].as_u64().unwrap()));
}

/// Changes the number that each field of this name holds.
fn renumber_field(json: &mut Value, field: &str, renumber: &impl Fn(u64) -> u64) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| renumber_field(item, field, renumber)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match value.as_u64() {
            Some(number) if name == field => *value = renumber(number).into(),
            _ => renumber_field(value, field, renumber),
        }),
        _ => {}
    }
}

/// As if its release had packed the first word last, and its library had had one more operation.
#[test]
fn a_checkpoint_with_a_different_layout_and_ids_resumes() {
    let directory = copy_local_fixture();
    let original = fs::read(Path::new(FIXTURE).join(CHECKPOINT_FILE_NAME)).unwrap();
    let (prefix, mut records) = split_records(&original);
    let mut word_count = 0;
    for record in &mut records[3..] {
        let Ok(mut json @ Value::Object(_)) = serde_json::from_slice(record) else { continue };
        if let Some(Value::Array(bits)) = json.pointer_mut("/layout/word_bits") {
            bits.rotate_left(1);
            word_count = bits.len() as u64;
            renumber_field(&mut json, "word", &|word| (word + word_count - 1) % word_count);
        }
        if let Some(Value::Array(lists)) = json.pointer_mut("/lists") {
            lists[..word_count as usize].rotate_left(1);
            let rotate_node = |node: &mut Value| {
                node.as_u64()
                    .filter(|&index| index < word_count)
                    .map(|index| *node = ((index + word_count - 1) % word_count).into())
            };
            json["pairs"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|pair| _ = [0, 1].map(|index| rotate_node(&mut pair[index])));
            json["tops"].as_array_mut().unwrap().iter_mut().for_each(|top| _ = rotate_node(&mut top[0]));
        }
        *record = json.to_string().into_bytes();
    }
    // As text, since JSON that is read without its types loses some of a footprint's 128 bits.
    for program in &mut records[1..3] {
        let text = String::from_utf8(std::mem::take(program)).unwrap();
        let text = text.replace("\"operations\":[[", "\"operations\":[[\"withdrawn/0\",");
        let format_operation_field = |operation| format!("\"operation\":{operation},");
        *program = (0..100)
            .rfold(text, |text, old| text.replace(&format_operation_field(old), &format_operation_field(old + 1)))
            .into_bytes();
    }
    assert!(word_count > 2);
    fs::write(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME), join_records(prefix, &records)).unwrap();
    assert_resumes(&directory);
}

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    let position = rng.usize(..=bytes.len());
    let digit = bytes[position..].iter().position(u8::is_ascii_digit).map(|offset| position + offset);
    match (rng.u8(..8), digit) {
        (0, _) => bytes.truncate(position),
        (1, _) => bytes.insert(position, rng.u8(..)),
        (2..5, Some(digit)) => bytes[digit] = rng.u8(b'0'..=b'9'),
        (5, Some(digit)) => drop(bytes.splice(digit..digit, (rng.u64(..) >> rng.u8(..64)).to_string().bytes())),
        _ if position < bytes.len() => bytes[position] ^= 1 << rng.u8(..8),
        _ => bytes.push(rng.u8(..)),
    }
}

/// Returns a directory with a checkpoint of this release in `c`, which therefore resumes without migration.
fn save_new_checkpoint() -> TestDirectory {
    let directory = TestDirectory::with_model(fs::read(Path::new(FIXTURE).join("model.bir")).unwrap());
    directory.run_bir("check m.bir -D N.WORKERS=3 --engine jit --max-depth 22 --checkpoint c").expect_exit_code(3);
    directory
}

const RESUME_ARGUMENTS: &str = "check m.bir -D N.WORKERS=3 --no-por --resume c";

#[test]
fn a_packing_that_this_release_would_not_choose_needs_no_migration() {
    let directory = save_new_checkpoint();
    let file = fs::read(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap();
    let (_, records) = split_records(&file);
    let packing_index = records.iter().position(|record| record.starts_with(b"{\"word_bits\""));
    // The constant global `shelf` takes no bits, so its shift changes no packed state.
    edit_record(&directory.resolve_path("c"), packing_index.unwrap(), |packing| {
        assert_eq!(packing["globals"][0]["width"], 0);
        packing["globals"][0]["shift"] = 7.into();
    });
    let resumed = directory.run_json(RESUME_ARGUMENTS);
    let uninterrupted = directory.run_json("check m.bir -D N.WORKERS=3 --no-por");
    assert_eq!((summarize_report(&resumed), &resumed["diagnostics"]), (summarize_report(&uninterrupted), &json!([])));
}

#[test]
fn a_checkpoint_with_unexpanded_parents_is_rejected() {
    let directory = save_new_checkpoint();
    let original = fs::read(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap();
    let (prefix, mut records) = split_records(&original);
    let predecessors_index = records.len() - 2;
    records[predecessors_index].iter_mut().rev().take(4).for_each(|entry| *entry = 6 << 5);
    fs::write(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME), join_records(prefix, &records)).unwrap();
    assert_eq!(crate::get_error_code(&directory.run_json(RESUME_ARGUMENTS)), "damaged-checkpoint");
}

#[test]
fn a_checkpoint_with_inconsistent_predecessors_is_rejected() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    directory.run_bir("check m.bir --max-depth 5 --checkpoint c").expect_exit_code(3);
    let original = fs::read(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap();
    let (prefix, mut records) = split_records(&original);
    // Gives each state a successor index that its parent does not have.
    let predecessors_index = records.len() - 2;
    records[predecessors_index].iter_mut().for_each(|entry| *entry |= 15);
    fs::write(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME), join_records(prefix, &records)).unwrap();
    let report = directory.run_json("check m.bir --no-por --resume c");
    assert_eq!(crate::get_error_code(&report), "damaged-checkpoint");
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("cannot be replayed"), "{report}");
}

#[test]
fn a_damaged_checkpoint_of_version_1_is_rejected_without_a_panic() {
    fuzz_checkpoint(&copy_local_fixture(), Reductions::ALL);
}

#[test]
fn a_damaged_checkpoint_of_version_2_is_rejected_without_a_panic() {
    let directory = copy_fixture("features", "version_2");
    fuzz_checkpoint(&directory, Reductions::NONE);
    let directory = copy_fixture("features", "version_2");
    change_revision(&directory.resolve_path("c"));
    fuzz_checkpoint(&directory, Reductions::NONE);
}

/// Resumes mutations of the checkpoint in `c`. `BIR_FUZZ_SECONDS` sets a duration in place of the default count.
fn fuzz_checkpoint(directory: &TestDirectory, reductions: Reductions) {
    let mut rng = fastrand::Rng::with_seed(9);
    let path = directory.resolve_path("c").join(CHECKPOINT_FILE_NAME);
    let original = fs::read(&path).unwrap();
    let (prefix, records) = split_records(&original);
    assert_eq!(join_records(prefix, &records), original);
    let resume = |file: Vec<u8>| {
        fs::write(&path, file).unwrap();
        let checkpoints = Checkpoints { resume: Some(directory.resolve_path("c")), ..Checkpoints::default() };
        let options = Options { engine: Engine::Interpreter, reductions, checkpoints, ..Options::default() };
        let interrupt = Arc::new(AtomicBool::new(false));
        // Only the reader is tested. A forged state may well make the search fail.
        (Checker::new(Source::new("m.bir", &directory.read("m.bir")))
            .options(options)
            .interrupted_by(interrupt.clone()))
        .on_progress(move |progress| interrupt.store(progress.states > 0, Ordering::Relaxed))
        .check()
    };
    let seconds = std::env::var("BIR_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let start_time = Instant::now();
    let mut mutation_count = 0;
    let mut rejected_count = 0;
    let is_in_budget =
        |&mutation: &usize| seconds.map_or(mutation < 24, |limit| start_time.elapsed().as_secs() < limit);
    for mutation in (0..).take_while(is_in_budget) {
        mutation_count += 1;
        let mut damaged = original.clone();
        mutate_bytes(&mut damaged, &mut rng);
        assert!(damaged == original || resume(damaged).verdict == Verdict::Invalid, "mutation {mutation}");

        let mut forged = records.clone();
        let record = rng.usize(..records.len());
        mutate_bytes(&mut forged[record], &mut rng);
        let report = resume(join_records(prefix, &forged));
        assert_ne!(
            report.verdict,
            Verdict::InternalError,
            "mutation {mutation}, record {record}: {:?}",
            report.diagnostics
        );
        rejected_count += usize::from(report.verdict == Verdict::Invalid);
    }
    println!("checkpoint: {mutation_count} damaged and as many forged, of which {rejected_count} were rejected");
    assert!(rejected_count > mutation_count / 3, "{rejected_count}");
}
