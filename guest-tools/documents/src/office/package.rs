//! The archive, and the relations by which one of its parts names another.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Cursor, Read};

use zip::ZipArchive;

use super::xml::{self, Element};
use crate::output::{Result, Stop};

/// A part that unpacks into more than `SMALL_BYTES` may be at most `RATIO` times its packed size.
/// Real sheets reach about 50, and deflate about 1,000.
const SMALL_BYTES: u64 = 16 << 20;
const RATIO: u64 = 200;

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// By name in lower case, since case means nothing in these formats.
    parts: HashMap<String, usize>,
}

/// By id: the last word of the type, and a part's name or a URL.
pub struct Relations(BTreeMap<String, (String, String)>);

impl Relations {
    pub fn of_kind(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.0
            .values()
            .filter(move |(kind, _)| kind == wanted)
            .map(|(_, target)| target.as_str())
    }

    /// Where an element's attribute points.
    pub fn target(&self, element: &Element, attribute: &str) -> Option<&str> {
        Some(&self.0.get(&*element.attribute(attribute)?)?.1)
    }
}

impl<'a> Package<'a> {
    pub fn open(content: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(content)).map_err(Stop::damaged)?;
        let key = |index| {
            Some((
                archive
                    .name_for_index(index)?
                    .ok()?
                    .replace('\\', "/")
                    .to_lowercase(),
                index,
            ))
        };
        let parts = (0..archive.len()).filter_map(key).collect();
        Ok(Self { archive, parts })
    }

    pub fn has(&self, part: &str) -> bool {
        self.parts.contains_key(&part.to_lowercase())
    }

    pub fn root_name(&self, part: &str) -> Result<String> {
        self.read(part, |source| xml::root_name(source))
    }

    pub fn each(
        &self,
        part: &str,
        names: &[&str],
        mut visit: impl FnMut(Element) -> Result,
    ) -> Result {
        self.read(part, |source| xml::each(source, names, &mut visit))
    }

    /// From parts that a document can do without.
    pub fn all<'p>(
        &self,
        parts: impl IntoIterator<Item = &'p str>,
        names: &[&str],
    ) -> Result<Vec<Element>> {
        let mut all = Vec::new();
        for part in parts.into_iter().filter(|part| self.has(part)) {
            self.each(part, names, |element| {
                all.push(element);
                Ok(())
            })?;
        }
        Ok(all)
    }

    /// Those of a part, or with an empty name those of the package.
    pub fn relations(&self, part: &str) -> Result<Relations> {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let relation = |element: &Element| {
            let kind = element.attribute("Type")?.rsplit('/').next()?.to_owned();
            let target = element.attribute("Target")?;
            let target = match element.attribute("TargetMode").as_deref() {
                Some("External") => target.into_owned(),
                _ => join(folder, &target),
            };
            Some((element.attribute("Id")?.into_owned(), (kind, target)))
        };
        let found = self.all([&*format!("{folder}_rels/{name}.rels")], &["Relationship"])?;
        Ok(Relations(found.iter().filter_map(relation).collect()))
    }

    fn read<T>(&self, part: &str, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        let index = self.parts.get(&part.to_lowercase());
        let index = index.ok_or_else(|| Stop::damaged(format!("its part {part} is missing")))?;
        let mut archive = self.archive.clone();
        let file = archive.by_index(*index).map_err(Stop::damaged)?;
        let size = file.size();
        if size > SMALL_BYTES && size / RATIO > file.compressed_size() {
            return Err(Stop::failed(format!(
                "it looks like a zip bomb: {part} unpacks into more than {RATIO} times its size"
            )));
        }
        // The stated size may be a lie. One byte more lets the checksum be reached.
        read(&mut BufReader::with_capacity(
            64 << 10,
            file.take(size.saturating_add(1)),
        ))
    }
}

fn join(folder: &str, target: &str) -> String {
    let start = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in start.split('/').chain(target.split(['/', '\\'])) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}
