pub const DEFAULT_LEASE_SECONDS: u64 = 1;
pub struct Move;
