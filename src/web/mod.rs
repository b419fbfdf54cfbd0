//! What the back ends that speak HTTP share.

mod curves;
mod failure;
pub mod host;
pub mod tls;

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::failure::{causes, io_kind, is_tls_failure, root_cause, why_unanswered};

/// The library's own limit is 100, which a site with many cookies exceeds. This one is curl's.
pub const MAX_HEADERS: usize = 5000;
pub const OWN_USER_AGENT: &str = concat!("pulumi-ready/", env!("CARGO_PKG_VERSION"));
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Escapes any part of a URL, so that a user's string cannot change the URL's structure.
pub fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}
