//! Mappers, combiners and reducers.

pub mod process;
