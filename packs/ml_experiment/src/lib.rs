//! The ml_experiment pack.
