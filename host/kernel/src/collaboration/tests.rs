//! The pure rules of collaboration.
