//! Runs task attempts for a driver: in the driver's own process, or as an agent on another host.
//!
//! A [`Worker`] takes [`Order`]s and gives [`Report`]s. One thread obeys the orders; each attempt
//! has a thread of its own, which hands its result back to that one.

mod attempt;
mod budget;
mod gather;
mod inputs;
mod load;
mod node;
mod protocol;
mod remote;
mod scratch;
mod shipment;
mod store;

pub use attempt::SIDE_FILE_VARIABLES;
pub use budget::Allowance;
pub use inputs::Likeness;
pub use load::{HeavyKey, Load};
pub use node::{Surroundings, Worker, log_path};
pub use protocol::{
    Activity, Assignment, Call, Enlistment, Keys, Offer, Order, Piece, Product, Proof, Report,
    Setup, Trouble, Work,
};
pub use remote::serve;
pub use scratch::{
    KEPT_FOR, Room, Scratch, children, has_expired, open_private, remove_unless_in_use,
};
pub use shipment::{Shipment, ShippedFile, content_hash};
pub use store::{RemoteStore, StoreCall};
