//! The cache of vectors: two files, in which an entry's row is the number of its record.
//!
//! `signs` has one bit a dimension, so that all of it can be read for each message. `values` has one
//! byte a dimension, and is read only for the entries whose signs are nearest.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::config::Home;
use crate::model::embedding::{DIMENSIONS, Embedding};

/// The number changes with the format.
const FOLDER: &str = "vectors-v1";
const SIGNS: &str = "signs";
const VALUES: &str = "values";
const LABEL_BYTES: usize = 8;
const RECORD: usize = LABEL_BYTES + DIMENSIONS / 8;

/// Says what a vector was made from. A record that is all zeros holds none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct VectorLabel {
    /// Stands for the model, the strategy and the workspace.
    shelf: u32,
    text: u32,
}

impl VectorLabel {
    pub fn new(model: &str, strategy: &str, workspace: &str, text: &str) -> Self {
        let shelf = [model, strategy, workspace].join("\n");
        Self {
            shelf: crc32fast::hash(shelf.as_bytes()).max(1),
            text: crc32fast::hash(text.as_bytes()),
        }
    }
}

pub struct VectorFiles(PathBuf);

/// The cache as it was when it was read.
pub struct Vectors {
    signs: Vec<u8>,
    values: Option<File>,
}

impl VectorFiles {
    /// They are in the data folder, since a vector tells as much as its text.
    pub fn of(home: &Home) -> Self {
        Self(home.data.join(FOLDER))
    }

    /// What cannot be read counts as missing, and is made again.
    pub fn read(&self) -> Vectors {
        let mut signs = fs::read(self.0.join(SIGNS)).unwrap_or_default();
        let values = File::open(self.0.join(VALUES)).ok();
        let found = values.as_ref().and_then(|file| file.metadata().ok());
        signs.truncate(found.map_or(0, |file| file.len() as usize) / DIMENSIONS * RECORD);
        Vectors { signs, values }
    }

    /// The caller holds learning.db's write lock, as that of `erase` does.
    pub fn write(&self, batch: &[(i64, VectorLabel, Embedding)]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let (signs, values) = (self.open(SIGNS, true)?, self.open(VALUES, true)?);
        for (row, _, vector) in batch {
            let largest = vector.iter().fold(0.0, |most, value| value.abs().max(most));
            let bytes = vector.map(|value| (value / largest * 127.0).round() as i8 as u8);
            values.write_all_at(&bytes, *row as u64 * DIMENSIONS as u64)?;
        }
        // A label must never outlast a power cut that its values did not.
        values.sync_data()?;
        for (row, label, vector) in batch {
            let label = [label.shelf, label.text].map(u32::to_le_bytes);
            let record = [label.as_flattened(), &signs_of(vector)].concat();
            signs.write_all_at(&record, *row as u64 * RECORD as u64)?;
        }
        Ok(())
    }

    pub fn erase(&self, row: i64) -> io::Result<()> {
        for (name, size) in [(SIGNS, RECORD), (VALUES, DIMENSIONS)] {
            let (file, at) = match self.open(name, false) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => (opened?, row as u64 * size as u64),
            };
            if at < file.metadata()?.len() {
                file.write_all_at(&[0; DIMENSIONS][..size], at)?;
            }
        }
        Ok(())
    }

    fn open(&self, name: &str, create: bool) -> io::Result<File> {
        let mut options = File::options();
        options.write(true).create(create).mode(0o600);
        options.open(self.0.join(name))
    }
}

impl Vectors {
    fn records(&self) -> &[[u8; RECORD]] {
        self.signs.as_chunks().0
    }

    pub fn labels(&self) -> Vec<VectorLabel> {
        let label = |record: &[u8; RECORD]| {
            let numbers = record.as_chunks().0;
            VectorLabel {
                shelf: u32::from_le_bytes(numbers[0]),
                text: u32::from_le_bytes(numbers[1]),
            }
        };
        self.records().iter().map(label).collect()
    }

    /// The rows on either shelf whose signs differ least from those of `vector`.
    pub fn nearest(&self, shelves: [VectorLabel; 2], vector: &Embedding, count: usize) -> Vec<i64> {
        let wanted = wide(&signs_of(vector));
        let (mut nearest, mut furthest) = (Vec::new(), u32::MAX);
        for (row, record) in self.records().iter().enumerate() {
            if !is_on(record, shelves) {
                continue;
            }
            let signs = wide(&record[LABEL_BYTES..]);
            let distance = (signs[0] ^ wanted[0]).count_ones()
                + (signs[1] ^ wanted[1]).count_ones()
                + (signs[2] ^ wanted[2]).count_ones();
            if distance <= furthest {
                nearest.push((distance, -(row as i64)));
            }
            if nearest.len() > count.saturating_mul(2) {
                furthest = nearest.select_nth_unstable(count).1.0;
                nearest.truncate(count);
            }
        }
        nearest.sort_unstable();
        nearest.iter().take(count).map(|(_, row)| -row).collect()
    }

    /// The cosine between `vector` and a row's, if the row has one on either shelf.
    pub fn closeness(
        &self,
        row: i64,
        shelves: [VectorLabel; 2],
        vector: &Embedding,
    ) -> Option<f64> {
        let record = self.records().get(row as usize);
        record.filter(|record| is_on(record, shelves))?;
        let (mut bytes, at) = ([0; DIMENSIONS], row as u64 * DIMENSIONS as u64);
        self.values.as_ref()?.read_exact_at(&mut bytes, at).ok()?;
        let (mut product, mut square) = (0.0, 0.0);
        for (byte, wanted) in bytes.iter().zip(vector) {
            let value = f32::from(*byte as i8);
            product += value * wanted;
            square += value * value;
        }
        (square > 0.0).then(|| f64::from(product / square.sqrt()))
    }
}

fn is_on(record: &[u8; RECORD], shelves: [VectorLabel; 2]) -> bool {
    let shelf = u32::from_le_bytes([record[0], record[1], record[2], record[3]]);
    shelf == shelves[0].shelf || shelf == shelves[1].shelf
}

fn signs_of(vector: &Embedding) -> [u8; DIMENSIONS / 8] {
    let byte = |values: &[f32]| (values.iter()).fold(0, |bits, it| bits << 1 | u8::from(*it > 0.0));
    std::array::from_fn(|at| byte(&vector[at * 8..][..8]))
}

fn wide(signs: &[u8]) -> [u128; DIMENSIONS / 128] {
    let parts = signs.as_chunks().0;
    [
        u128::from_le_bytes(parts[0]),
        u128::from_le_bytes(parts[1]),
        u128::from_le_bytes(parts[2]),
    ]
}
