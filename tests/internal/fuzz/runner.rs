//! Runs a fuzz target on generated inputs, and detects panics, hangs and excessive memory use.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use fastrand::Rng;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// The stack size that `bir` uses for its front end.
const STACK_BYTES: usize = 256 << 20;
/// Over 100 times the duration of the slowest input on an idle machine.
const HANG_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_MEMORY_BYTES: u64 = 2 << 30;

fn read_environment_number(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

fn get_resident_bytes() -> u64 {
    let mut system = System::new().unwrap();
    let pid = Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    system.process(pid).map_or(0, |process| process.memory())
}

/// Runs `target` on `default_input_count` inputs, or for `BIR_FUZZ_SECONDS` if that is set. `target` returns whether it
/// accepted the input.
pub fn run_fuzzer<Input: AsRef<str> + Clone + Send + 'static>(
    name: &str,
    default_input_count: u64,
    generate: impl Fn(&mut Rng) -> Input + Send + 'static,
    target: impl Fn(&mut Rng, &Input) -> bool + Send + 'static,
) {
    let first_seed = read_environment_number("BIR_FUZZ_SEED").unwrap_or(0);
    let seconds = read_environment_number("BIR_FUZZ_SECONDS");
    let start = Instant::now();
    let (sender, receiver) = mpsc::sync_channel(16);
    let should_continue = move |seed: &u64| {
        seconds.map_or(seed - first_seed < default_input_count, |max_seconds| start.elapsed().as_secs() < max_seconds)
    };
    let is_accepted = move |&seed: &u64| {
        let mut rng = Rng::with_seed(seed);
        let input = generate(&mut rng);
        sender.send((seed, input.clone())).unwrap();
        target(&mut rng, &input)
    };
    let run_inputs = move || (first_seed..).take_while(should_continue).filter(is_accepted).count();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run_inputs).unwrap();

    let mut current = receiver.recv().unwrap();
    let mut input_start = Instant::now();
    let mut slowest = (Duration::ZERO, first_seed);
    let fail = |problem: &str, (seed, input): &(u64, Input)| -> ! {
        let path = std::env::temp_dir().join(format!("bir-fuzz-{name}-{seed}"));
        std::fs::write(&path, input.as_ref()).unwrap();
        panic!("{problem} with BIR_FUZZ_SEED={seed}; the input is in {}", path.display())
    };
    loop {
        let next = receiver.recv_timeout(Duration::from_millis(200));
        let (current_seed, _) = current;
        slowest = slowest.max((input_start.elapsed(), current_seed));
        match next {
            _ if get_resident_bytes() > MAX_MEMORY_BYTES => fail("excessive memory use", &current),
            Ok(next) => {
                current = next;
                input_start = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) if input_start.elapsed() > HANG_TIMEOUT => fail("a hang", &current),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let accepted_count = worker.join().unwrap_or_else(|_| fail("a panic", &current)) as u64;
    let (last_seed, _) = current;
    let (max_duration, slowest_seed) = slowest;
    let input_count = last_seed + 1 - first_seed;
    println!(
        "{name}: {input_count} inputs, {accepted_count} accepted; the slowest took {max_duration:.1?} (seed {slowest_seed})"
    );
    assert!(
        input_count < 100 || (1..input_count).contains(&accepted_count),
        "the inputs should be a mix of accepted and rejected ones"
    );
}
