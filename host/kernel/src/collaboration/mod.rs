//! Conversations, source grants and requests.
