//! `--processes` and `--cluster`, with mismatched, missing, killed and unresponsive nodes. All traffic is on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use crate::{CommandOutput, TestDirectory, get_error_code, read_example};

const SECRET: &str = "a secret that no packet holds";
const UNBOUNDED_MODEL: &str = "system S { long a; long b;
  active thread T() { loc l: do { a := a + 1; } goto l; do { b := b + 1; } goto l; } }";
const GRID_MODEL: &str = "system S { const C { N = 40; } int a; int b;
  active thread T() { loc l: do { a := (a + 1) % C.N; } goto l; do { b := (b + 1) % C.N; } goto l; } }";

/// Returns `node_count` loopback addresses whose ports were free at the time of the call.
fn allocate_addresses(node_count: usize) -> Vec<String> {
    let listeners = (0..node_count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect_vec();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}

/// A `bir` process that is killed on drop, so that a failing test does not leak it.
struct NodeProcess(Option<Child>);

impl Drop for NodeProcess {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl NodeProcess {
    fn start(directory: &TestDirectory, addresses: &[String], rank: usize, arguments: &str) -> Self {
        Self::with_secret(directory, addresses, rank, arguments, SECRET)
    }

    fn with_secret(
        directory: &TestDirectory,
        addresses: &[String],
        rank: usize,
        arguments: &str,
        secret: &str,
    ) -> Self {
        let address_list = addresses.join(",");
        let mut command = directory.build_command(&format!(
            "check {arguments} --cluster {address_list} --rank {rank} --workers 1 --format json"
        ));
        command.env("BIR_CLUSTER_SECRET", secret).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(Some(command.spawn().unwrap()))
    }

    fn wait_for_output(mut self) -> CommandOutput {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    fn send_signal(&self, name: &str) {
        let kill_command = format!("kill -{name} {}", self.0.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill_command]).status().unwrap().success());
    }

    /// Waits for a progress line with a nonzero state count. Only rank 0 prints progress.
    fn wait_for_states(&mut self) {
        let mut lines = BufReader::new(self.0.as_mut().unwrap().stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| !line.unwrap().contains(": 0 states")));
    }
}

fn connect_with_retry(address: &str) -> TcpStream {
    let try_connect =
        |_| TcpStream::connect(address).inspect_err(|_| std::thread::sleep(Duration::from_millis(10))).ok();
    (0..3_000).find_map(try_connect).unwrap()
}

fn get_counts(report: &Value) -> [&Value; 4] {
    ["verdict", "states", "transitions", "depth"].map(|field| &report[field])
}

#[track_caller]
fn get_lost_node_message(report: &Value) -> &str {
    assert_eq!([&report["verdict"], &report["reason"]], ["incomplete", "lost-node"], "{report}");
    report["reason_message"].as_str().unwrap()
}

#[test]
fn wide_states_are_packed_when_a_node_owns_no_states() {
    let directory = TestDirectory::with_model(
        "system Wide { long[] cells := new long[8]; int at;
           active thread T() { loc l: when at < 8 do { cells[at] := 1000000007L * 1000000009L; at := at + 1; } goto l;
             when at == 8 do { at := 0; } goto l; } }",
    );
    let local_report = directory.run_json("check m.bir");
    assert_eq!(get_counts(&directory.run_json("check m.bir --engine jit --processes 4")), get_counts(&local_report));
}

#[test]
fn processes_print_one_report_with_per_node_statistics() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let local_report = directory.run_json("check m.bir");
    let report = directory.run_json("check m.bir --processes 3");
    assert_eq!(get_counts(&report), get_counts(&local_report));
    let state_counts =
        report["cluster"]["nodes"].as_array().unwrap().iter().map(|node| node["states"].as_u64().unwrap());
    let state_counts = state_counts.sorted().collect_vec();
    assert_eq!((state_counts.len(), state_counts.iter().sum::<u64>()), (3, 1_600));
    assert_eq!(
        [&report["cluster"]["least_states"], &report["cluster"]["most_states"]],
        [state_counts[0], state_counts[2]]
    );
    assert!(state_counts[0] > 450, "{state_counts:?}");
    let text = directory.run_bir("check m.bir --processes 3").expect_exit_code(0);
    assert!(text.contains("3 nodes: the smallest partition has") && text.contains("rank 2: "), "{text}");
}

#[test]
fn a_distributed_trail_replays_for_a_model_from_standard_input() {
    let directory = TestDirectory::with_model(read_example("philosophers_broken"));
    let mut command = directory.build_command("check - --processes 4 --no-reduce --format json");
    let report = CommandOutput::from(
        command.stdin(std::fs::File::open(directory.resolve_path("m.bir")).unwrap()).output().unwrap(),
    )
    .into_json_report();
    assert_eq!(get_counts(&report), get_counts(&directory.run_json("check m.bir --no-reduce")));
    assert_eq!(directory.run_json("replay m.bir stdin.trail")["violations"][0]["kind"], "deadlock");
}

#[test]
fn limits_stop_all_processes() {
    let directory = TestDirectory::with_model(UNBOUNDED_MODEL);
    for (flag, reason) in
        [("--max-depth 9", "max-depth"), ("--max-time 300ms", "max-time"), ("--max-memory 1M", "max-memory")]
    {
        assert_eq!(directory.run_json(&format!("check m.bir --processes 2 {flag}"))["reason"], reason);
    }
}

#[test]
fn invalid_cluster_flags_are_rejected() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let invalid_arguments = [
        "--cluster 127.0.0.1:1",
        "--rank 0",
        "--cluster 127.0.0.1 --rank 0",
        "--cluster 127.0.0.1:1,127.0.0.1:1 --rank 0",
        "--cluster 127.0.0.1:1 --rank 0 --processes 2",
        "--processes 0",
        "--processes 2 --cluster-timeout 1ms",
    ];
    for arguments in invalid_arguments {
        assert_eq!(get_error_code(&directory.run_json(&format!("check m.bir {arguments}"))), "usage", "{arguments}");
    }
    let occupied_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addresses = [occupied_listener.local_addr().unwrap().to_string()];
    assert_eq!(
        get_error_code(
            &NodeProcess::with_secret(&directory, &addresses, 0, "m.bir", "").wait_for_output().into_json_report()
        ),
        "cluster-secret"
    );
    assert_eq!(
        get_error_code(&NodeProcess::start(&directory, &addresses, 0, "m.bir").wait_for_output().into_json_report()),
        "cannot-listen"
    );
    assert_eq!(
        get_error_code(&NodeProcess::start(&directory, &addresses, 1, "m.bir").wait_for_output().into_json_report()),
        "usage"
    );
}

#[test]
fn all_nodes_report_a_configuration_mismatch() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    directory.write("other.bir", GRID_MODEL.replace("b + 1", "b + 2"));
    for (arguments, difference) in
        [("other.bir", "line 2"), ("m.bir -D C.N=3", "-D C.N=3"), ("m.bir --max-depth 3", "--max-depth 3")]
    {
        let addresses = allocate_addresses(3);
        let nodes = [(0, "m.bir"), (1, arguments), (2, "m.bir")]
            .map(|(rank, arguments)| NodeProcess::start(&directory, &addresses, rank, arguments));
        for report in nodes.map(|node| node.wait_for_output().into_json_report()) {
            assert_eq!(get_error_code(&report), "cluster-mismatch");
            assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains(difference), "{report}");
        }
    }
}

#[test]
fn unauthenticated_and_malformed_connections_are_ignored() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let addresses = allocate_addresses(2);
    let first = NodeProcess::start(&directory, &addresses, 0, "m.bir");
    let _idle_connections = (0..150).map(|_| connect_with_retry(&addresses[0])).collect_vec();
    for garbage in
        [&b"GET / HTTP/1.1\r\n\r\n"[..], b"bir:call", &[0xff; 100_000], &[&b"bir:call"[..], &[0; 64]].concat()]
    {
        _ = connect_with_retry(&addresses[0]).write_all(garbage);
    }
    assert_eq!(
        get_error_code(
            &NodeProcess::with_secret(&directory, &addresses, 1, "m.bir", "a guess")
                .wait_for_output()
                .into_json_report()
        ),
        "cluster-secret"
    );
    // This bind would fail if the node listened on all interfaces.
    #[cfg(target_os = "linux")]
    TcpListener::bind(addresses[0].replace("127.0.0.1", "127.0.0.2")).unwrap();

    let second = NodeProcess::start(&directory, &addresses, 1, "m.bir");
    assert_eq!(get_counts(&first.wait_for_output().into_json_report()), get_counts(&directory.run_json("check m.bir")));
    assert_eq!(second.wait_for_output().expect_exit_code(0), "");
}

#[test]
fn a_missing_node_causes_a_join_timeout() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let addresses = allocate_addresses(3);
    let _unresponsive_listener = TcpListener::bind(&addresses[1]).unwrap();
    for node in [0, 2].map(|rank| NodeProcess::start(&directory, &addresses, rank, "m.bir --cluster-timeout 2s")) {
        assert!(get_lost_node_message(&node.wait_for_output().into_json_report()).ends_with("did not join in time"));
    }
}

#[test]
fn a_listener_reports_a_peer_with_another_secret() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let addresses = allocate_addresses(2);
    let listener = NodeProcess::start(&directory, &addresses, 0, "m.bir --cluster-timeout 3s");
    assert_eq!(
        get_error_code(
            &NodeProcess::with_secret(&directory, &addresses, 1, "m.bir", "another")
                .wait_for_output()
                .into_json_report()
        ),
        "cluster-secret"
    );
    let report = listener.wait_for_output().into_json_report();
    assert!(get_lost_node_message(&report).contains("127.0.0.1 was rejected, since its secret"), "{report}");
}

#[test]
fn a_node_reports_that_its_name_resolves_to_loopback() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let mut addresses = allocate_addresses(2);
    // The resolver expands this short form, as it would a host name in /etc/hosts.
    addresses[0] = addresses[0].replace("127.0.0.1", "127.1");
    let report = NodeProcess::start(&directory, &addresses, 0, "m.bir --cluster-timeout 1s")
        .wait_for_output()
        .into_json_report();
    assert!(get_lost_node_message(&report).contains("resolves to the loopback address 127.0.0.1"), "{report}");
}

#[test]
fn processes_share_settings_from_a_pipe() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    for (flags, settings) in [("--processes 2 --config -", ""), ("--config /dev/stdin", "processes = 2")] {
        let mut command = directory.build_command(&format!("check m.bir --format json {flags}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{settings}\ndefine.C.N = 3").unwrap();
        let report = NodeProcess(Some(child)).wait_for_output().into_json_report();
        assert_eq!(report["states"], 9, "{report}");
        assert_eq!(report["cluster"]["nodes"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn zsh_completion_has_no_colon_in_a_value_name() {
    let script = TestDirectory::with_model("").run_bir("completions zsh").expect_exit_code(0);
    let specification = script.lines().find(|line| line.starts_with("'--cluster=")).unwrap();
    // `_arguments` reads `:message:action` after the description.
    let (_, value_specification) = specification.rsplit_once(']').unwrap();
    assert_eq!(value_specification.matches(':').count(), 2, "{specification}");
}

/// Starts three nodes on an unbounded search and sends `signal` to rank 1. Returns the output of ranks 0 and 2, and the
/// process of rank 1.
fn run_and_signal_rank_1(signal: &str, arguments: &str) -> ([CommandOutput; 2], NodeProcess) {
    let directory = TestDirectory::with_model(UNBOUNDED_MODEL);
    let addresses = allocate_addresses(3);
    let [mut first, second, third] =
        [0, 1, 2].map(|rank| NodeProcess::start(&directory, &addresses, rank, &format!("m.bir {arguments}")));
    first.wait_for_states();
    second.send_signal(signal);
    ([first.wait_for_output(), third.wait_for_output()], second)
}

#[test]
fn a_killed_node_stops_the_other_nodes() {
    let (outputs, ..) = run_and_signal_rank_1("KILL", "--engine interpreter");
    for output in outputs {
        assert!(!output.stderr.contains("panicked"), "{}", output.stderr);
        assert_eq!(get_lost_node_message(&output.into_json_report()), "rank 1 disconnected");
    }
}

#[test]
fn an_unresponsive_node_stops_the_other_nodes() {
    let (outputs, ..) = run_and_signal_rank_1("STOP", "--engine interpreter --cluster-timeout 3s");
    for output in outputs {
        assert_eq!(get_lost_node_message(&output.into_json_report()), "rank 1 stopped answering");
    }
}

#[test]
fn a_signal_to_one_node_interrupts_all() {
    let ([first, third], second) = run_and_signal_rank_1("TERM", "--engine interpreter");
    assert_eq!(first.into_json_report()["reason"], "interrupted");
    assert_eq!([second.wait_for_output().expect_exit_code(3), third.expect_exit_code(3)], ["", ""]);
}

/// Proxies the connection from rank 1 to rank 0, flipping one bit of the byte at `corrupt_offset`. Returns the output
/// of both ranks and the traffic in both directions.
fn run_through_proxy(corrupt_offset: usize) -> ([CommandOutput; 2], Vec<u8>) {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let addresses = allocate_addresses(2);
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxied_addresses = [proxy.local_addr().unwrap().to_string(), addresses[1].clone()];
    let nodes = [
        NodeProcess::start(&directory, &addresses, 0, "m.bir"),
        NodeProcess::start(&directory, &proxied_addresses, 1, "m.bir"),
    ];
    let (client_stream, _) = proxy.accept().unwrap();
    let server_stream = connect_with_retry(&addresses[0]);
    let forward = |mut from: &TcpStream, mut to: &TcpStream, corrupt_offset: usize| {
        let mut forwarded = Vec::new();
        let mut buffer = [0; 4_096];
        to.set_nodelay(true).unwrap();
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if let Some(index) = corrupt_offset.checked_sub(forwarded.len())
                && index < length
            {
                buffer[index] ^= 1;
            }
            forwarded.extend(&buffer[..length]);
            _ = to.write_all(&buffer[..length]);
        }
        _ = to.shutdown(std::net::Shutdown::Write);
        forwarded
    };
    let bytes = std::thread::scope(|scope| {
        let responses = scope.spawn(|| forward(&server_stream, &client_stream, usize::MAX));
        [forward(&client_stream, &server_stream, corrupt_offset), responses.join().unwrap()].concat()
    });
    (nodes.map(NodeProcess::wait_for_output), bytes)
}

#[test]
fn the_secret_is_never_sent_and_corruption_is_detected() {
    let ([first, _], bytes) = run_through_proxy(usize::MAX);
    assert_eq!(first.into_json_report()["states"], 1_600);
    let contains_text = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(contains_text("system S") && !contains_text(SECRET));
    let ([first, second], _) = run_through_proxy(4_000);
    assert!(get_lost_node_message(&first.into_json_report()).starts_with("rank 1"));
    get_lost_node_message(&second.into_json_report());
}

#[test]
fn single_machine_options_are_rejected_on_a_cluster() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    for arguments in ["--local-deadlock", "--spill .", "--witness", "--search dfs", "--store bitstate", "--profile"] {
        assert_eq!(
            get_error_code(&directory.run_json(&format!("check m.bir --processes 2 {arguments}"))),
            "not-on-a-cluster"
        );
    }
}

fn list_checkpoint_files(directory: &TestDirectory) -> Vec<String> {
    let names = std::fs::read_dir(directory.resolve_path("saved")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".checkpoint")).sorted().collect()
}

#[test]
fn a_resumed_cluster_matches_an_uninterrupted_search() {
    let directory = TestDirectory::with_model(GRID_MODEL.replace("int b;", "int b; invariant near: a + b < 60;"));
    let run_check = |arguments: &str| directory.run_json(&format!("check m.bir --no-reduce --processes 3 {arguments}"));
    let uninterrupted = run_check("");
    let trail = directory.read("m.trail");
    let first = run_check("--max-depth 20 --checkpoint saved");
    assert_eq!((&first["checkpoint"]["states"], list_checkpoint_files(&directory).len()), (&first["states"], 3));

    // Simulate a kill during a save: only rank 1 also has a newer checkpoint file.
    let [rank_0_file, _, _] = list_checkpoint_files(&directory).try_into().unwrap();
    run_check("--max-depth 30 --resume saved --checkpoint later");
    for entry in std::fs::read_dir(directory.resolve_path("later")).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().starts_with("rank-1.") {
            std::fs::copy(entry.path(), directory.resolve_path("saved").join(entry.file_name())).unwrap();
        }
    }
    assert_eq!(get_error_code(&run_check("--checkpoint saved")), "checkpoint-exists");
    assert_eq!(get_error_code(&run_check("--resume saved -D C.N=41")), "checkpoint-mismatch");
    assert_eq!(get_error_code(&run_check("--resume saved --processes 2")), "checkpoint-mismatch");
    let bytes = std::fs::read(directory.resolve_path("saved").join(&rank_0_file)).unwrap();
    directory.write(&format!("saved/{rank_0_file}"), &bytes[..bytes.len() - 20]);
    assert_eq!(get_error_code(&run_check("--resume saved")), "damaged-checkpoint");
    std::fs::remove_file(directory.resolve_path("saved").join(&rank_0_file)).unwrap();
    assert_eq!(get_error_code(&run_check("--resume saved --checkpoint saved")), "damaged-checkpoint");
    directory.write(&format!("saved/{rank_0_file}"), bytes);

    let resumed = run_check("--resume saved --workers 2");
    assert_eq!((get_counts(&resumed), &resumed["resumed_states"]), (get_counts(&uninterrupted), &first["states"]));
    assert_eq!((directory.read("m.trail"), list_checkpoint_files(&directory).len()), (trail, 3));
    assert_eq!(get_counts(&run_check("--resume saved")), get_counts(&uninterrupted));
}
