//! The document_delivery pack.
