//! The registry, the use cases and the turn driver.
