//! The memory that is available to this process under Linux control groups.
//!
//! `sysinfo` subtracts only the leaf's anonymous memory, needs the controller in the leaf, and ignores `memory.high`.

use std::fs;
use std::path::{Path, PathBuf};

use super::find_table_value;

/// The file names of one version of the memory controller.
struct Controller {
    filesystem: &'static str,
    limit_files: &'static [&'static str],
    usage_file: &'static str,
    /// Keys in `memory.stat` of memory that the kernel can reclaim without swap. They exclude tmpfs.
    reclaimable_keys: &'static [&'static str],
}

const VERSION_1: Controller = Controller {
    filesystem: "cgroup",
    limit_files: &["memory.limit_in_bytes"],
    usage_file: "memory.usage_in_bytes",
    reclaimable_keys: &["total_active_file", "total_inactive_file"],
};

/// Above `memory.high` a process is throttled almost to a halt, so it counts as a limit.
const VERSION_2: Controller = Controller {
    filesystem: "cgroup2",
    limit_files: &["memory.max", "memory.high"],
    usage_file: "memory.current",
    reclaimable_keys: &["active_file", "inactive_file", "slab_reclaimable"],
};

impl Controller {
    /// `None` if the cgroup in `directory` has no limit.
    fn get_available_bytes(&self, directory: &Path) -> Option<u64> {
        let read_number = |file: &str| fs::read_to_string(directory.join(file)).ok()?.trim().parse::<u64>().ok();
        let statistics = fs::read_to_string(directory.join("memory.stat")).unwrap_or_default();
        // Version 1 also gives the limit of ancestors outside the mount.
        let inherited_limit = find_table_value(&statistics, "hierarchical_memory_limit");
        let limit = self.limit_files.iter().filter_map(|file| read_number(file)).chain(inherited_limit).min()?;
        let reclaimable = self.reclaimable_keys.iter().filter_map(|key| find_table_value(&statistics, key)).sum();
        Some(limit.saturating_sub(read_number(self.usage_file).unwrap_or(0).saturating_sub(reclaimable)))
    }
}

/// The minimum available bytes over the process's cgroup and its ancestors. `process_directory` is `/proc/self` or a
/// mock of it.
pub fn get_available_bytes(process_directory: &Path) -> Option<u64> {
    let read = |file| Some(String::from_utf8_lossy(&fs::read(process_directory.join(file)).ok()?).into_owned());
    let memberships = read("cgroup")?;
    let mounts = read("mountinfo")?;
    let available = memberships.lines().filter_map(|membership| {
        let (_hierarchy_id, rest) = membership.split_once(':')?;
        let (controllers, cgroup_path) = rest.split_once(':')?;
        let controller = match controllers {
            "" => VERSION_2,
            _ if controllers.split(',').any(|name| name == "memory") => VERSION_1,
            _ => return None,
        };
        let directories = mounts.lines().filter_map(|mount| list_ancestors(mount, controller.filesystem, cgroup_path));
        directories.flatten().filter_map(|directory| controller.get_available_bytes(&directory)).min()
    });
    available.min()
}

/// The directories of `cgroup_path` and its ancestors, if the `mountinfo` line `mount` contains it.
fn list_ancestors(mount: &str, filesystem: &str, cgroup_path: &str) -> Option<Vec<PathBuf>> {
    let (mount_fields, filesystem_fields) = mount.split_once(" - ")?;
    if filesystem_fields.split(' ').next() != Some(filesystem) {
        return None;
    }
    let mut paths = mount_fields.split(' ').skip(3).map(unescape_path);
    let root = paths.next()?;
    let mount_point = paths.next()?;
    let relative_path = Path::new(cgroup_path).strip_prefix(root).ok()?;
    Some(relative_path.ancestors().map(|ancestor| mount_point.join(ancestor)).collect())
}

/// `mountinfo` writes these four characters in octal.
fn unescape_path(field: &str) -> PathBuf {
    field.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", "\\").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a mock `/proc/self` with `memberships`, and one mount of `mount_root` that holds `files`.
    fn measure_mock(memberships: &str, filesystem: &str, mount_root: &str, files: &[(&str, &str)]) -> Option<u64> {
        let directory = tempfile::tempdir().unwrap();
        let mount_point = directory.path().join("mount point");
        for (name, content) in files {
            let path = mount_point.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let escaped = mount_point.to_str().unwrap().replace('\\', r"\134").replace(' ', r"\040");
        let mounts = format!(
            "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 {mount_root} {escaped} rw shared:9 - {filesystem} none rw\n"
        );
        fs::write(directory.path().join("mountinfo"), mounts).unwrap();
        fs::write(directory.path().join("cgroup"), memberships).unwrap();
        get_available_bytes(directory.path())
    }

    fn measure_version_2(files: &[(&str, &str)]) -> Option<u64> {
        measure_mock("0::/parent/leaf\n", "cgroup2", "/", files)
    }

    #[test]
    fn siblings_count_against_the_limit_of_the_parent() {
        let files = [
            ("parent/memory.max", "1000\n"),
            ("parent/memory.current", "900\n"),
            ("parent/leaf/memory.max", "500\n"),
            ("parent/leaf/memory.current", "10\n"),
        ];
        assert_eq!(measure_version_2(&files), Some(100));
    }

    #[test]
    fn page_cache_is_available_and_tmpfs_is_not() {
        let files = [
            ("parent/leaf/memory.max", "1000\n"),
            ("parent/leaf/memory.current", "900\n"),
            ("parent/leaf/memory.stat", "anon 100\nfile 800\nshmem 500\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(measure_version_2(&files), Some(400));
    }

    #[test]
    fn a_leaf_without_the_controller_inherits_the_limit() {
        let files = [("parent/memory.max", "1000\n"), ("parent/memory.current", "300\n"), ("parent/leaf/cpu.max", "")];
        assert_eq!(measure_version_2(&files), Some(700));
    }

    #[test]
    fn memory_high_is_a_limit_and_max_is_none() {
        let unlimited = [("parent/leaf/memory.max", "max\n"), ("parent/leaf/memory.current", "50\n")];
        assert_eq!(measure_version_2(&unlimited), None);
        assert_eq!(measure_version_2(&[unlimited[0], unlimited[1], ("parent/leaf/memory.high", "200\n")]), Some(150));
    }

    #[test]
    fn a_version_1_container_mounts_only_its_own_cgroup() {
        let files = [
            ("memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory.usage_in_bytes", "600\n"),
            ("memory.stat", "hierarchical_memory_limit 1000\ntotal_shmem 300\ntotal_inactive_file 200\n"),
        ];
        assert_eq!(measure_mock("5:cpu:/\n4:memory:/docker/a\n0::/\n", "cgroup", "/docker/a", &files), Some(600));
    }
}
