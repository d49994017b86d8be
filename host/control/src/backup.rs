//! Backs up and restores a whole project.
