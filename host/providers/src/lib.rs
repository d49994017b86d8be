//! Host-side access to the outside: commands, jobs, polls and channels.
