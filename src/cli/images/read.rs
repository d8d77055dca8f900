//! Finding the images at a path: an IDX file, one picture, or a folder of pictures.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use super::pixels::{Format, Images, Size};
use super::{idx, picture};
use crate::cli::messages::{note, progress_bar, quoted};

const EXTENSIONS: [&str; 4] = ["png", "jpg", "jpeg", "jfif"];
/// Pictures decoded at once, which bounds the memory that large ones take before they are scaled down.
const AT_ONCE: usize = 4;

/// Images, and the size that the first one to be stretched had before.
type Stretched = (Images, Option<Size>);

/// The images at `path`, stretched to `size` if there is one. They are in colour if any of them is.
pub fn read(path: &Path, size: Option<Size>) -> Result<Stretched> {
    if path.is_dir() { read_folder(path, size) } else { read_file(path, size) }
}

fn read_file(path: &Path, size: Option<Size>) -> Result<Stretched> {
    let read = || -> Result<Stretched> {
        let images = decode(BufReader::new(File::open(path)?))?;
        let own = images.format;
        let format = Format { size: size.unwrap_or(own.size), ..own };
        Ok((images.converted(format)?, (format != own).then_some(own.size)))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn decode(mut file: impl BufRead) -> Result<Images> {
    match file.fill_buf()? {
        [] => bail!("it is empty"),
        [0x1f, 0x8b, ..] => idx::read(MultiGzDecoder::new(file)),
        start if idx::starts(start) => idx::read(file),
        start if picture::kind(start).is_some() => picture::read(file),
        _ => bail!("it is not a PNG, a JPEG or an IDX file"),
    }
}

fn read_folder(folder: &Path, size: Option<Size>) -> Result<Stretched> {
    let paths = pictures(folder)?;
    let (mut all, mut first_stretched) = read_file(&paths[0], size)?;
    let too_many =
        || format!("cannot read {}: use fewer images, or --size to scale them down", folder.display());
    let bar = progress_bar(paths.len() as u64).with_message("reading");
    for chunk in paths[1..].chunks(AT_ONCE) {
        let decoded: Vec<_> = chunk.par_iter().map(|path| read_file(path, size)).collect();
        for (path, next) in chunk.iter().zip(decoded) {
            let (next, stretched) = next?;
            first_stretched = first_stretched.or(stretched);
            ensure!(
                next.format.size == all.format.size,
                "the images differ in size: {} is {} and {} is {}; --size {1} scales them all to one",
                paths[0].display(),
                all.format.size,
                path.display(),
                next.format.size
            );
            let format = Format { channels: all.format.channels.max(next.format.channels), ..all.format };
            format.check_count(paths.len().max(all.len() + next.len())).with_context(too_many)?;
            all = all.converted(format)?;
            all.bytes.extend(next.converted(format)?.bytes);
            bar.inc(1);
        }
    }
    bar.finish_and_clear();
    Ok((all, first_stretched))
}

/// The pictures in a folder and below it, in order of their paths: at least one.
fn pictures(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    walk(folder, &mut HashSet::new(), &mut files)?;
    let (pictures, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| {
        path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
    });
    let other =
        others.first().map(|path| quoted(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy()));
    match (other, pictures.is_empty()) {
        (None, true) => bail!("{} holds no images", folder.display()),
        (Some(other), true) => bail!(
            "{} holds no PNG or JPEG, only files such as {other}; give an IDX file by its own path",
            folder.display()
        ),
        (Some(other), false) => {
            note(format_args!("files skipped as not PNG or JPEG: {}, such as {other}", others.len()))
        }
        (None, false) => {}
    }
    Ok(pictures)
}

/// Hidden files are left out: macOS keeps a `._name.png` beside each picture that is no picture.
fn walk(folder: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    let failure = || format!("cannot read {}", folder.display());
    // A link may lead back to a folder above it.
    if !seen.insert(fs::canonicalize(folder).with_context(failure)?) {
        return Ok(());
    }
    let mut entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).with_context(failure)?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        if path.is_dir() { walk(&path, seen, files)? } else { files.push(path) }
    }
    Ok(())
}
