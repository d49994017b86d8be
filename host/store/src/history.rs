//! The state as it was at an earlier version.
