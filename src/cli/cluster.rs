//! `--cluster`, and `--processes`, which spawns the other nodes as child processes.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroUsize;
use std::process::{Child, Command, ExitCode, Stdio};

use serde::{Deserialize, Serialize};

use super::arguments::{CheckArguments, OutputFlags};
use super::cluster_flags::{Addresses, ClusterFlags};
use super::files::ReadAccess;
use super::output::{create_empty_source, print_diagnostic, print_report};
use crate::Checker;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Source;
use crate::report::{Report, Verdict};
use crate::search::{Cluster, Options, Secret, Stop};
use crate::support::memory::MemoryBudget;

const SECRET_VARIABLE: &str = "BIR_CLUSTER_SECRET";

/// The settings that rank 0 writes to a child's standard input, with the model, which may have come from a pipe.
#[derive(Serialize, Deserialize)]
struct ChildProcessConfig {
    addresses: Vec<String>,
    secret: [u8; 32],
    name: String,
    text: String,
    memory_limit: u64,
}

/// Child processes, which are killed on drop.
#[derive(Default)]
pub struct ChildProcesses(Vec<Child>);

impl Drop for ChildProcesses {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill());
        self.0.iter_mut().for_each(|child| _ = child.wait());
    }
}

/// Creates the checker for `arguments`, and spawns the child processes of `--processes`.
pub fn create_checker(arguments: &CheckArguments) -> Result<(Checker, ChildProcesses), Diagnostic> {
    let mut options = arguments.to_options();
    let (model, children) = arguments.cluster_flags.configure_node(arguments, &mut options)?;
    Ok((arguments.configure_checker(arguments.input.create_interruptible_checker(model)).options(options), children))
}

/// Runs a rank other than 0. It saves no files, and reports only failures that rank 0 may not have seen.
pub fn run_follower(arguments: &CheckArguments) -> ExitCode {
    let report = match create_checker(arguments) {
        Ok((checker, _)) if arguments.syntax_only => checker.validate(),
        Ok((checker, _)) => checker.on_warning(|warning| print_diagnostic(&create_empty_source(), warning)).check(),
        Err(error) => Report::invalid(create_empty_source(), error),
    };
    let has_cluster_result = !report.node_statistics.is_empty()
        && report.verdict != Verdict::InternalError
        && !matches!(report.stop, Some(Stop::Lost(_)));
    if has_cluster_result || arguments.cluster_flags.child_rank.is_some() {
        return report.verdict.exit_code().into();
    }
    print_report(
        &OutputFlags { format: arguments.output.format, ..OutputFlags::default() },
        ReadAccess::Everyone,
        || Ok((report, None)),
    )
}

impl ClusterFlags {
    /// Reads the model and, if the flags request a cluster, configures this process as a node in `options`.
    fn configure_node(
        &self,
        arguments: &CheckArguments,
        options: &mut Options,
    ) -> Result<(Source, ChildProcesses), Diagnostic> {
        let read_model = || arguments.input.read_model();
        let timeout = self.cluster_timeout.unwrap_or(Cluster::DEFAULT_TIMEOUT);
        if let Some((Addresses(addresses), rank)) = self.cluster.clone().zip(self.rank) {
            let secret = std::env::var_os(SECRET_VARIABLE)
                .and_then(|text| Secret::new(text.into_encoded_bytes()))
                .ok_or_else(|| {
                    Diagnostic::error("cluster-secret", format!("`--cluster` needs a secret in {SECRET_VARIABLE}"))
                        .with_help("set it to the same long random text on every node")
                })?;
            options.cluster = Some(Cluster::new(addresses, rank, secret).timeout(timeout));
        }
        let Some(process_count) = self.processes.filter(|_| !arguments.syntax_only) else {
            return Ok((read_model()?, ChildProcesses::default()));
        };
        let to_diagnostic =
            |error| Diagnostic::error("cannot-listen", format!("cannot start {process_count} processes: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(to_diagnostic)?;
        let mut children = ChildProcesses::default();
        let address = listener.local_addr().map_err(to_diagnostic)?.to_string();
        let config = match self.child_rank {
            Some(_) => request_config(&address),
            None => spawn_children(
                process_count.get(),
                &arguments.expanded_arguments,
                address,
                read_model()?,
                &mut children,
            ),
        };
        let ChildProcessConfig { addresses, secret, name, text, memory_limit } = config.map_err(to_diagnostic)?;
        let cluster = Cluster::new(
            addresses,
            self.child_rank.unwrap_or(0),
            Secret::new(secret).expect("the secret has 32 bytes"),
        );
        options.cluster = Some(cluster.timeout(timeout).listening_on(listener));
        options.max_memory.get_or_insert(memory_limit);
        if arguments.workers.is_none() {
            options.workers = NonZeroUsize::new(options.workers.get() / process_count).unwrap_or(NonZeroUsize::MIN);
        }
        Ok((Source::new(name, &text), children))
    }
}

/// Spawns ranks 1 and above. Each binds a free port and prints its address.
fn spawn_children(
    process_count: usize,
    arguments: &[OsString],
    address: String,
    model: Source,
    children: &mut ChildProcesses,
) -> io::Result<ChildProcessConfig> {
    let memory_limit = MemoryBudget::new(None).limit() / process_count as u64;
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    for rank in 1..process_count {
        let mut child_arguments = arguments.to_vec();
        child_arguments.insert(2, format!("--started-as={rank}").into());
        let mut command = Command::new(std::env::current_exe()?);
        children.0.push(command.args(&child_arguments[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    }
    let mut config =
        ChildProcessConfig { addresses: vec![address], secret, name: model.name, text: model.text, memory_limit };
    for child in &mut children.0 {
        let line = BufReader::new(child.stdout.take().expect("stdout is piped")).lines().next();
        config.addresses.push(
            line.unwrap_or_else(|| Err(io::Error::other("a child process exited before reporting its address")))?,
        );
    }
    let text = serde_json::to_vec(&config)?;
    children.0.iter_mut().try_for_each(|child| child.stdin.take().expect("stdin is piped").write_all(&text))?;
    Ok(config)
}

fn request_config(address: &str) -> io::Result<ChildProcessConfig> {
    writeln!(super::stdout::get_stream(), "{address}")?;
    Ok(serde_json::from_reader(io::stdin().lock())?)
}
