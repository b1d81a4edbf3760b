//! Fields and keys. Every ordering becomes bytes that compare with `memcmp`, so that the sorter
//! and the merger need know nothing else.

pub mod encode;
mod encoder;
mod field;
pub mod hash;
mod json;
mod layout;
pub mod number;
mod reader;
mod split;
mod summary;

pub use encoder::KeyEncoder;
pub use field::{Field, KeyField, MAX_FIELDS};
pub use layout::{Layout, Payload, push_short};
pub use number::Number;
pub use reader::{FieldReader, Fields, Sheet, Slot};
pub use split::{find, push_unquoted, stored_fields};
pub use summary::{Aggregate, Function, Summary};
