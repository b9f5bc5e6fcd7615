//! Chooses the BIR identifiers of a translation.

use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use crate::frontend::promela::analysis::{Analysis, Storage};
use crate::frontend::promela::program::*;
use crate::frontend::syntax::{list_keywords, parse_literal};

/// The words that generated code uses, other than keywords.
const GENERATED_WORDS: &str = "bit byte short chan me partner timeout priority pid self print old size length next always \
    eventually until release AX EX AF EF AG EG AU EU is_timeout can_any_move can_higher_move is_progress is_accepting invalid_channel";

/// The identifiers that are taken in one namespace.
#[derive(Clone)]
pub struct Namespace {
    taken: FxHashSet<String>,
    last_suffixes: FxHashMap<String, u32>,
}

impl Default for Namespace {
    fn default() -> Self {
        let taken = list_keywords().chain(GENERATED_WORDS.split(' ')).map(String::from).collect();
        Self { taken, last_suffixes: FxHashMap::default() }
    }
}

impl Namespace {
    pub fn allocate(&mut self, preferred: &str) -> String {
        self.allocate_outside(preferred, |_| false)
    }

    /// A name that ends in `$` and digits is left for temporaries.
    fn allocate_outside(&mut self, preferred: &str, is_excluded: impl Fn(&str) -> bool) -> String {
        let mut name = preferred.to_owned();
        while is_excluded(&name) || parse_literal(&name).is_some() || !self.taken.insert(name.clone()) {
            let suffix = self.last_suffixes.entry(preferred.into()).or_insert(1);
            *suffix += 1;
            name = format!("{preferred}_{suffix}");
        }
        name
    }
}

pub struct ProcessNames {
    pub thread: String,
    /// The control variable, if any location is published.
    pub control: Option<String>,
    /// The number of instances, if a `run` needs the next slot or a channel id must be checked against it.
    pub count: Option<String>,
    /// Whether the instance has received a message since it last moved, if fairness needs that.
    pub has_received: Option<String>,
    /// The fun that tells whether an instance has an executable statement.
    pub can_move: String,
    /// Whether the globals of the process are arrays, which its thread indexes by the parameter `me`.
    pub has_slots: bool,
}

pub struct ChannelNames {
    pub queue: String,
    /// The value record, if a message has several fields.
    pub message: Option<String>,
    pub first_id: u32,
    pub count: u32,
}

pub struct MtypeNames {
    pub alias: String,
    pub group: String,
    pub elements: Vec<String>,
}

pub struct Names {
    pub variables: TiVec<VariableId, String>,
    pub processes: TiVec<ProcessId, ProcessNames>,
    pub channels: TiVec<ChannelId, ChannelNames>,
    pub mtypes: TiVec<MtypeId, MtypeNames>,
}

fn join_path(program: &Program, variable: &Variable, has_owner_prefix: bool) -> String {
    let owner = variable.owner.filter(|_| has_owner_prefix).map(|owner| &*program.processes[owner].name.text);
    owner.into_iter().chain(variable.path.iter().map(|(name, _)| &**name)).collect::<Vec<_>>().join("_")
}

impl Names {
    pub fn new(analysis: &Analysis) -> Self {
        let program = analysis.program;
        let mut members = Namespace::default();
        let threads: Vec<_> = program.processes.iter().map(|process| members.allocate(&process.name.text)).collect();
        let name_global = |(variable, &storage): (&Variable, &Storage)| {
            if storage == Storage::Global {
                members.allocate(&join_path(program, variable, true))
            } else {
                String::new()
            }
        };
        let mut variables: TiVec<VariableId, _> =
            program.variables.iter().zip(&analysis.storage).map(name_global).collect();
        let channels = name_channels(analysis, &mut members);
        let name_mtype = |mtype: &Mtype| {
            let mut elements = Namespace::default();
            MtypeNames {
                alias: members.allocate(&mtype.name),
                group: members.allocate(
                    &heck::AsUpperCamelCase(format!("{}_names", mtype.name)).to_string().replace("MtypeNames", "Mtype"),
                ),
                elements: mtype.elements.iter().map(|element| elements.allocate(element)).collect(),
            }
        };
        let mtypes = program.mtypes.iter().map(name_mtype).collect();
        let processes = program
            .processes
            .keys()
            .zip(threads)
            .map(|(id, thread)| name_process(analysis, id, thread, &mut members))
            .collect();
        let mut locals = (None, Namespace::default());
        for (id, variable) in
            program.variables.iter_enumerated().filter(|&(id, _)| analysis.storage[id] == Storage::Thread)
        {
            if locals.0 != variable.owner {
                locals = (variable.owner, Namespace::default());
            }
            variables[id] =
                locals.1.allocate_outside(&join_path(program, variable, false), |name| members.taken.contains(name));
        }
        Self { variables, processes, channels, mtypes }
    }
}

/// Numbers the global channels from 1 in the order of their declarations, as SPIN does, and then the local ones.
fn name_channels(analysis: &Analysis, members: &mut Namespace) -> TiVec<ChannelId, ChannelNames> {
    let program = analysis.program;
    let name_channel = |channel: &Channel| {
        let variable = &program.variables[channel.variable];
        let queue = members.allocate(&join_path(program, variable, true));
        let message = (channel.fields.len() > 1).then(|| members.allocate(&format!("{queue}_message")));
        let count = variable.count_elements() * variable.owner.map_or(1, |owner| analysis.capacities[owner].max(1));
        ChannelNames { queue, message, first_id: 0, count }
    };
    let mut channels: TiVec<ChannelId, _> = program.channels.iter().map(name_channel).collect();
    let mut ids: Vec<_> = channels.keys().collect();
    ids.sort_by_key(|&id| program.variables[program.channels[id].variable].owner.is_some());
    let mut next_id = 1;
    for id in ids {
        channels[id].first_id = next_id;
        next_id += channels[id].count;
    }
    channels
}

fn name_process(analysis: &Analysis, id: ProcessId, thread: String, members: &mut Namespace) -> ProcessNames {
    let program = analysis.program;
    let plans = &analysis.locations[id];
    let iter_locals =
        || program.variables.iter().zip(&analysis.storage).filter(|(variable, _)| variable.owner == Some(id));
    let has_control = plans.iter().any(|plan| plan.is_published);
    let has_channels = iter_locals().any(|(variable, _)| matches!(variable.initialiser, Initialiser::Channel(_)));
    let has_globals = has_control || has_channels || iter_locals().any(|(_, &storage)| storage == Storage::Global);
    let has_slots = analysis.capacities[id] > 1 && (has_globals || !analysis.is_started[id]);
    let name = &program.processes[id].name.text;
    let mut allocate = |suffix| members.allocate(&format!("{name}_{suffix}"));
    ProcessNames {
        thread,
        control: has_control.then(|| allocate("location")),
        count: (has_slots && analysis.is_started[id] || has_channels).then(|| allocate("count")),
        has_received: plans
            .keys()
            .any(|location| analysis.needs_acknowledgement(id, location))
            .then(|| allocate("has_received")),
        can_move: allocate("can_move"),
        has_slots,
    }
}
