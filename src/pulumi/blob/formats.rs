//! Tar, gzipped tar and zip files, told apart by their first bytes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail};
use tar::EntryType;

use super::sink::{Content, Sink, below};

const LONGEST_LINK: u64 = 4096;

impl Sink {
    pub(super) fn packed(&self, at: &[String], file: File) -> Result<()> {
        let mut file = BufReader::new(file);
        match file.fill_buf()? {
            [b'P', b'K', 3 | 5, ..] => self.zip(at, file).context("cannot unpack the zip archive"),
            [0x1f, 0x8b, ..] => {
                self.tar(at, flate2::bufread::MultiGzDecoder::new(file)).context("cannot unpack the archive")
            }
            _ => self.tar(at, file).context("cannot unpack the archive"),
        }
    }

    fn tar(&self, at: &[String], file: impl Read) -> Result<()> {
        for member in tar::Archive::new(file).entries()? {
            let member = member?;
            let name = String::from_utf8(member.path_bytes().into_owned()).context("a name is not UTF-8")?;
            let at = below(at, &name)?;
            match member.header().entry_type() {
                EntryType::Directory => self.send(&at, Content::Directory)?,
                EntryType::Symlink => {
                    let target = String::from_utf8(member.link_name_bytes().unwrap_or_default().into_owned())?;
                    self.send(&at, Content::Symlink(target))?;
                }
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    let executable = member.header().mode()? & 0o100 != 0;
                    self.file(&at, member, executable, None)?;
                }
                EntryType::XGlobalHeader => {}
                _ => bail!("the entry \"{name}\" is not a file, a directory or a symbolic link"),
            }
        }
        Ok(())
    }

    fn zip(&self, at: &[String], file: BufReader<File>) -> Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let member = archive.by_index(index)?;
            let at = below(at, &String::from_utf8_lossy(member.name_raw()))?;
            if member.is_dir() {
                self.send(&at, Content::Directory)?;
            } else if member.is_symlink() {
                self.send(&at, Content::Symlink(std::io::read_to_string(member.take(LONGEST_LINK))?))?;
            } else {
                let executable = member.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
                self.file(&at, member, executable, None)?;
            }
        }
        Ok(())
    }
}
