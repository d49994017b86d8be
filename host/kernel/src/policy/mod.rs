mod clearance;
pub use clearance::{Call, Cleared};
