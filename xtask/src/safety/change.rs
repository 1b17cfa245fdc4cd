//! Seeded random changes to a project. They know nothing of what its tests read.

use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;

use super::shapes::SHAPES;

const CODE: &[&str] = &[".c", ".cc", ".cpp", ".h", ".h.in", ".java", ".py", ".rs", ".ts"];
/// Most of these keep the code well-formed.
const SWAPS: &[(&str, &str)] = &[
    (" == ", " != "),
    (" != ", " == "),
    (" === ", " !== "),
    (" !== ", " === "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" + 1", " + 2"),
    (" - 1", " - 2"),
    (" and ", " or "),
    (" && ", " || "),
    ("if not ", "if "),
    ("if !", "if "),
    (" is not ", " is "),
    (" True", " False"),
    (" False", " True"),
    (" true", " false"),
    (" false", " true"),
    (" = 0", " = 1"),
    (" = 1", " = 2"),
    (" = \"", " = \"x"),
    (" = r\"", " = r\"x"),
    (" = r'", " = r'x"),
    (" = '", " = 'x"),
    ("return 0", "return 1"),
];

pub struct Change {
    pub description: String,
    pub path: String,
    /// `None` deletes the file.
    contents: Option<Vec<u8>>,
}

impl Change {
    /// Distinct changes. The kinds take turns, and within a kind the file and the place are random.
    pub fn series(root: &Path, files: &[String], seed: u32, count: u64) -> Result<Vec<Self>> {
        // A header alone does not tell C++ from C.
        let sources = || files.iter().filter(|file| !file.ends_with(".h"));
        let has_shapes = SHAPES.iter().any(|shape| sources().any(|file| shape.is_for(file)));
        let mut changes = Vec::new();
        for number in 0..count {
            let kind = number % if has_shapes { 12 } else { 6 };
            changes.push(Self::pick(root, files, seed.into(), kind, &changes)?);
        }
        Ok(changes)
    }

    fn pick(root: &Path, files: &[String], seed: u64, kind: u64, earlier: &[Self]) -> Result<Self> {
        let number = earlier.len() as u64;
        let mut random = Rng::with_seed(seed << 32 ^ number);
        for _ in 0..100_000 {
            let path = random.choice(files).context("the project has no files")?;
            // Most other files are documentation, which would make the trial easy.
            if matches!(kind, 1 | 2 | 4 | 5)
                && !path.contains("tests/")
                && !path.contains("test/")
                && random.u8(..8) != 0
            {
                continue;
            }
            let contents = std::fs::read(root.join(path))?;
            let is_code = CODE.iter().any(|it| path.ends_with(it));
            // Each line of code has about the same chance.
            let is_hit = is_code && random.usize(..100_000) < contents.len();
            let change = match kind {
                0 | 3 if is_hit => edit_code(path, &contents, &mut random),
                1 | 4 if !is_code => Some(edit_data(path, contents, &mut random)),
                2 => add(path, contents, files, &mut random),
                5 => Some(Self::new("delete", path, "", None)),
                6.. if is_code => reshape(path, &contents, &mut random),
                _ => None,
            };
            if let Some(change) = change
                && earlier.iter().all(|other| other.description != change.description)
            {
                return Ok(change);
            }
        }
        anyhow::bail!("the project has no file that suits change {number}")
    }

    fn new(kind: &str, path: &str, how: &str, contents: Option<Vec<u8>>) -> Self {
        Self { description: format!("{kind} {path}{how}"), path: path.into(), contents }
    }

    pub fn apply(&self, root: &Path) -> Result<()> {
        match &self.contents {
            Some(contents) => std::fs::write(root.join(&self.path), contents),
            None => std::fs::remove_file(root.join(&self.path)),
        }
        .with_context(|| format!("cannot {}", self.description))
    }
}

fn edit_code(path: &str, contents: &[u8], random: &mut Rng) -> Option<Change> {
    let mut text = String::from_utf8(contents.into()).ok()?;
    let line_of = |at: usize| text[..at].rsplit('\n').next().unwrap_or_default().trim_start();
    let places: Vec<_> = (SWAPS.iter())
        .flat_map(|(old, new)| text.match_indices(old).map(move |(at, _)| (at, *old, *new)))
        .filter(|(at, ..)| !line_of(*at).starts_with(['#', '/', '*']))
        .collect();
    let (at, old, new) = random.choice(places)?;
    text.replace_range(at..at + old.len(), new);
    Some(Change::new("code", path, &format!(": {old:?} to {new:?} at {at}"), Some(text.into())))
}

fn reshape(path: &str, contents: &[u8], random: &mut Rng) -> Option<Change> {
    let shape = random.choice(Vec::from_iter(SHAPES.iter().filter(|it| it.is_for(path))))?;
    let (at, text) = shape.apply(str::from_utf8(contents).ok()?, random)?;
    Some(Change::new("shape", path, &format!(": {} at {at}", shape.name), Some(text.into())))
}

fn edit_data(path: &str, mut contents: Vec<u8>, random: &mut Rng) -> Change {
    let letters: Vec<usize> =
        (0..contents.len()).filter(|at| contents[*at].is_ascii_alphanumeric()).collect();
    let how = match (random.u8(..3), random.choice(letters)) {
        // The size stays the same.
        (0, Some(at)) => {
            contents[at] = if contents[at] == b'7' { b'8' } else { b'7' };
            format!(": replace byte {at}")
        }
        (1, Some(_)) => {
            contents.clear();
            ": empty it".into()
        }
        _ => {
            contents.extend(b"\nextra = 1\n");
            ": append a line".into()
        }
    };
    Change::new("data", path, &how, Some(contents))
}

/// Copies a file to a new name, or to its own stem with a neighbour's extension.
fn add(path: &str, contents: Vec<u8>, files: &[String], random: &mut Rng) -> Option<Change> {
    let original = Path::new(path);
    let copy = if random.bool() {
        let (stem, extension) = (original.file_stem()?.to_str()?, original.extension()?.to_str()?);
        original.with_file_name(format!("{stem}_copy.{extension}"))
    } else {
        let neighbours: Vec<&Path> =
            files.iter().map(Path::new).filter(|file| file.parent() == original.parent()).collect();
        original.with_extension(random.choice(neighbours)?.extension()?)
    };
    let copy = copy.to_str()?;
    (!files.iter().any(|file| file == copy))
        .then(|| Change::new("add", copy, &format!(": a copy of {path}"), Some(contents)))
}
