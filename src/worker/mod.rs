//! Runs task attempts for a driver: in the driver's own process, or as an agent on another host.
//!
//! A [`Worker`] takes [`Order`]s and gives [`Report`]s. One thread obeys the orders; each attempt
//! has a thread of its own, which hands its result back to that one.

mod attempt;
mod budget;
mod gather;
mod inputs;
mod node;
mod protocol;
mod remote;
mod scratch;
mod shipment;
mod store;

pub use budget::Allowance;
pub use inputs::Likeness;
pub use node::{Surroundings, Worker, log_path};
pub use protocol::{
    Activity, Assignment, Call, Enlistment, Keys, Offer, Order, Piece, Product, Proof, Report,
    Setup, Trouble, Work,
};
pub use remote::serve;
pub use scratch::{KEPT_FOR, Scratch, children, has_expired, open_private};
pub use shipment::{Shipment, ShippedFile, content_hash};
pub use store::{RemoteStore, StoreCall};
