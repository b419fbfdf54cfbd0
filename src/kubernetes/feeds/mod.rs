//! Open watches, and how waits share them. The first few waits for a kind in a namespace each watch only their own
//! objects, and all later ones share one watch.

mod feed;
mod hub;
mod labels;
mod mailbox;
mod stream;

pub use feed::{Feed, Interest};
pub use hub::{Hub, Hubs};
pub use labels::Selector;
pub use mailbox::{Change, End, Mail, Mailbox};
pub use stream::LIFETIME;
