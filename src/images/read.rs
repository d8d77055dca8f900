//! Reads the images at a path, which is an IDX file, one picture, or a folder of pictures.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use super::pixels::{Format, Images, Size};
use super::{idx, picture};
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Error, Job, Result};

const EXTENSIONS: [&str; 4] = ["png", "jpg", "jpeg", "jfif"];
/// The number of pictures that are decoded at once. It bounds the memory that large ones take before they are scaled.
const AT_ONCE: usize = 4;

/// Some images, and the original size of the first one that had to be stretched.
type Stretched = (Images, Option<Size>);

/// Reads the images at `path`, stretched to `size` if there is one. They are in colour if any of them is.
pub fn read(job: &mut Job, path: &Path, size: Option<Size>) -> Result<Stretched> {
    let (images, before) = if path.is_dir() { read_folder(job, path, size) } else { read_file(path, size) }?;
    Ok((Images { name: path.display().to_string(), ..images }, before))
}

fn read_file(path: &Path, size: Option<Size>) -> Result<Stretched> {
    let read = || -> Result<Stretched> {
        let images = decode(BufReader::new(File::open(path)?))?;
        let original = images.format;
        let format = Format { size: size.unwrap_or(original.size), ..original };
        Ok((images.converted(format)?, (format != original).then_some(original.size)))
    };
    read().map_err(|error| error.during(format_args!("cannot read {}", path.display())))
}

/// Decodes a file in the format that its first bytes show.
fn decode(mut file: impl BufRead) -> Result<Images> {
    match file.fill_buf()? {
        [] => bail!(Input, "it is empty"),
        [0x1f, 0x8b, ..] => idx::read(MultiGzDecoder::new(file)),
        start if idx::starts(start) => idx::read(file),
        start if picture::kind(start).is_some() => picture::read(file),
        _ => bail!(Input, "it is not a PNG, a JPEG or an IDX file"),
    }
}

fn read_folder(job: &mut Job, folder: &Path, size: Option<Size>) -> Result<Stretched> {
    let paths = pictures(job, folder)?;
    let (mut all, mut first_stretched) = read_file(&paths[0], size)?;
    let too_many = |error: Error| {
        error.during(format_args!(
            "cannot read {}: use fewer images, or `size` to scale them down",
            folder.display()
        ))
    };
    for chunk in paths[1..].chunks(AT_ONCE) {
        let decoded: Vec<_> = chunk.par_iter().map(|path| read_file(path, size)).collect();
        for (path, next) in chunk.iter().zip(decoded) {
            let (next, stretched) = next?;
            first_stretched = first_stretched.or(stretched);
            require!(
                next.format.size == all.format.size,
                Input,
                "the images differ in size: {} is {} and {} is {}; `size={1}` scales them all to one",
                paths[0].display(),
                all.format.size,
                path.display(),
                next.format.size
            );
            let format = Format { channels: all.format.channels.max(next.format.channels), ..all.format };
            format.check_count(paths.len().max(all.count() + next.count())).map_err(too_many)?;
            all = all.converted(format)?;
            all.bytes.extend(next.converted(format)?.bytes);
        }
        job.progress("reading", all.count().min(paths.len()), paths.len())?;
    }
    Ok((all, first_stretched))
}

/// Returns the paths of the pictures in a folder and below it, in order. Fails if there are none.
fn pictures(job: &mut Job, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    walk(folder, &mut HashSet::new(), &mut files)?;
    let (pictures, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| {
        path.extension()
            .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    });
    let other =
        others.first().map(|path| quoted(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy()));
    match (other, pictures.is_empty()) {
        (None, true) => bail!(Input, "{} holds no images", folder.display()),
        (Some(other), true) => bail!(
            Input,
            "{} holds no PNG or JPEG, only files such as {other}; give an IDX file by its own path",
            folder.display()
        ),
        (Some(other), false) => {
            job.note(format_args!("files skipped as not PNG or JPEG: {}, such as {other}", others.len()))
        }
        (None, false) => {}
    }
    Ok(pictures)
}

/// Appends the files below a folder to `files`. Hidden files are left out, because macOS keeps a `._name.png`, which is
/// not a picture, beside each picture.
fn walk(folder: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    let failure = |error| Error::from(error).during(format_args!("cannot read {}", folder.display()));
    // A link may lead back to a folder above it.
    if !seen.insert(fs::canonicalize(folder).map_err(failure)?) {
        return Ok(());
    }
    let mut entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).map_err(failure)?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        if path.is_dir() { walk(&path, seen, files)? } else { files.push(path) }
    }
    Ok(())
}
