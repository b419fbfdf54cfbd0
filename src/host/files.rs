//! Reads the files that `read` names.

use anyhow::anyhow;

use super::shell::{MAX_OUTPUT_BYTES, Shell};
use crate::machine::COMMAND_TIMEOUT;
use crate::wait::SourceError;

/// A pipe or a device might never end. A directory that the user cannot enter hides whether the file is there.
const READ: &str = r#"if [ -f "$1" ]; then
    [ -r "$1" ] || exit 12
    exec head -c "$2" <"$1"
fi
[ ! -e "$1" ] || exit 11
while set -- "$(dirname -- "$1")"; ! [ -e "$1" ] && [ "${#1}" -gt 1 ]; do :; done
[ -x "$1" ] || exit 12
exit 10"#;

pub async fn read(shell: &Shell, path: &str) -> Result<String, SourceError> {
    let limit = (MAX_OUTPUT_BYTES + 1).to_string();
    let exit = shell.run_script(READ, &[path, &limit], COMMAND_TIMEOUT).await.map_err(SourceError::Transient)?;
    let not_yet = |why: &str| Err(SourceError::Transient(anyhow!("{path} {why}")));
    let never = |why: &str| SourceError::Fatal(anyhow!("{path} {why}"));
    match exit.code {
        Some(0) if exit.output.len() > MAX_OUTPUT_BYTES => Err(never("is larger than 1 MiB")),
        Some(0) => String::from_utf8(exit.output).map_err(|_| never("is not text in UTF-8")),
        Some(10) => not_yet("does not exist"),
        Some(11) => Err(never("is not a regular file")),
        Some(12) if !shell.sudo => not_yet("cannot be read by this user; sudo: true would read it as root"),
        _ => not_yet("cannot be read"),
    }
}
