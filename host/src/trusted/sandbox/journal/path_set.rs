//! A set of paths that can tell quickly what lies above or under another.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

/// Ordered by bytes, which is several times quicker than by names.
#[derive(Default)]
pub struct PathSet(BTreeSet<OsString>);

impl PathSet {
    /// False if it was there already.
    pub fn insert(&mut self, path: &Path) -> bool {
        self.0.insert(path.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains(path.as_os_str())
    }

    pub fn has_at_or_above(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.has(above))
    }

    pub fn has_under(&self, path: &Path) -> bool {
        let mut after = self.0.range(path.join("").into_os_string()..);
        after
            .next()
            .is_some_and(|next| Path::new(next).starts_with(path))
    }

    pub fn overlaps(&self, path: &Path) -> bool {
        self.has_at_or_above(path) || self.has_under(path)
    }
}
