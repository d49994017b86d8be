//! The SQLite store and its file projections.
