//! Permissions of saved files. An output quotes its model, so it must not have more readers than the model.

use std::fs::{File, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use crate::frontend::source::Source;

/// Who may read a file besides its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has mode bits"))]
pub enum ReadAccess {
    Everyone,
    Group { gid: u32 },
    OwnerOnly,
}

impl ReadAccess {
    /// Excludes the users who cannot read a file that `source` imports.
    pub fn restrict_to_imports(self, source: &Source) -> Self {
        self.intersect(Self::from_models(source.files()[1..].iter().map(|file| &file.path)))
    }

    fn intersect(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, access) | (access, Self::Everyone) => access,
            _ if self == other => self,
            _ => Self::OwnerOnly,
        }
    }
}

#[cfg(unix)]
impl ReadAccess {
    /// The users who can read all of `models`. A pipe or a missing file adds no restriction.
    pub fn from_models(models: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let get_metadata = |path: &Path| {
            if path == Path::new(super::STANDARD_INPUT) {
                same_file::Handle::stdin()?.as_file().metadata()
            } else {
                path.metadata()
            }
        };
        let files = models.into_iter().filter_map(|path| get_metadata(path.as_ref()).ok()).filter(Metadata::is_file);
        let accesses = files.map(|metadata| match metadata.mode() & 0o044 {
            0o044 => Self::Everyone,
            0o040 => Self::Group { gid: metadata.gid() },
            _ => Self::OwnerOnly,
        });
        accesses.fold(Self::Everyone, Self::intersect)
    }

    /// Gives `file` the owner and mode of `template`, without the bits that this access excludes.
    pub(super) fn apply(self, file: &File, template: &Metadata) -> io::Result<()> {
        // Only root may change the owner, and others only to a group of their own.
        _ = fchown(file, None, Some(template.gid()));
        _ = fchown(file, Some(template.uid()), None);
        let mask = match self {
            Self::Everyone => 0o777,
            Self::Group { gid } if gid == file.metadata()?.gid() => 0o770,
            Self::Group { .. } | Self::OwnerOnly => 0o700,
        };
        let mode = template.mode() & mask;
        // A file system without modes, such as FAT, refuses to change them.
        if file.metadata()?.mode() & 0o777 == mode {
            return Ok(());
        }
        file.set_permissions(PermissionsExt::from_mode(mode))
    }
}

/// A file inherits the access control list of its directory.
#[cfg(not(unix))]
impl ReadAccess {
    pub fn from_models(_: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        Self::Everyone
    }

    pub(super) fn apply(self, _: &File, _: &Metadata) -> io::Result<()> {
        Ok(())
    }
}

/// Whether the file may have more than one name.
pub(super) fn may_have_hard_links(metadata: &Metadata) -> bool {
    cfg_select! {
        unix => metadata.nlink() > 1,
        // The standard library has no stable link count here.
        _ => metadata.is_file(),
    }
}
