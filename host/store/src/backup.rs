//! Copies of the whole store, and checks of its integrity.
