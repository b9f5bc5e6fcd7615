//! The memory limit of one check.

use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::address_space::{AddressSpace, get_free_address_space};
use super::cgroup;

/// A limit on the resident memory of the whole process. It also enforces `RLIMIT_AS` and `RLIMIT_DATA`.
pub struct MemoryBudget {
    requested_limit: Option<u64>,
    limit: OnceLock<u64>,
    /// Created on first use, so that a small check reads no system file. `None` on an unsupported system.
    system: OnceLock<Option<Mutex<System>>>,
}

impl MemoryBudget {
    /// Without a `requested_limit`, takes 90% of what the machine and every enclosing cgroup have available.
    pub fn new(requested_limit: Option<u64>) -> Self {
        Self { requested_limit, limit: OnceLock::new(), system: OnceLock::new() }
    }

    fn query_system(&self, query: impl FnOnce(&mut System) -> Option<u64>) -> Option<u64> {
        query(&mut self.system.get_or_init(|| System::new().ok().map(Mutex::new)).as_ref()?.lock())
    }

    pub fn measure_resident_bytes(&self) -> u64 {
        let pid = Pid::from_u32(std::process::id());
        let resident_bytes = self.query_system(|system| {
            let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
            Some(system.process(pid)?.memory())
        });
        resident_bytes.unwrap_or(0)
    }

    /// The bytes that count against [`Self::limit`]: the resident ones, or more if address space is scarcer.
    pub fn measure_used_bytes(&self) -> u64 {
        let committed_bytes = AddressSpace::measure().map_or(0, |measured| measured.get_committed_bytes(self.limit()));
        self.measure_resident_bytes().max(committed_bytes)
    }

    pub fn limit(&self) -> u64 {
        *self.limit.get_or_init(|| {
            let resident_bytes = self.measure_resident_bytes();
            let compute_default_limit = || resident_bytes + self.measure_available_bytes() / 10 * 9;
            let limit = self.requested_limit.unwrap_or_else(compute_default_limit);
            limit.min(resident_bytes.saturating_add(get_free_address_space()))
        })
    }

    fn measure_available_bytes(&self) -> u64 {
        let system_bytes = self.query_system(|system| {
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            Some(system.available_memory())
        });
        let cgroup_bytes = cgroup::get_available_bytes(Path::new("/proc/self"));
        system_bytes.into_iter().chain(cgroup_bytes).min().unwrap_or(u64::MAX)
    }

    /// The part of the limit that is kept for allocations between two measurements.
    pub fn margin(&self) -> u64 {
        (self.limit() / 16).min(64 << 20)
    }

    /// Whether `used_bytes` plus the margin fit in the limit.
    pub fn is_within_limit(&self, used_bytes: u64) -> bool {
        used_bytes.saturating_add(self.margin()) <= self.limit()
    }

    /// Whether `bytes` more fit in the limit now.
    pub fn can_allocate(&self, bytes: u64) -> bool {
        self.is_within_limit(self.measure_used_bytes().saturating_add(bytes))
    }
}
