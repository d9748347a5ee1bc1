//! Reads WIT source, and supplies the dependencies that it does not bring.

mod supplied;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wit_parser::{PackageId, Resolve, SourceMap, UnresolvedPackageGroup, WorldId};

use super::input::read_text;

/// A file's name and its text.
type WitSource = (String, String);

/// Each package in a file, or in a folder or its wit/, with all that it depends on.
pub fn load(path: &Path) -> Result<Vec<(Resolve, PackageId)>> {
    let mut files = wit_files(path)?;
    if files.is_empty() && path.join("wit").is_dir() {
        files = wit_files(&path.join("wit"))?;
    }
    let first = files
        .first()
        .with_context(|| format!("{} holds no .wit file", path.display()))?;
    let mut dependencies = Vec::new();
    let deps = first.with_file_name("deps");
    if deps.is_dir() {
        for entry in entries(&deps)? {
            if entry.is_dir() || is_wit(&entry) {
                dependencies.extend(packages(&wit_files(&entry)?)?);
            }
        }
    }
    let siblings = packages(&files)?;
    let resolve_among_the_rest = |index: usize| {
        let mut rest = [siblings.as_slice(), &dependencies].concat();
        resolve(rest.remove(index), rest)
    };
    (0..siblings.len()).map(resolve_among_the_rest).collect()
}

pub fn from_text(name: &str, text: &str) -> Result<(Resolve, PackageId)> {
    resolve(parse(&[(name.to_owned(), text.to_owned())])?, Vec::new())
}

pub fn worlds(resolve: &Resolve, package: PackageId) -> impl Iterator<Item = WorldId> {
    resolve.packages[package].worlds.values().copied()
}

pub fn is_wit(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case("wit"))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)
        .and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>, _>>()
        })
        .with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

fn wit_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Ok(entries(path)?
        .into_iter()
        .filter(|file| is_wit(file))
        .collect())
}

/// The name in a file's `package NAME;` line.
fn declared_package(text: &str) -> Option<&str> {
    text.lines()
        .find_map(|line| line.trim_start().strip_prefix("package ")?.split_once(';'))
        .map(|(name, _)| name.trim())
}

/// Files that name no package belong to the first one that is named.
fn packages(files: &[PathBuf]) -> Result<Vec<UnresolvedPackageGroup>> {
    let sources = files
        .iter()
        .map(|file| Ok((file.display().to_string(), read_text(file)?)))
        .collect::<Result<Vec<WitSource>>>()?;
    let first = sources.iter().find_map(|(_, text)| declared_package(text));
    let mut groups: BTreeMap<_, Vec<WitSource>> = BTreeMap::new();
    for source in &sources {
        let package = declared_package(&source.1).or(first);
        groups.entry(package).or_default().push(source.clone());
    }
    groups.values().map(|group| parse(group)).collect()
}

fn parse(sources: &[WitSource]) -> Result<UnresolvedPackageGroup> {
    let mut map = SourceMap::new();
    for (name, text) in sources {
        map.push_str(name, text);
    }
    map.parse()
        .map_err(|(map, error)| anyhow!(error.render(&map)))
}

fn resolve(
    main: UnresolvedPackageGroup,
    dependencies: Vec<UnresolvedPackageGroup>,
) -> Result<(Resolve, PackageId)> {
    let mut groups = vec![main];
    groups.extend(dependencies);
    supplied::add_missing(&mut groups)?;
    let main = groups.remove(0);
    // An import behind `@unstable` is an import all the same.
    let mut resolve = Resolve {
        all_features: true,
        ..Resolve::default()
    };
    match resolve.push_groups(main, groups) {
        Ok(package) => Ok((resolve, package)),
        Err(error) => bail!(error.render(&resolve.source_map)),
    }
}

/// Finds the world of the WIT at `path` that `fit` scores highest.
pub fn best_world(
    path: &Path,
    fit: impl Fn(&Resolve, WorldId) -> usize,
) -> Result<(Resolve, WorldId)> {
    let mut packages = load(path)?;
    let candidates = packages
        .iter()
        .enumerate()
        .flat_map(|(index, (resolve, package))| {
            worlds(resolve, *package).map(move |world| (index, world))
        });
    let (score, index, world) = candidates
        .map(|(index, world)| (fit(&packages[index].0, world), index, world))
        .max_by_key(|(score, ..)| *score)
        .with_context(|| format!("{} holds no world", path.display()))?;
    ensure!(
        score > 0,
        "no world in {} exports what the binary does",
        path.display()
    );
    Ok((packages.swap_remove(index).0, world))
}
