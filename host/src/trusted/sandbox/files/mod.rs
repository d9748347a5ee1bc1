//! Serves `wasi:filesystem`. A guest sees the host's own paths under one preopen, `/`,
//! and every operation is judged by its path.

mod descriptor;
mod listing;
mod locate;
mod open;
mod original;
mod protected;
mod streams;
mod survey;
mod tree;
mod wasi_types;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use wasmtime::component::{HasSelf, Linker};

pub use survey::{Survey, is_read_only_workspace};

use super::Gate;
use super::instance::State;
use super::journal::{Journal, Journals, Restored};
use crate::trusted::Status;
use crate::trusted::limits::mib;
use crate::trusted::policy::FilePolicy;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/wasi",
        interfaces: "import wasi:filesystem/types@0.2.12; import wasi:filesystem/preopens@0.2.12;",
        imports: { default: trappable },
        trappable_error_type: { "wasi:filesystem/types.error-code" => wasmtime::Error },
        with: {
            "wasi:io": wasmtime_wasi::p2::bindings::io,
            "wasi:clocks": wasmtime_wasi::p2::bindings::clocks,
            "wasi:filesystem/types.descriptor": super::descriptor::Descriptor,
            "wasi:filesystem/types.directory-entry-stream": super::listing::Listing,
        },
    });
}
use bindings::wasi::filesystem::{preopens, types};

use crate::trusted::sync::lock;

const OPEN_FILES: usize = 256;
/// What a new name costs of the write limit, so that empty files cannot fill the disk.
const NAME_BYTES: u64 = 4096;

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// One call's view of the disk.
#[derive(Clone)]
pub struct Files(Arc<Inner>);

struct Inner {
    gate: Arc<Gate>,
    policy: OnceLock<FilePolicy>,
    /// Holds the private /tmp and the staged writes.
    spare: OnceLock<tempfile::TempDir>,
    changes: Mutex<Changes>,
    /// Cloned by each open file, to count them.
    open_files: Arc<()>,
}

#[derive(Default)]
struct Changes {
    journal: Option<Journal>,
    written: u64,
    /// The files opened for writing, by where they are now.
    originals: BTreeMap<PathBuf, Arc<Mutex<original::Original>>>,
    pending: protected::Pending,
    watches: Vec<Box<dyn Send>>,
}

impl Changes {
    /// The files that the user changed while the call was writing to them.
    fn disturbed(&self) -> Vec<PathBuf> {
        let disturbed = self
            .originals
            .iter()
            .filter(|(_, original)| lock(original).is_disturbed());
        let taken_over = self.journal.iter().flat_map(Journal::taken_over);
        disturbed
            .map(|(path, _)| path)
            .chain(taken_over)
            .cloned()
            .collect()
    }
}

impl Files {
    pub fn new(gate: &Arc<Gate>) -> Self {
        Self(Arc::new(Inner {
            gate: gate.clone(),
            policy: OnceLock::new(),
            spare: OnceLock::new(),
            changes: Mutex::default(),
            open_files: Arc::new(()),
        }))
    }

    /// Asks about the protected writes, then files the call's changes under its turn.
    pub fn commit(&self) -> io::Result<()> {
        let committed = self.settle_protected().and_then(|()| {
            let mut changes = self.changes();
            let disturbed = changes.disturbed();
            changes.watches.clear();
            let turn = &self.gate().scope().turn;
            changes
                .journal
                .as_mut()
                .map_or(Ok(()), |journal| journal.commit(turn, &disturbed))
        });
        committed.inspect_err(|error| self.cut_off_if_full(error))
    }

    /// `None` when there was nothing to take back.
    pub fn roll_back(&self) -> io::Result<Option<Restored>> {
        let mut changes = std::mem::take(&mut *self.changes());
        let saves_all = !changes.disturbed().is_empty();
        changes
            .journal
            .take()
            .map(|journal| journal.roll_back(saves_all))
            .transpose()
    }

    fn gate(&self) -> &Arc<Gate> {
        &self.0.gate
    }

    fn policy(&self) -> &FilePolicy {
        let gate = self.gate();
        self.0.policy.get_or_init(|| {
            gate.shared
                .survey
                .policy(gate.grants(), &gate.scope().workspace)
        })
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        lock(&self.0.changes)
    }

    /// A call that only reads never opens one.
    fn with_journal<T>(&self, work: impl FnOnce(&mut Journal) -> io::Result<T>) -> io::Result<T> {
        let gate = self.gate();
        let mut changes = self.changes();
        let journal = match changes.journal.take() {
            Some(journal) => journal,
            None => Journals::new(&gate.shared.home, &gate.scope().workspace, gate.limits())
                .begin(gate.tool())?,
        };
        work(changes.journal.insert(journal))
    }

    fn spare(&self) -> io::Result<PathBuf> {
        if let Some(spare) = self.0.spare.get() {
            return Ok(spare.path().to_owned());
        }
        let spare = self.gate().shared.survey.spare_folder()?;
        Ok(self.0.spare.get_or_init(|| spare).path().to_owned())
    }

    /// Counts bytes against the write limit, before they are written.
    fn charge(&self, bytes: u64) -> io::Result<()> {
        self.gate().check()?;
        let mut changes = self.changes();
        changes.written = changes.written.saturating_add(bytes);
        let limit = self.gate().limits().write_mib;
        if changes.written > mib(limit) {
            return Err(self
                .gate()
                .over_limit("what the call wrote", limit, "write_mib"));
        }
        Ok(())
    }

    fn count_open_file(&self) -> io::Result<Arc<()>> {
        if Arc::strong_count(&self.0.open_files) > OPEN_FILES {
            let reason = format!("the tool passed the limit of {OPEN_FILES} open files");
            return Err(self.gate().cut_off(Status::Limit, reason));
        }
        Ok(self.0.open_files.clone())
    }

    /// A tool that went on after a failed write would leave half a file behind.
    fn cut_off_if_full(&self, error: &io::Error) {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
            self.gate()
                .cut_off(Status::Limit, "the disk is full".to_owned());
        }
    }
}
