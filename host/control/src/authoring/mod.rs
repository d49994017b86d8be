//! Writing, testing, adding and upgrading packs.
