//! The seed of a sample. It comes from the commit, so that each commit tries another sample and any run can be repeated.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The one that `variable` holds, or else the commit's. It is printed.
pub fn choose(variable: &str) -> Result<u64> {
    let seed = match std::env::var(variable) {
        Ok(given) => given.parse().with_context(|| format!("{variable} must be a whole number"))?,
        Err(_) => of_commit().with_context(|| format!("there is no commit to take a seed from, so set {variable}"))?,
    };
    eprintln!("this sample is {variable}={seed}");
    Ok(seed)
}

fn of_commit() -> Result<u64> {
    let git = Command::new("git").args(["-C", env!("CARGO_MANIFEST_DIR"), "rev-parse", "HEAD"]).output()?;
    ensure!(git.status.success(), "{}", String::from_utf8_lossy(&git.stderr));
    Ok(u64::from_str_radix(&String::from_utf8(git.stdout)?[..8], 16)?)
}
